/* Whether a host fails more than its work explains. */
#pragma once

#include <spotter/history/overview.h>

/* Work of one job on one host. The host is a position in the overview's list. */
struct host_stint {
	size_t job;
	size_t host;
	usec_t time;
	int64_t struck; /* different bugs, so that a crash loop counts once */
	int64_t runs_struck;
};

struct host_stints {
	struct host_stint *items;
	size_t count;
};

/* Sets each host's standing. Reorders and merges the stints. */
void hosts_compare(struct overview *overview, struct host_stints *stints);
