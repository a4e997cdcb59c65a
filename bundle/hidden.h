/*
 * The job's LD_PRELOAD, LD_LIBRARY_PATH and the like name libraries for the host's glibc, which must not be
 * loaded with the bundle's. So the launcher renames them, and they get their names back before main() starts.
 */
#pragma once

#include <string.h>

#define LOADER_PREFIX "LD_"
#define HIDDEN_PREFIX "LD~"

/* In place, so that the order of the variables and /proc/PID/environ end up as they were. */
static inline void rename_variables(char **variables, const char *from, const char *to)
{
	size_t length = sizeof LOADER_PREFIX - 1;

	for (; *variables; variables++)
		if (strncmp(*variables, from, length) == 0)
			memcpy(*variables, to, length);
}
