/* What the verbs that read the history share: their options, the store, messages and IDs. */
#pragma once

#include <spotter/store.h>

#include "cli.h"
#include "print.h"

/* Not an exit status: the verb should go on. */
#define PROCEED (-1)

#define HOW_TO_BEGIN "To record a job's failures, start it as: spotter run python train.py\n"

/* pager.c. Zero is no pager. */
struct pager {
	const char *command;
	FILE *terminal; /* the real stdout, while output is held back */
};

/* For the rest of this process. */
void pager_forbid(void);
/* On a terminal, holds back what goes to stdout. */
void pager_begin(struct pager *pager);
/* Prints it, through the user's pager if it is long. */
void pager_end(struct pager *pager);

/* What sets one query verb apart. */
struct query_verb {
	const char *name;
	const char *usage;       /* after the name */
	const char *description; /* for --help */
	size_t operands_max;
	bool takes_full;
	const char *full_help; /* where --full does not mean what it does for an incident */
	bool lists_runs;       /* so --all has no meaning */
	bool is_live;          /* asks the runs themselves, and opens the store only if a filter needs it */
	bool has_legend;       /* takes --no-legend */
	bool counts;           /* all that it selects */
	bool writes_file;      /* takes -o */
	bool takes_force;
	bool takes_markdown;
	bool takes_anonymous;
};

struct query {
	const struct query_verb *verb;
	struct store_filter filter;
	bool filtered; /* by more than -n and --all */
	bool limit_given;
	bool json;
	bool full;
	bool force;
	bool markdown;
	bool anonymous;
	bool no_legend;
	struct pager pager;
	const char *output;
	const char *state_dir;
	char **operands;
	size_t operand_count;
	struct store *store;
};

/* query.c */

/* Reads the options, opens the store and prepares the pager. Returns PROCEED, or the exit status. */
int query_begin(const struct query_verb *verb, int argc, char **argv, struct query *query);
/* Pages the output, names the files that could not be read, and closes the store. */
void query_end(struct query *query);
/* How to draw on standard output. */
struct render_options query_render_options(const struct query *query);
/* How many records to show, where a terminal without a pager has room for `screenful`. */
size_t query_room(const struct query *query, size_t screenful);
/* Starts the file that -o names, or says why not. */
struct draft;
bool query_begin_output(const struct query *query, struct draft *ret);
/* Of a list. "Nothing" is no answer when a part of the history could not be read. */
int query_exit_status(const struct query *query, size_t found);

/* query_options.c. Returns PROCEED, or the exit status. */
int query_parse_arguments(const struct query_verb *verb, int argc, char **argv, struct query *query);

/* query_messages.c */

/* Says that nothing was found and, where the history is empty, how to begin one. */
void query_say_nothing_found(const struct query *query);
/* Says how to begin a history, if there is none. Returns whether it did. */
bool query_say_how_to_begin(const struct query *query);
/* Says that there are more `things` than query_room() let through. */
void query_say_there_are_more(const char *things);
void query_say_what_the_cap_dropped(const struct query *query);

/* resolve.c. Where these fail, they say why. The first two return PROCEED, or the exit status. */

/* The incident that the operand names, or its run's newest. With none, the newest that the filters select. */
int query_load_incident(struct query *query, struct incident *ret);
/* The run that `typed` names. An incident's ID stands for its run, and fills `ret_named` too. */
int query_load_run(const struct query *query, const char *typed, struct run *ret, struct incident *ret_named);
/* The one live run that `word` names, or with NULL the only one. An incident's ID stands for its run. */
struct live_runs;
bool find_live_run(const char *state_dir, const char *word, struct live_runs *ret);

/* report_history.c: the page on all that the filters select. */
void report_history(struct query *query, FILE *out);

/* moment.c: a day, a clock time, both, or a span before `now`. */
int moment_parse(const char *text, usec_t now, usec_t *ret);
/* What to write in place of a time that can be read in more than one way, or NULL. */
char *moment_suggest(const char *text);
