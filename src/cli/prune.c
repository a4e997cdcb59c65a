/* spotter prune */
#include <getopt.h>

#include <spotter/model/resources.h>
#include <spotter/store/upkeep.h>

#include "query.h"

#define DEFAULT_AGE (90 * DAY)
#define DEFAULT_GONE_AFTER (7 * DAY)
#define NAMES_SHOWN 3
#define SIZE_EXAMPLES "a size such as 500M or 2G, or 'unlimited'"

static const char help[] =
	"Usage: spotter prune [OPTIONS]\n\n"
	"Folds the files of hosts that are gone into this host's, and removes its oldest records.\n"
	"It keeps the first and latest incident of each group, each job's last good run, running\n"
	"runs, and the runs of the incidents that stay. Exports and live hosts' files are left alone.\n"
	"With neither limit given, they are 90 days and $" SIZE_VARIABLE " (1G).\n\n"
	"Options:\n"
	"      --older-than DURATION  Remove what is older: 12h, 30d, 8w\n"
	"      --max-size SIZE        Remove the oldest until this host's file fits: 500M, 2G\n"
	"      --gone-after DURATION  A host that has written nothing for this long is gone\n"
	"                             (default: 7d, or --older-than if that is shorter)\n"
	"      --dry-run              Say what would happen, and change nothing\n"
	"      --services             Prune each folder under " SERVICES_DIRECTORY ", or under --state-dir\n"
	"      --json                 Print JSON\n"
	"      --state-dir DIR        Where the history lives\n"
	"  -h, --help                 Print this help\n";

struct arguments {
	struct maybe age;
	struct maybe size;
	struct maybe gone_after;
	bool dry_run;
	bool services;
	bool json;
	const char *state_dir;
};

static int take_duration(const char *option, struct maybe *ret)
{
	/* A bare number is seconds, and whoever typed 30 for days would lose everything. */
	bool bare = optarg[strspn(optarg, "0123456789. ")] == '\0';

	ret->known = duration_parse(optarg, &ret->value) == 0 && (!bare || ret->value == 0);
	if (ret->known)
		return PROCEED;
	return usage_error("prune", "%s takes a duration with its unit, such as 12h or 30d, not '%s'", option,
	                   optarg);
}

static int take_option(int code, struct arguments *arguments)
{
	switch (code) {
	case 'h':
		fputs(help, stdout);
		return EXIT_SUCCESS;
	case 'a':
		return take_duration("--older-than", &arguments->age);
	case 'g':
		return take_duration("--gone-after", &arguments->gone_after);
	case 'm':
		arguments->size.known = upkeep_parse_size(optarg, &arguments->size.value) == 0;
		if (!arguments->size.known)
			return usage_error("prune", "--max-size takes " SIZE_EXAMPLES ", not '%s'", optarg);
		return PROCEED;
	case 'd':
		arguments->dry_run = true;
		return PROCEED;
	case 's':
		arguments->services = true;
		return PROCEED;
	case 'j':
		arguments->json = true;
		return PROCEED;
	case 'D':
		arguments->state_dir = optarg;
		return optarg[0] == '\0' ? usage_error("prune", "--state-dir needs a value") : PROCEED;
	default:
		return EXIT_USAGE;
	}
}

