#include <spotter/model/hang.h>

#include "record.h"

static const struct field hang_fields[] = {
	FIELD(hang_facts, seconds_without_progress, FIELD_MAYBE),
	FIELD(hang_facts, peer_timed_out, FIELD_FLAG),
};
const struct record_type hang_facts_record = RECORD_TYPE(hang_facts, hang_fields);
