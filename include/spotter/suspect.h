/* Finds the odd one out among the processes of a live job. Pure. */
#pragma once

#include <spotter/model.h>

/* One look at the whole job: for each process, an incident as capture gives it, with its rank. */
struct look {
	struct incident *items;
	size_t count;
};

/* Oldest first. A process may be missing from any of them. */
struct looks {
	struct look *items;
	size_t count;
};

/*
 * Fills an incident whose kind, and `hang` for a hang, are already set: the suspect's process, threads,
 * files, modules, environment and gaps, with the other processes in `others`.
 */
void suspect_describe(const struct looks *looks, pid_t main_pid, struct incident *incident);

/* Whether the program of some process that does the job's work got anywhere between the looks. */
bool suspect_sees_movement(const struct looks *looks);
