#include <spotter/model/history.h>

#include "record.h"

static const struct field recurrence_fields[] = {
	FIELD(recurrence, count, FIELD_INTEGER),
};
const struct record_type recurrence_record = RECORD_TYPE(recurrence, recurrence_fields);
