/* When a rank gives up on a collective, looks for the peer that it waited for, before the launcher kills it.
 */
#pragma once

#include "job.h"

/* Zero is none. It must outlive its request for looks. */
struct straggler_search {
	bool looking;
	int64_t attempt;
	usec_t started;
	usec_t first_death;
	struct maybe rank; /* that gave up first */
};

void stragglers_note_capture(struct job *job, struct straggler_search *search, struct casualty *casualty);
void stragglers_advance(struct job *job, struct straggler_search *search);
