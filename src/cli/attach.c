/* spotter attach: watches a job that is already running. */
#include <limits.h>

#include <spotter/job.h>
#include <spotter/proc.h>

#include "cli.h"

static int print_help(void)
{
	puts("Usage: spotter attach [OPTIONS] PID\n\n"
	     "Watches a running process and its descendants, and reports if they fail.\n"
	     "It cannot see their output or restart them. Ctrl-C leaves them running.\n\n"
	     "Options, as for 'spotter run':\n"
	     "  --name NAME, --state-dir DIR, --no-locals, --on-incident COMMAND, --hold DURATION");
	return EXIT_SUCCESS;
}

static bool needs_to_start_the_job(const struct job_options *options)
{
	return options->restarts > 0 || options->strict || options->checkpoints.count > 0 ||
	       options->step_pattern || options->hang_timeout != 0 || options->start_timeout != 0 ||
	       options->trace_files || options->check || options->leftovers != LEFTOVERS_AUTO;
}

/* The pid is the one word that is a number and no option's value. */
static int find_pid(int argc, char **argv, pid_t *ret)
{
	for (int i = 1; i < argc; i++) {
		int64_t number = 0;
		bool is_value = argv[i - 1][0] == '-' && !strchr(argv[i - 1], '=') && i + 1 < argc &&
		                !text_equal(argv[i - 1], "--no-locals");
		if (!is_value && parse_integer(argv[i], &number) == 0 && number > 0 && number <= INT_MAX) {
			*ret = (pid_t)number;
			return i;
		}
	}
	return -EINVAL;
}

int verb_attach(int argc, char **argv)
{
	AUTO(strings_clear) struct strings words = { 0 };
	AUTO(job_options_clear) struct job_options options = { 0 };
	AUTO(free_string) char *error = NULL;
	struct proc_status status;
	pid_t pid = 0;

	int position = find_pid(argc, argv, &pid);
	for (int i = 1; i < argc; i++) {
		if (text_equal(argv[i], "--help") || text_equal(argv[i], "-h"))
			return print_help();
		if (i != position && !text_equal(argv[i], "--"))
			strings_add(&words, argv[i]);
	}
	if (position < 0)
		return usage_error("attach", "which process? Give its pid");

	strings_add(&words, "--");
	size_t before_command = words.count;
	AUTO(close_fd) int proc_dir = proc_open(pid);
	if (proc_dir < 0 || proc_read_status(pid, &status) < 0 || proc_read_command(proc_dir, &words) < 0 ||
	    words.count == before_command) {
		say("there is no process %d", pid);
		return EXIT_FAILURE;
	}
	if (job_options_parse(&words, &options, &error) < 0)
		return usage_error("attach", "%s", error);
	if (options.command.count != words.count - before_command)
		return usage_error("attach", "it takes one pid");
	if (needs_to_start_the_job(&options))
		return usage_error("attach",
		                   "that option needs the job's output or its start; use 'spotter run'");

	options.attach = status.process;
	if (!options.directory)
		read_link_at(proc_dir, "cwd", &options.directory);
	close_fd(&proc_dir);
	run_supervised(&options);
}
