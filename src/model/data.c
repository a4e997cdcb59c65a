#include <spotter/model/data.h>

#include "record.h"

static const struct field data_facts_fields[] = {
	FIELD(data_facts, notes, FIELD_STRINGS),
};
const struct record_type data_facts_record = RECORD_TYPE(data_facts, data_facts_fields);
