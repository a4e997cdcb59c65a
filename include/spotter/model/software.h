/* The software that a run used. */
#pragma once

#include <spotter/model.h>

struct software {
	char *kernel;
};

/* How an incident's software differs from that of the job's last good run. */
struct software_changes {
	char *good_run;
};
