/* Choosing the verb. */
#include <stdio_ext.h>

#include <spotter/job.h>
#include <spotter/vitals.h>

#include "cli.h"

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
	     "  -h, --help        Print this help; after a verb, that verb's\n"
	     "  -V, --version     Print the version\n\n"
	     "Example:\n"
	     "  spotter run python train.py\n"
	     "  spotter show --full\n\n"
	     "The manual is spotter(1).");
	return EXIT_SUCCESS;
}

static int refuse_verb(const char *word)
{
	struct suggestion suggestion = { .typed = word };

	FOREACH_ARRAY(verb, verbs)
		suggestion_consider(&suggestion, verb->name);
	/* A script, a shell or a launcher such as mpirun is a command, however it is spelt. */
	if (suggestion.best && suggestion.distance <= strlen(suggestion.best) / 2 && !strpbrk(word, "./") &&
	    !text_has_suffix(word, "sh") && !text_has_suffix(word, "run"))
		return usage_error(NULL, "unknown verb '%s'; did you mean '%s'?", word, suggestion.best);
	return usage_error(NULL, "unknown verb '%s'; to supervise a command, use: spotter run %s ...", word,
	                   word);
}

static int start_verb(int argc, char **argv)
{
	FOREACH_ARRAY(verb, verbs)
		if (text_equal(argv[0], verb->name))
			return verb->run(argc, argv);
	return refuse_verb(argv[0]);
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

static int dispatch(int argc, char **argv)
{
	int index = skip_state_dir(argc, argv);
	char *word = index < argc ? argv[index] : NULL;

	if (text_equal(word, "help") && index + 1 < argc && argv[index + 1][0] != '-')
		return start_verb(2, (char *[]){ argv[index + 1], "--help", NULL });
	if (text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help"))
		return print_help();
	if (text_equal(word, "--version") || text_equal(word, "-V")) {
		puts(PACKAGE_STRING);
		return EXIT_SUCCESS;
	}
	if (!word || word[0] == '-')
		return verb_list(argc, argv);

	memmove(argv + 2, argv + 1, (size_t)(index - 1) * sizeof(*argv));
	argv[1] = word;
	return start_verb(argc - 1, argv + 1);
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
