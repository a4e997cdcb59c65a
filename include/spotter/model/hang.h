/* What is known of a hang. */
#pragma once

#include <spotter/model.h>

struct hang_facts {
	struct maybe seconds_without_progress;
	bool peer_timed_out; /* it was noticed because another rank gave up on a collective */
};
