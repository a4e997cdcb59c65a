/* What live threads wait for, and what is known of a hang. */
#pragma once

#include <spotter/model.h>

struct thread_wait {
	char *call; /* the system call */
};

struct hang_facts {
	struct maybe seconds_without_progress;
	bool peer_timed_out; /* it was noticed because another rank gave up on a collective */
};
