#include <spotter/model/hang.h>

#include "record.h"

static const struct field wait_fields[] = {
	FIELD(thread_wait, call, FIELD_TEXT),
};
const struct record_type thread_wait_record = RECORD_TYPE(thread_wait, wait_fields);

static const struct field hang_fields[] = {
	FIELD(hang_facts, seconds_without_progress, FIELD_MAYBE),
	FIELD(hang_facts, peer_timed_out, FIELD_FLAG),
};
const struct record_type hang_facts_record = RECORD_TYPE(hang_facts, hang_fields);
