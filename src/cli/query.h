/* What the verbs that read the history share: their options, the store, and JSON output. */
#pragma once

#include <spotter/render.h>
#include <spotter/store.h>

#include "cli.h"

/* Not an exit status: the verb should go on. */
#define PROCEED (-1)

/* What sets one query verb apart. */
struct query_verb {
	const char *name;
	const char *usage;       /* after the name */
	const char *description; /* for --help */
	size_t operands_max;
	bool takes_full;
	bool lists_runs;  /* so what only an incident has is no filter */
	bool counts;      /* all that it selects, so -n has no meaning */
	bool writes_file; /* takes -o */
	bool takes_force;
	bool takes_markdown;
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
	const char *output;
	const char *state_dir;
	char **operands;
	size_t operand_count;
	struct store *store;
};

/* Reads the options and opens the store. Returns PROCEED, or the exit status. */
int query_begin(const struct query_verb *verb, int argc, char **argv, struct query *query);
/* Names the files that could not be read, and closes the store. */
void query_end(struct query *query);
/* Says that nothing was found and, where the history is empty, how to begin one. */
void query_say_nothing_found(const struct query *query);

/* Starts the file that -o names, or says why not. */
struct draft;
bool query_begin_output(const struct query *query, struct draft *ret);

/* "1 run", "2 runs" */
char *count_of(int64_t count, const char *noun);
/* Valid UTF-8, whatever the bytes. */
json_t *json_of_text(const char *text);

/* JSON that is inert in a terminal too. */
void print_json(const json_t *json, size_t flags);

/* One incident on standard output, as JSON or as the report. */
void print_incident(const struct incident *incident, bool json, const struct render_options *style);
/* IDs are stored in lower case. */
void id_to_lower_case(char *id);

/* report_history.c: the page on all that the filters select. */
void report_history(struct query *query, FILE *out);

/* moment.c: a date, a date and time, today, yesterday, or a duration before `now`. */
int moment_parse(const char *text, usec_t now, usec_t *ret);
