#include <spotter/model/software.h>

#include "record.h"

static const struct field software_fields[] = {
	FIELD(software, kernel, FIELD_TEXT),
};
const struct record_type software_record = RECORD_TYPE(software, software_fields);

static const struct field changes_fields[] = {
	FIELD(software_changes, good_run, FIELD_TEXT),
};
const struct record_type software_changes_record = RECORD_TYPE(software_changes, changes_fields);
