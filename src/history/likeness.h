/* Works out what incidents share, one at a time. Pure. */
#pragma once

#include <spotter/model/history.h>

/* Zero is an empty one. */
struct likeness {
	struct recurrence shared;
	char *job;
	VECTOR(int64_t) steps;
};

/* The first to be added is the one whose data the others are compared with. */
void likeness_add(struct likeness *likeness, const struct incident *incident);
/* Whether likeness_finish() has any use for the list of jobs. */
bool likeness_is_on_one_host(const struct likeness *likeness);
/* Gives up the result. `jobs_on_several_hosts` is sorted. */
struct recurrence likeness_finish(struct likeness *likeness, const struct strings *jobs_on_several_hosts);
void likeness_clear(struct likeness *likeness);
