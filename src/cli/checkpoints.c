/* spotter checkpoints */
#include <getopt.h>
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
			   "      --no-legend      Print no headings\n"
			   "      --no-pager       Do not send long output to a pager\n"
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

/* Returns PROCEED, or the exit status. */
static int read_options(int argc, char **argv, struct query *ret)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },     { "no-legend", no_argument, NULL, 'l' },
		{ "no-pager", no_argument, NULL, 'p' }, { "state-dir", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },     { 0 },
	};

	for (int code; (code = option_next(VERB, argc, argv, ":h", options)) != -1;) {
		if (code == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (code == '?')
			return EXIT_USAGE;
		ret->json |= code == 'j';
		ret->no_legend |= code == 'l';
		if (code == 'p')
			pager_forbid();
	}
	return optind < argc ? PROCEED : usage_error(VERB, "name a file, folder or glob to look at");
}

int verb_checkpoints(int argc, char **argv)
{
	AUTO(checkpoint_survey_clear) struct checkpoint_survey survey = { 0 };
	struct query query = { 0 };
	int status = read_options(argc, argv, &query);
	if (status != PROCEED)
		return status;

	const struct strings places = { .items = argv + optind, .count = (size_t)(argc - optind) };
	struct loan loan = rights_borrow(checkpoints_rights(&places));
	checkpoints_find(&places, &survey);
	FOREACH(place, &places)
		if (!checkpoint_place_exists(*place))
			strings_addf(&survey.problems, "cannot find %s: %s", *place, strerror(ENOENT));
	rights_return(&loan);

	/* Our text is UTF-8 in any locale, and the table must measure it as such. */
	setlocale(LC_CTYPE, "C.UTF-8");
	struct render_options style = query_render_options(&query);
	pager_begin(&query.pager);
	if (query.json)
		print_as_json(&survey.found);
	else if (survey.found.count > 0)
		render_checkpoints(stdout, &survey.found, &style);
	else if (survey.problems.count == 0)
		say("no checkpoints found");
	pager_end(&query.pager);
	fflush(stdout);
	FOREACH(problem, &survey.problems)
		say("%s", *problem);
	return survey.problems.count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
