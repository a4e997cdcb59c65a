/* What the verbs share. */
#pragma once

#include <spotter/base.h>

#define EXIT_USAGE 2

/*
 * A verb gets its own name as argv[0], and returns the exit status. A --state-dir that came before the
 * verb has been moved behind it.
 */
int verb_run(int argc, char **argv);
int verb_list(int argc, char **argv);
int verb_show(int argc, char **argv);
int verb_groups(int argc, char **argv);
int verb_diff(int argc, char **argv);
int verb_runs(int argc, char **argv);
int verb_checkpoints(int argc, char **argv);
int verb_status(int argc, char **argv);
int verb_dump(int argc, char **argv);
int verb_attach(int argc, char **argv);
int verb_detach(int argc, char **argv);
int verb_report(int argc, char **argv);
int verb_metrics(int argc, char **argv);
int verb_export(int argc, char **argv);
int verb_prune(int argc, char **argv);
int verb_doctor(int argc, char **argv);

struct job_options;
/* run.c: hands the job to the supervisor, and ends as it ends. */
_Noreturn void run_supervised(struct job_options *options);

/* Says what is wrong and where the help is. `verb` may be NULL. Returns EXIT_USAGE. */
PRINTF_LIKE(2, 3) int usage_error(const char *verb, const char *format, ...);

/* IDs are stored so, and times are read so. */
void to_lower_case(char *word);

struct option;
/* getopt_long(), for `letters` that begin with ':'. It has explained a mistake when it returns '?'. */
int option_next(const char *verb, int argc, char **argv, const char *letters, const struct option *table);
