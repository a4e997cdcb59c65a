#include <spotter/model/fault.h>

#include "record.h"

static const struct field fault_facts_fields[] = {
	FIELD(fault_facts, instruction, FIELD_TEXT),
};
const struct record_type fault_facts_record = RECORD_TYPE(fault_facts, fault_facts_fields);
