/* Facts in plain words. Each returns a new string, which is not yet inert. */
#pragma once

#include <spotter/model.h>

char *words_failure(const struct incident *incident); /* "Segmentation fault", "Exit status 1" */
/* A sentence on what the signal's code, address and sender mean, or NULL. */
char *words_signal(const struct signal_info *signal, int64_t pid);
char *words_command(const struct strings *command, bool whole); /* as one would type it */
char *words_quote(const char *word);                            /* for a shell */
char *words_process(int64_t pid, struct maybe rank);            /* "rank 1 (pid 4312)" */
char *words_step(int64_t step, bool exact);                     /* "104", or "104+" for at or after */
char *words_cause(const struct incident *incident);             /* "heap", "heap?" for a hint, or NULL */
char *words_local_time(usec_t wall, bool with_zone);

static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}
