/* Watches, in a worker, what a job that shows no progress does to its files. */
#pragma once

#include "job.h"

struct activity {
	usec_t newest_checkpoint; /* its last change, by the wall clock; 0 for none */
	uint64_t saved_bytes;     /* by how much its open files grew, logs apart */
	uint64_t moved_bytes;     /* read and written, its output included */
};

struct activity_probe {
	pid_t worker; /* 0 once it has ended */
	int result;   /* a memfd, or -1 */
};

void activity_probe_start(struct job *job, usec_t span, struct activity_probe *probe);
/* Ends the worker if need be. What it could not find out is zero. */
struct activity activity_probe_finish(struct activity_probe *probe);
