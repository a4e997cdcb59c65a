/* The options that the queries share, from one table. */
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>

#include "query.h"

#define HELP_COLUMN 23

enum {
	OPTION_HELP = 'h',
	OPTION_GREP = 'g',
	OPTION_LIMIT = 'n',
	OPTION_OUTPUT = 'o',
	OPTION_SINCE = 256,
	OPTION_UNTIL,
	OPTION_NAME,
	OPTION_HOST,
	OPTION_KIND,
	OPTION_CAUSE,
	OPTION_SIGNAL,
	OPTION_MODULE,
	OPTION_FINGERPRINT,
	OPTION_JOB,
	OPTION_RUN,
	OPTION_ALL,
	OPTION_FULL,
	OPTION_FORCE,
	OPTION_JSON,
	OPTION_MARKDOWN,
	OPTION_ANONYMOUS,
	OPTION_NO_LEGEND,
	OPTION_NO_PAGER,
	OPTION_STATE_DIR,
};

static const struct query_option {
	int code;
	const char *name;
	const char *value;
	const char *help;
} options[] = {
	{ OPTION_FULL, "full", NULL, "Hide nothing: every thread, frame, file and module" },
	{ OPTION_OUTPUT, "output", "FILE", "Write this file, whole or not at all" },
	{ OPTION_FORCE, "force", NULL, "Replace FILE if it exists" },
	{ OPTION_JSON, "json", NULL, "Print JSON" },
	{ OPTION_MARKDOWN, "markdown", NULL, "Print a bug report, without user and host names" },
	{ OPTION_ANONYMOUS, "anonymous", NULL, "Leave out home folder, user and host names" },
	{ OPTION_NO_LEGEND, "no-legend", NULL, "Print no headings or hints" },
	{ OPTION_NO_PAGER, "no-pager", NULL, "Do not send long output to a pager" },
	{ OPTION_SINCE, "since", "TIME", "From then on: '2h ago', monday, 14:30, 2026-03-02" },
	{ OPTION_UNTIL, "until", "TIME", "Before then" },
	{ OPTION_NAME, "name", "NAME", "Of the job with this name" },
	{ OPTION_HOST, "host", "HOST", "On this host" },
	{ OPTION_KIND, "kind", "KIND", "crash, killed, exit, hang or snapshot" },
	{ OPTION_CAUSE, "cause", "ID", "With this finding" },
	{ OPTION_SIGNAL, "signal", "SIGNAL", "With this signal: SEGV, SIGSEGV or 11" },
	{ OPTION_MODULE, "module", "NAME", "With this library in the failing stack" },
	{ OPTION_GREP, "grep", "TEXT", "With this text; a capital makes case matter" },
	{ OPTION_FINGERPRINT, "fingerprint", "ID", "Of this group of `spotter groups`" },
	{ OPTION_JOB, "job", "ID", "Of the scheduler's job with this ID" },
	{ OPTION_RUN, "run", "ID", "Of this run" },
	{ OPTION_ALL, "all", NULL, "Also incidents that followed from another" },
	{ OPTION_LIMIT, "limit", "N", "The newest N, or 'all'" },
	{ OPTION_STATE_DIR, "state-dir", "DIR", "Where the history lives" },
	{ OPTION_HELP, "help", NULL, "Print this help" },
};

static bool verb_takes(const struct query_verb *verb, const struct query_option *option)
{
	if (option->code == OPTION_ALL)
		return !verb->lists_runs;
	if (option->code == OPTION_NO_LEGEND)
		return verb->has_legend;
	if (option->code == OPTION_OUTPUT)
		return verb->writes_file;
	if (option->code == OPTION_FORCE)
		return verb->takes_force;
	if (option->code == OPTION_MARKDOWN)
		return verb->takes_markdown;
	if (option->code == OPTION_ANONYMOUS)
		return verb->takes_anonymous;
	return option->code != OPTION_FULL || verb->takes_full;
}

static void print_help(const struct query_verb *verb)
{
	printf("Usage: spotter %s %s\n\n%s\n\nOptions:\n", verb->name, verb->usage, verb->description);
	FOREACH_ARRAY(option, options) {
		if (!verb_takes(verb, option))
			continue;
		int width = option->code < OPTION_SINCE ? printf("  -%c, ", option->code) : printf("      ");
		width += printf("--%s %s", option->name, option->value ? option->value : "");
		printf("%*s %s\n", HELP_COLUMN - width, "",
		       option->code == OPTION_FULL && verb->full_help ? verb->full_help : option->help);
	}
}

static int take_moment(const char *verb, const char *option, const char *text, struct maybe *ret)
{
	ret->known = moment_parse(text, time_wall(), &ret->value) >= 0;
	if (ret->known)
		return PROCEED;

	AUTO(free_string) char *meant = moment_suggest(text);
	if (meant)
		return usage_error(verb, "%s '%s' is ambiguous; write %s", option, text, meant);
	return usage_error(verb, "%s takes a time such as '2h ago', monday or '2026-03-02 03:14', not '%s'",
	                   option, text);
}

static int take_limit(const char *verb, const char *text, struct query *query)
{
	struct maybe *limit = &query->filter.limit;

	query->limit_given = true;
	limit->known = !text_equal(text, "all");
	if (limit->known && (parse_integer(text, &limit->value) < 0 || limit->value < 0))
		return usage_error(verb, "-n takes a count or 'all', not '%s'", text);
	return PROCEED;
}

