/* Choosing the verb. */
#include <stdio_ext.h>

#include <spotter/job.h>
#include <spotter/vitals.h>

#include "query.h"

static const struct verb {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} verbs[] = {
	{ "run", verb_run, "Run a job, and report on it if it fails" },
	{ "list", verb_list, "List incidents, newest first (the default)" },
	{ "show", verb_show, "Show one incident on one screen" },
	{ "groups", verb_groups, "Group incidents that are one bug" },
	{ "diff", verb_diff, "Show what changed between a good run and a bad one" },
	{ "runs", verb_runs, "List runs, with their attempts and the time lost" },
	{ "checkpoints", verb_checkpoints, "List checkpoints, and say which are whole" },
	{ "status", verb_status, "List the live runs on this host" },
	{ "dump", verb_dump, "Show where every process of a live run is" },
	{ "attach", verb_attach, "Watch a job that is already running" },
	{ "detach", verb_detach, "Let go of one process, for gdb or py-spy" },
	{ "report", verb_report, "Write an HTML page on one incident, or on the history" },
	{ "metrics", verb_metrics, "Print figures for Prometheus" },
	{ "export", verb_export, "Copy the history to one SQLite file" },
	{ "prune", verb_prune, "Remove old history" },
	{ "doctor", verb_doctor, "Say what works on this host, and how to fix the rest" },
};

static int print_help(void)
{
	puts("Usage: spotter [--state-dir DIR] [VERB] [OPTIONS]\n\n"
	     "Supervises a training job, and says where and why it failed.\n\n"
	     "Verbs:");
	FOREACH_ARRAY(verb, verbs)
		printf("  %-17s %s\n", verb->name, verb->summary);
	puts("\nOptions:\n"
	     "  --state-dir DIR   Where the history lives (default: ~/.local/state/spotter)\n"
	     "  --no-pager        Do not send long output to a pager\n"
	     "  -h, --help        Print this help; after a verb, that verb's\n"
	     "  -V, --version     Print the version\n\n"
	     "Example:\n"
	     "  spotter run python train.py\n"
	     "  spotter show --full\n\n"
	     "The manual is spotter(1).");
	return EXIT_SUCCESS;
}

/* What other tools call the same thing. */
static const char *verb_for_habit(const char *word)
{
	static const struct {
		const char *word;
		const char *verb;
	} habits[] = { { "ls", "list" },      { "history", "list" },     { "incidents", "list" },
		       { "log", "list" },     { "logs", "list" },        { "info", "show" },
		       { "ps", "status" },    { "start", "run" },        { "clean", "prune" },
		       { "vacuum", "prune" }, { "version", "--version" } };

	FOREACH_ARRAY(habit, habits)
		if (text_equal(word, habit->word))
			return habit->verb;
	return NULL;
}

static bool looks_like_id(const char *word)
{
	return strlen(word) >= 4 && word[strspn(word, "0123456789abcdef")] == '\0';
}

/* argv[0] is the word, and the `moved` words after it stood before it. */
static int refuse_verb(int argc, char **argv, int moved)
{
	const char *word = argv[0];
	struct suggestion suggestion = { .typed = word };
	const char *meant = verb_for_habit(word);

	FOREACH_ARRAY(verb, verbs)
		suggestion_consider(&suggestion, verb->name);
	/* A script, a shell or a launcher such as mpirun is a command, however it is spelt. */
	if (!meant && suggestion.best && suggestion.distance <= (strlen(suggestion.best) + 1) / 2 &&
	    !strpbrk(word, "./") && !text_has_suffix(word, "sh") && !text_has_suffix(word, "run") &&
	    !(strlen(word) <= 3 && word[0] != suggestion.best[0]))
		meant = suggestion.best;
	if (meant)
		return usage_error(NULL, "unknown verb '%s'; did you mean '%s'?", word, meant);
	if (looks_like_id(word))
		return usage_error(NULL, "unknown verb '%s'; to see that incident, use: spotter show %s",
		                   word, word);

	AUTO(strings_clear) struct strings words = { 0 };
	for (int i = 1; i <= moved; i++)
		strings_add(&words, argv[i]);
	if (text_has_suffix(word, ".py") && !(strchr(word, '/') && access(word, X_OK) == 0))
		strings_add(&words, "python");
	else if (strchr(word, '='))
		strings_add(&words, "env");
	strings_add(&words, word);
	for (int i = moved + 1; i < argc; i++)
		strings_add(&words, argv[i]);
	AUTO(free_string) char *command = render_command(&words);
	return usage_error(NULL, "unknown verb '%s'; to supervise it, use: spotter run %s", word, command);
}

