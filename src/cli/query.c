#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <locale.h>
#include <signal.h>

#include <spotter/store/upkeep.h>

#include "query.h"

#define HELP_COLUMN 23
/* More than anybody pages through, and still quick to read. */
#define PAGED_SCREENS 50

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
	if (option->code == OPTION_JSON)
		return !verb->no_json;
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
		id_to_lower_case(optarg);
		return take_text(verb->name, "--fingerprint", optarg, &filter->group);
	case OPTION_JOB:
		return take_text(verb->name, "--job", optarg, &filter->job);
	case OPTION_RUN:
		id_to_lower_case(optarg);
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

static int parse_arguments(const struct query_verb *verb, int argc, char **argv, struct query *query)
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

static void note_time(const struct incident *incident, void *time)
{
	*(usec_t *)time = incident->time;
}

/* Figures on incidents and on runs must cover one period, so -n only says how far back that goes. */
static void limit_to_period(struct store *store, struct store_filter *filter)
{
	usec_t oldest = time_wall();

	if (store_each_incident(store, filter, STORE_SUMMARY, note_time, &oldest) ==
	    (size_t)filter->limit.value)
		filter->since = known(oldest);
	filter->limit.known = false;
}

int query_begin(const struct query_verb *verb, int argc, char **argv, struct query *query)
{
	query->verb = verb;
	int status = parse_arguments(verb, argc, argv, query);
	if (status != PROCEED)
		return status;

	/* Our text is UTF-8 in any locale, and tables must measure it as such. */
	setlocale(LC_CTYPE, "C.UTF-8");
	if (!verb->writes_file)
		pager_begin(&query->pager);
	if (verb->is_live && !store_filter_is_of_incidents(&query->filter))
		return PROCEED;
	int r = store_open(query->state_dir, &query->store);
	if (r < 0) {
		say_error(r, "cannot tell where the history is, so name it with --state-dir");
		return EXIT_FAILURE;
	}
	if (verb->counts && query->filter.limit.known)
		limit_to_period(query->store, &query->filter);
	return PROCEED;
}

/* Nobody asked for that loss, unlike a prune's, so whoever reads that far back is told. */
static void say_what_the_cap_dropped(const struct query *query)
{
	struct dropped dropped = store_drops(query->store).by_cap;
	struct maybe since = query->filter.since;
	if (dropped.incidents + dropped.runs == 0 || (since.known && since.value > dropped.newest))
		return;

	AUTO(free_string) char *incidents = count_of(dropped.incidents, "incident");
	AUTO(free_string) char *runs = count_of(dropped.runs, "run");
	AUTO(free_string) char *until = timestamp_format(dropped.newest);
	say("%s and %s up to %.10s were dropped to keep the history within " SIZE_VARIABLE, incidents, runs,
	    until);
}

void query_end(struct query *query)
{
	pager_end(&query->pager);
	if (!query->store)
		return;
	fflush(stdout);
	if (!query->json && !query->no_legend && !query->verb->counts && !query->verb->is_live &&
	    query->verb->operands_max == 0)
		say_what_the_cap_dropped(query);
	/* Only to a person: a timer would mail or log it every minute. */
	if (query->verb->writes_file && query->operand_count == 0 && isatty(STDERR_FILENO))
		query_say_how_to_begin(query);
	FOREACH(problem, store_problems(query->store))
		say("%s", *problem);
	store_close(&query->store);
}

static void skip_run(UNUSED const struct run *run, UNUSED void *context)
{
}

static bool history_is_empty(struct store *store)
{
	const struct store_filter any = { .all = true, .limit = known(1) };

	return !store_has_incident(store, &any) &&
	       store_each_run(store, &any, (struct maybe){ 0 }, skip_run, NULL) == 0 &&
	       store_problems(store)->count == 0;
}

bool query_say_how_to_begin(const struct query *query)
{
	if (query->no_legend || !history_is_empty(query->store))
		return false;
	fputs(HOW_TO_BEGIN, stderr);
	return true;
}

