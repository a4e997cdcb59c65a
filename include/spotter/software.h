/* Which software a run used, and what changed. */
#pragma once

#include <spotter/model/software.h>
#include <spotter/store.h>

/* What /proc has told of a job's processes. Zero is nothing yet. */
struct sighting {
	struct strings paths;    /* of all that was loaded, in order */
	struct strings replaced; /* those that were no longer the file at their path */
	/* The rest is of the process that is most like a training process. */
	size_t weight;
	char *executable;
	char *directory;
	struct strings command;
	struct strings environment;
};

/* Reads only /proc. Returns whether it learnt anything. */
bool sighting_add(struct sighting *sighting, pid_t tid);
/* Whether it runs one of the system's own programs, other than Python. */
bool sighting_is_system_tool(pid_t tid);
void sighting_clear(struct sighting *sighting);

/*
 * Reads files, so call it in a worker. What `earlier`, of the same attempt, says of a library stands. What
 * is not known by the monotonic deadline stays unknown. `earlier` and `state_directory` may be NULL.
 */
void software_survey(const struct sighting *sighting, const struct software *earlier,
                     const char *state_directory, usec_t deadline, struct software *ret);

/* The good run to compare `run` with: of its name and, if there is one, of its folder and command. */
int software_find_good_run(struct store *store, const struct run *run, struct run *ret);
/* Both runs are redacted. `incident` is the second one's, or NULL. */
void software_compare(const struct run *before, const struct run *after, const struct incident *incident,
                      struct software_changes *ret);

/* The libraries that the incident's process had loaded, and their conflicts, from the job's files. */
void software_identify(const struct incident *incident, const struct run *run, struct software *ret);
/* Fills in the incident's `changes`, and the packages of its modules. It takes the conflicts of `seen`. */
void software_examine(struct incident *incident, struct software *seen, const struct run *run,
                      const char *state_directory);
