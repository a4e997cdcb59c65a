/* Decides when a job has gone without progress for too long. Pure: time is an argument. */
#pragma once

#include <spotter/options.h>

/* Zero is the clock of an attempt that has just started. It runs only while the job could. */
struct hang_clock {
	bool under_way;     /* the start-up is over */
	usec_t gap;         /* since the last progress */
	usec_t idle;        /* since the last progress or other sign of work */
	usec_t longest_gap; /* of those that ended in progress */
};

void hang_clock_run(struct hang_clock *clock, usec_t elapsed);
void hang_clock_note_progress(struct hang_clock *clock, usec_t ago);
/* How long the job may now be idle, or 0 for ever. */
usec_t hang_clock_limit(const struct hang_clock *clock, const struct job_options *options);

bool hang_ends_attempt(const struct job_options *options);
/* Whether a line of output says that a rank gave up waiting for the others. */
bool hang_line_is_collective_timeout(const char *line);