static int take_kind(const char *verb, const char *text, struct maybe *ret)
{
	*ret = known(enum_from_name(incident_kind_names, text));
	if (ret->value < 0)
		return usage_error(verb, "--kind takes crash, killed, exit, hang or snapshot, not '%s'",
		                   text);
	return PROCEED;
}

static int take_signal(const char *verb, const char *text, struct maybe *ret)
{
	AUTO(free_string)
	char *name = text_format("%s%s", strncasecmp(text, "SIG", 3) == 0 ? "" : "SIG", text);
	const int64_t shell_offset = 128;

	for (char *letter = name; *letter != '\0'; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	if (parse_integer(text, &ret->value) < 0)
		ret->value = signal_from_name(name);
	ret->known = ret->value > 0 && ret->value < NSIG;
	if (ret->known)
		return PROCEED;
	if (ret->value > shell_offset && ret->value < shell_offset + NSIG)
		return usage_error(verb, "%s is a shell's exit status; did you mean --signal %" PRId64 "?",
		                   text, ret->value - shell_offset);
	return usage_error(verb, "--signal takes a signal such as SEGV, SIGABRT or 9, not '%s'", text);
}

static int take_text(const char *verb, const char *option, const char *text, const char **ret)
{
	*ret = text;
	return text[0] == '\0' ? usage_error(verb, "%s needs a value", option) : PROCEED;
}

static int take_option(const struct query_verb *verb, int code, struct query *query)
{
	struct store_filter *filter = &query->filter;

	query->filtered =
		query->filtered || code == OPTION_GREP || (code >= OPTION_SINCE && code <= OPTION_RUN);
	switch (code) {
	case OPTION_HELP:
		print_help(verb);
		return EXIT_SUCCESS;
	case OPTION_LIMIT:
		return take_limit(verb->name, optarg, query);
	case OPTION_SINCE:
		return take_moment(verb->name, "--since", optarg, &filter->since);
	case OPTION_UNTIL:
		return take_moment(verb->name, "--until", optarg, &filter->until);
	case OPTION_NAME:
		return take_text(verb->name, "--name", optarg, &filter->name);
	case OPTION_HOST:
		return take_text(verb->name, "--host", optarg, &filter->host);
	case OPTION_KIND:
		return take_kind(verb->name, optarg, &filter->kind);
	case OPTION_CAUSE:
		return take_text(verb->name, "--cause", optarg, &filter->cause);
	case OPTION_SIGNAL:
		return take_signal(verb->name, optarg, &filter->signal);
	case OPTION_MODULE:
		return take_text(verb->name, "--module", optarg, &filter->module);
	case OPTION_GREP:
		filter->summarize = render_summary;
		return take_text(verb->name, "--grep", optarg, &filter->text);
	case OPTION_FINGERPRINT:
		to_lower_case(optarg);
		return take_text(verb->name, "--fingerprint", optarg, &filter->group);
	case OPTION_JOB:
		return take_text(verb->name, "--job", optarg, &filter->job);
	case OPTION_RUN:
		to_lower_case(optarg);
		return take_text(verb->name, "--run", optarg, &filter->run);
	case OPTION_STATE_DIR:
		return take_text(verb->name, "--state-dir", optarg, &query->state_dir);
	case OPTION_OUTPUT:
		return take_text(verb->name, "-o", optarg, &query->output);
	case OPTION_FORCE:
		query->force = true;
		return PROCEED;
	case OPTION_ALL:
		filter->all = true;
		return PROCEED;
	case OPTION_FULL:
		query->full = true;
		return PROCEED;
	case OPTION_MARKDOWN:
		query->markdown = true;
		return PROCEED;
	case OPTION_ANONYMOUS:
		query->anonymous = true;
		return PROCEED;
	case OPTION_NO_LEGEND:
		query->no_legend = true;
		return PROCEED;
	case OPTION_NO_PAGER:
		pager_forbid();
		return PROCEED;
	case OPTION_JSON:
		query->json = true;
		return PROCEED;
	default:
		return EXIT_USAGE;
	}
}

int query_parse_arguments(const struct query_verb *verb, int argc, char **argv, struct query *query)
{
	struct option table[COUNT(options) + 1] = { 0 };
	size_t count = 0;

	FOREACH_ARRAY(option, options)
		if (verb_takes(verb, option))
			table[count++] = (struct option){
				.name = option->name,
				.has_arg = option->value ? required_argument : no_argument,
				.val = option->code,
			};
	AUTO(free_string)
	char *letters = text_format(":hg:n:%s", verb->writes_file ? "o:" : "");
	for (int code; (code = option_next(verb->name, argc, argv, letters, table)) != -1;) {
		int status = take_option(verb, code, query);
		if (status != PROCEED)
			return status;
	}

	struct maybe since = query->filter.since;
	if (since.known && query->filter.until.known && since.value > query->filter.until.value)
		return usage_error(verb->name, "--since is later than --until");
	query->operands = argv + optind;
	query->operand_count = (size_t)(argc - optind);
	if (query->operand_count > verb->operands_max &&
	    text_equal(query->operands[verb->operands_max], "ago"))
		return usage_error(verb->name, "put a time of several words in quotes: --since '2h ago'");
	/* Bare spotter lists, so this may be a verb or a command that came after an option. */
	if (query->operand_count > verb->operands_max && !text_equal(argv[0], verb->name))
		return usage_error(NULL, "unexpected argument '%s'; a verb goes before its options",
		                   query->operands[0]);
	if (query->operand_count > verb->operands_max)
		return usage_error(verb->name, "unexpected argument '%s'",
		                   query->operands[verb->operands_max]);
	return PROCEED;
}