static int parse_arguments(int argc, char **argv, struct arguments *arguments)
{
	static const struct option table[] = {
		{ "older-than", required_argument, NULL, 'a' },
		{ "max-size", required_argument, NULL, 'm' },
		{ "gone-after", required_argument, NULL, 'g' },
		{ "dry-run", no_argument, NULL, 'd' },
		{ "services", no_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{ "state-dir", required_argument, NULL, 'D' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *cap = getenv(SIZE_VARIABLE);

	for (int code; (code = option_next("prune", argc, argv, ":h", table)) != -1;) {
		int status = take_option(code, arguments);
		if (status != PROCEED)
			return status;
	}
	if (optind < argc)
		return usage_error("prune", "unexpected argument '%s'", argv[optind]);
	if (arguments->age.known || arguments->size.known)
		return PROCEED;
	if (cap && cap[0] != '\0' && upkeep_parse_size(cap, &arguments->size.value) < 0)
		return usage_error("prune", SIZE_VARIABLE " takes " SIZE_EXAMPLES ", not '%s'", cap);
	arguments->age = known(DEFAULT_AGE);
	arguments->size = known(upkeep_cap());
	return PROCEED;
}

static struct prune_options options_from(const struct arguments *arguments)
{
	struct maybe age = arguments->age;
	usec_t gone_after = age.known ? MIN(age.value, DEFAULT_GONE_AFTER) : DEFAULT_GONE_AFTER;

	return (struct prune_options){
		.before = age.known ? MAX(time_wall() - age.value, 0) : 0,
		.max_size = arguments->size.known ? arguments->size.value : SIZE_UNLIMITED,
		.gone_after = arguments->gone_after.known ? arguments->gone_after.value : gone_after,
		.dry_run = arguments->dry_run,
	};
}

static json_t *list_json(const struct strings *texts)
{
	json_t *list = json_array();

	FOREACH(text, texts)
		json_array_append_new(list, json_of_text(*text));
	return list;
}

static json_t *result_json(const char *directory, bool dry_run, const struct prune_result *result)
{
	return json_pack("{so sb sI sI sI sI sI so so so}", "directory", json_of_text(directory), "dry_run",
	                 dry_run, "removed_incidents", (json_int_t)result->dropped.incidents, "removed_runs",
	                 (json_int_t)result->dropped.runs, "folded_files", (json_int_t)result->folded,
	                 "bytes_before", (json_int_t)result->bytes_before, "bytes_after",
	                 (json_int_t)result->bytes_after, "other_hosts", list_json(&result->other_hosts),
	                 "copies", list_json(&result->copies), "problems", list_json(&result->problems));
}

static void print_left(const struct strings *names, const char *why)
{
	if (names->count == 0)
		return;
	AUTO(free_string) char *files = count_of((int64_t)names->count, "file");
	AUTO(free_string)
	char *first = strings_join(&(struct strings){ names->items, MIN(names->count, NAMES_SHOWN) }, ", ");
	AUTO(free_string) char *shown = text_printable(first);
	printf("  Left %s %s:\n    %s%s\n", files, why, shown, names->count > NAMES_SHOWN ? ", ..." : "");
}

static void print_result(const char *directory, const struct prune_options *options,
                         const struct prune_result *result)
{
	AUTO(free_string) char *path = text_printable(directory);
	AUTO(free_string) char *incidents = count_of(result->dropped.incidents, "incident");
	AUTO(free_string) char *runs = count_of(result->dropped.runs, "run");
	AUTO(free_string) char *files = count_of(result->folded, "file");
	AUTO(free_string) char *until = timestamp_format(result->dropped.newest);
	AUTO(free_string) char *before = memory_size_format(result->bytes_before);
	AUTO(free_string) char *after = memory_size_format(result->bytes_after);
	AUTO(free_string) char *own = memory_size_format(result->own_bytes);

	if (text_equal(before, after))
		printf("%s: %s\n", path, after);
	else
		printf("%s: %s, %s %s\n", path, before, options->dry_run ? "would be about" : "now", after);
	if (result->folded > 0)
		printf("  %s in %s of hosts that are gone.\n", options->dry_run ? "Would fold" : "Folded",
		       files);
	if (result->dropped.incidents + result->dropped.runs > 0)
		printf("  %s %s and %s, the newest from %.10s.\n",
		       options->dry_run ? "Would remove" : "Removed", incidents, runs, until);
	else if (result->problems.count == 0)
		puts("  Nothing to remove.");
	if (result->own_bytes > options->max_size)
		printf("  This host's file stays at %s, above the limit: it holds only what is always "
		       "kept.\n",
		       own);
	else if (options->max_size == SIZE_UNLIMITED && result->own_bytes > upkeep_cap())
		printf("  At %s, this host's file is above " SIZE_VARIABLE
		       ", so the next run will drop the oldest.\n",
		       own);
	print_left(&result->other_hosts, "of hosts that may still write, and must prune their own");
	print_left(&result->copies, "from an export, a copy or another user, whose records still show");
	fflush(stdout);
}

int verb_prune(int argc, char **argv)
{
	struct arguments arguments = { 0 };
	int status = parse_arguments(argc, argv, &arguments);
	if (status != PROCEED)
		return status;

	AUTO(free_string) char *directory = NULL;
	int r = store_directory(arguments.services && !arguments.state_dir ? SERVICES_DIRECTORY
	                                                                   : arguments.state_dir,
	                        &directory);
	if (r < 0) {
		say_error(r, "cannot tell where the history is, so name it with --state-dir");
		return EXIT_FAILURE;
	}

	AUTO(strings_clear) struct strings folders = { 0 };
	r = arguments.services ? store_service_folders(directory, &folders) : 0;
	if (r < 0 && r != -ENOENT) {
		say_error(r, "cannot read %s", directory);
		return EXIT_FAILURE;
	}
	if (!arguments.services)
		strings_add(&folders, directory);

	struct prune_options options = options_from(&arguments);
	AUTO(json_release) json_t *list = json_array();
	status = EXIT_SUCCESS;
	FOREACH(folder, &folders) {
		AUTO(prune_result_clear) struct prune_result result = { 0 };

		store_prune_as_owner(*folder, arguments.services, &options, &result);
		json_array_append_new(list, result_json(*folder, options.dry_run, &result));
		if (!arguments.json && (result.bytes_before > 0 || result.problems.count == 0))
			print_result(*folder, &options, &result);
		FOREACH(problem, &result.problems) {
			say("%s", *problem);
			status = EXIT_FAILURE;
		}
	}
	if (arguments.json) {
		print_json_document(list);
	} else if (folders.count == 0) {
		say("no service has a history in %s", directory);
	}
	return status;
}
