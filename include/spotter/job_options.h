/* What the user asked of `spotter run`, on the command line or in a job file. */
#pragma once

#include <spotter/base.h>

enum leftovers {
	LEFTOVERS_AUTO,
	LEFTOVERS_KILL,
	LEFTOVERS_KEEP,
};

struct job_options {
	struct strings command;
	char *name;                 /* never NULL once the options are complete */
	char *state_directory;      /* absolute; NULL if none could be worked out */
	bool state_directory_named; /* by an option, so that a later `spotter show` needs it too */
	char *directory;            /* NULL to stay where spotter was started */
	struct strings environment; /* KEY=VALUE, added to spotter's own */
	int64_t restarts;
	bool strict;
	usec_t grace;
	char *step_pattern;
	enum leftovers leftovers;
	bool no_relay;
};
