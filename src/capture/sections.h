/* Runs a list of steps in a worker, and again without any step in which the worker crashes or hangs. */
#pragma once

#include <spotter/base.h>

struct capture;

struct section {
	const char *subject; /* what is lost with it */
	usec_t time;
	void (*run)(struct capture *capture);
};

struct section_plan {
	const struct section *sections;
	size_t count; /* at most 255 */
	usec_t time;  /* for all tries together */
	size_t memory;
	/* Runs in the worker after the sections, with a sentence for each that was left out. */
	int (*finish)(struct capture *capture, const struct strings *losses);
};

/* Each try starts from `capture` as it is now. Returns 0 once a worker has finished. */
int sections_run(const struct section_plan *plan, struct capture *capture);