static const struct verb *find_verb(const char *name)
{
	FOREACH_ARRAY(verb, verbs)
		if (text_equal(name, verb->name))
			return verb;
	return NULL;
}

static int start_verb(int argc, char **argv, int moved)
{
	const struct verb *verb = find_verb(argv[0]);

	return verb ? verb->run(argc, argv) : refuse_verb(argc, argv, moved);
}

/* The index of the first argument that is not a --state-dir. */
static int skip_state_dir(int argc, char **argv)
{
	int index = 1;

	while (index < argc) {
		if (text_after_prefix(argv[index], "--state-dir="))
			index++;
		else if (text_equal(argv[index], "--state-dir") && index + 1 < argc)
			index += 2;
		else
			break;
	}
	return index;
}

/* Before the verb it goes with any verb, as an alias would put it. */
static void take_no_pager(int *argc, char **argv)
{
	int index = skip_state_dir(*argc, argv);

	if (index == *argc || !text_equal(argv[index], "--no-pager"))
		return;
	pager_forbid();
	memmove((void *)(argv + index), (void *)(argv + index + 1),
	        (size_t)((*argc)-- - index) * sizeof(*argv));
}

/* Any other option is for list to judge. */
static bool means_version(const char *word)
{
	struct suggestion suggestion = { .typed = word };

	suggestion_consider(&suggestion, "--version");
	return word[0] == '-' && (text_equal(word, "-v") || (suggestion.best && strlen(word) > strlen("--")));
}

/* Whether the words would be right after `run`. To list, --job is an ID, and no file to read. */
static bool lacks_run(const struct strings *words)
{
	AUTO(job_options_clear) struct job_options options = { 0 };
	AUTO(free_string) char *error = NULL;

	FOREACH(word, words)
		if (text_after_prefix(*word, "--job"))
			return false;
	return job_options_parse(words, &options, &error) == 0 && options.command.count > 0 &&
	       !find_verb(options.command.items[0]);
}

static int start_without_verb(int argc, char **argv)
{
	const struct strings words = { argv + 1, (size_t)argc - 1 };

	if (!lacks_run(&words))
		return verb_list(argc, argv);
	AUTO(free_string) char *command = render_command(&words);
	return usage_error(NULL, "the verb is missing; to supervise that, use: spotter run %s", command);
}

static int dispatch(int argc, char **argv)
{
	take_no_pager(&argc, argv);

	int index = skip_state_dir(argc, argv);
	char *word = index < argc ? argv[index] : NULL;

	if (text_equal(word, "help") && index + 1 < argc && argv[index + 1][0] != '-')
		return start_verb(2, (char *[]){ argv[index + 1], "--help", NULL }, 0);
	if (text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help"))
		return print_help();
	if (text_equal(word, "--version") || text_equal(word, "-V")) {
		puts(PACKAGE_STRING);
		return EXIT_SUCCESS;
	}
	if (text_equal(word, "--") && index + 1 < argc)
		return refuse_verb(argc - index - 1, argv + index + 1, 0);
	if (word && means_version(word))
		return usage_error(NULL, "unknown option '%s'; did you mean '--version'?", word);
	if (!word || word[0] == '-')
		return start_without_verb(argc, argv);

	memmove(argv + 2, argv + 1, (size_t)(index - 1) * sizeof(*argv));
	argv[1] = word;
	return start_verb(argc - 1, argv + 1, index - 1);
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	if (status == EXIT_CANNOT_START)
		termination_log_refusal(said_so_far());
	if ((__fpending(stdout) > 0 && fflush(stdout) != 0) || ferror(stdout)) {
		say_error(-errno, "cannot write the output");
		return EXIT_FAILURE;
	}
	return status;
}
