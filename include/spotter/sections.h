/* Runs a list of steps in a worker, and again without any step in which the worker crashes or hangs. */
#pragma once

#include <spotter/base.h>

struct section {
	const char *subject; /* what is lost with it */
	usec_t time;
};

struct section_plan {
	/* The caller's own table, whose rows each begin with a struct section. */
	const void *rows;
	size_t row_size;
	size_t count; /* at most 255 */
	usec_t time;  /* for all tries together */
	size_t memory;
	void (*run)(size_t index, void *state);
	/* Runs in the worker after the sections, with a sentence for each that was left out. */
	int (*finish)(void *state, const struct strings *losses);
};

/* Each try starts from `state` as it is now. Returns 0 once a worker has finished. */
int sections_run(const struct section_plan *plan, void *state);
