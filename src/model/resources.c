#include <spotter/model/resources.h>

#include "record.h"

static const struct field resource_facts_fields[] = {
	FIELD(resource_facts, memory_limit, FIELD_MAYBE),
};
const struct record_type resource_facts_record = RECORD_TYPE(resource_facts, resource_facts_fields);