/* A mistyped word selects nothing, which would pass for good news. */
static void suggest_value(struct store *store, const char *option, enum store_word kind, const char *typed)
{
	if (!typed)
		return;
	AUTO(strings_clear) struct strings words = store_words(store, kind);
	struct suggestion suggestion = { .typed = typed };

	FOREACH(word, &words)
		suggestion_consider(&suggestion, *word);
	if (suggestion.best && !strings_contain(&words, typed))
		say("the history has no %s '%s'; did you mean '%s'?", option, typed, suggestion.best);
}

void query_say_nothing_found(const struct query *query)
{
	const char *things = query->verb->lists_runs ? "runs" : "incidents";
	struct store_filter all = query->filter;

	all.all = true;
	if (store_problems(query->store)->count > 0)
		say("no %s in what could be read", things);
	else if (query->no_legend)
		return;
	else if (!query->filter.all && !query->verb->lists_runs && query->filtered &&
	         !store_has_incident(query->store, &query->filter) && store_has_incident(query->store, &all))
		say("only incidents that followed from another match: add --all to see them");
	else if (query->filter.since.known && query->filter.since.value > time_wall())
		say("no %s match: --since is in the future", things);
	else if ((query->filtered || query->limit_given) && !history_is_empty(query->store))
		say("no %s match", things);
	else
		say("no %s in %s", things, store_path(query->store));
	query_say_how_to_begin(query);
	suggest_value(query->store, "--name", STORE_NAMES, query->filter.name);
	suggest_value(query->store, "--host", STORE_HOSTS, query->filter.host);
	suggest_value(query->store, "--cause", STORE_CAUSES, query->filter.cause);
}

struct render_options query_render_options(const struct query *query)
{
	struct render_options style = render_options_for(STDOUT_FILENO);

	style.full = query->full;
	style.no_legend = query->no_legend;
	style.state_dir = query->state_dir;
	return style;
}

size_t query_room(const struct query *query, size_t screenful)
{
	/* With no legend, nothing would say that some were left out. */
	if (query->json || query->limit_given || query->no_legend || !isatty(STDOUT_FILENO))
		return SIZE_MAX;
	return query->pager.terminal ? PAGED_SCREENS * screenful : screenful;
}

void query_say_there_are_more(const char *things)
{
	printf("There are older %s: add -n all to see them.\n", things);
}

bool query_begin_output(const struct query *query, struct draft *ret)
{
	if (store_owns_file(query->store, query->output)) {
		say("cannot write %s: that name belongs to a host's history", query->output);
		return false;
	}
	int r = draft_begin(query->output, ret);
	if (r == -EEXIST)
		say("cannot write %s: it is not a regular file", query->output);
	else if (r < 0)
		say_error(r, "cannot write %s", query->output);
	return r >= 0;
}

char *count_of(int64_t count, const char *noun)
{
	return text_format("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

json_t *json_of_text(const char *text)
{
	AUTO(free_string) char *valid = text_valid_utf8(text, strlen(text));
	return json_string(valid);
}

void print_json(const json_t *json, size_t flags)
{
	AUTO(free_string) char *text = json_dumps(json, flags | JSON_ENCODE_ANY);

	if (!text)
		out_of_memory();
	/* Of what Jansson leaves raw, only DEL is spelt differently in JSON and on a screen. */
	for (const char *at = text; *at != '\0';) {
		size_t length = strcspn(at, "\n\x7f");
		AUTO(free_string) char *piece = text_copy_n(at, length);
		AUTO(free_string) char *inert = text_printable(piece);

		fputs(inert, stdout);
		at += length;
		if (*at != '\0')
			fputs(*at++ == '\n' ? "\n" : "\\u007f", stdout);
	}
}

void print_incident(const struct incident *incident, bool json, const struct render_options *style)
{
	if (!json) {
		render_incident(stdout, incident, style);
		return;
	}
	AUTO(json_release) json_t *record = record_to_json(&incident_record, incident);
	print_json(record, JSON_INDENT(2));
	putchar('\n');
}

void id_to_lower_case(char *id)
{
	for (; *id != '\0'; id++)
		*id = (char)tolower((unsigned char)*id);
}
