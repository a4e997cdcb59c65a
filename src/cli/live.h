/* What the verbs that talk to a live run share. */
#pragma once

#include <spotter/control.h>

#include "query.h"

struct live_verb {
	const char *name;
	const char *help;    /* up to the options that all have */
	const char *options; /* the initials of those that it takes, among --full and --json */
	size_t operands_max;
};

struct live_arguments {
	bool full;
	bool json;
	const char *state_dir;
	char **operands;
	size_t operand_count;
};

/* Returns PROCEED, or the exit status. */
int live_parse(const struct live_verb *verb, int argc, char **argv, struct live_arguments *ret);
