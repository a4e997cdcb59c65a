/* spotter checkpoints */
#include <getopt.h>
#include <inttypes.h>
#include <libsmartcols/libsmartcols.h>
#include <locale.h>

#include <spotter/checkpoint.h>

#include "query.h"

#define VERB "checkpoints"

static const char help[] = "Usage: spotter checkpoints [OPTIONS] PATH...\n"
			   "\n"
			   "Lists checkpoints, newest first, as complete, torn or unverified, with the\n"
			   "reason. Each PATH is a file, a folder or a glob. Nothing is loaded or changed.\n"
			   "\n"
			   "Options:\n"
			   "      --json           Print JSON\n"
			   "      --state-dir DIR  Ignored: this verb needs no history\n"
			   "  -h, --help           Print this help\n";

static void print_as_json(const struct checkpoints *found)
{
	putchar('[');
	FOREACH(checkpoint, found) {
		AUTO(json_release) json_t *json = record_to_json(&checkpoint_record, checkpoint);
		fputs(checkpoint == found->items ? "\n  " : ",\n  ", stdout);
		print_json(json, 0);
	}
	puts(found->count > 0 ? "\n]" : "]");
}

static void add_row(struct libscols_table *table, const struct checkpoint *checkpoint)
{
	AUTO(free_string) char *step = text_format("%" PRId64, checkpoint->step.value);
	AUTO(free_string) char *age = duration_format(MAX(0, time_wall() - checkpoint->time));
	AUTO(free_string)
	char *reason = text_format("%s%s", checkpoint->kept ? "kept copy: " : "", checkpoint->reason);
	const char *cells[] = { checkpoint->path,   checkpoint->step.known ? step : "-",       age,
		                checkpoint->format, checkpoint_state_names[checkpoint->state], reason };
	struct libscols_line *line = scols_table_new_line(table, NULL);

	for (size_t i = 0; i < COUNT(cells); i++)
		if (!line || scols_line_refer_data(line, i, text_printable(cells[i])) < 0)
			out_of_memory();
}

static void print_as_table(const struct checkpoints *found)
{
	static const struct {
		const char *title;
		int flags;
	} columns[] = { { "PATH", 0 },
		        { "STEP", SCOLS_FL_RIGHT },
		        { "AGE", SCOLS_FL_RIGHT },
		        { "FORMAT", 0 },
		        { "STATE", 0 },
		        { "REASON", 0 } };
	struct libscols_table *table = scols_new_table();

	FOREACH_ARRAY(column, columns)
		if (!table || !scols_table_new_column(table, column->title, 0, column->flags))
			out_of_memory();
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER); /* A path is of no use once it is cut. */
	scols_table_set_column_separator(table, "  ");
	/* The cells are inert already. But with no UTF-8 locale to measure them by, it would pad for ever. */
	scols_table_enable_noencoding(table, MB_CUR_MAX > 1);
	FOREACH(checkpoint, found)
		add_row(table, checkpoint);
	scols_print_table(table);
	scols_unref_table(table);
}

/* Returns PROCEED, or the exit status. */
static int read_options(int argc, char **argv, bool *ret_json)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "state-dir", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int code; (code = option_next(VERB, argc, argv, ":h", options)) != -1;) {
		if (code == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (code == 'j')
			*ret_json = true;
		else if (code != 's')
			return EXIT_USAGE;
	}
	return optind < argc ? PROCEED : usage_error(VERB, "name a file, folder or glob to look at");
}

int verb_checkpoints(int argc, char **argv)
{
	AUTO(checkpoint_survey_clear) struct checkpoint_survey survey = { 0 };
	bool json = false;
	int status = read_options(argc, argv, &json);
	if (status != PROCEED)
		return status;

	const struct strings places = { .items = argv + optind, .count = (size_t)(argc - optind) };
	checkpoints_find(&places, &survey);
	FOREACH(place, &places)
		if (!checkpoint_place_exists(*place))
			strings_addf(&survey.problems, "cannot find %s: %s", *place, strerror(ENOENT));

	/* Our text is UTF-8 in any locale, and the table must measure it as such. */
	setlocale(LC_CTYPE, "C.UTF-8");
	if (json)
		print_as_json(&survey.found);
	else if (survey.found.count > 0)
		print_as_table(&survey.found);
	else if (survey.problems.count == 0)
		say("no checkpoints found");
	fflush(stdout);
	FOREACH(problem, &survey.problems)
		say("%s", *problem);
	return survey.problems.count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
