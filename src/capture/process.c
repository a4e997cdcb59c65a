/* The facts of the process as a whole. */
#include <signal.h>
#include <sys/wait.h>

#include "internal.h"

static bool succeeded(struct capture *capture, int result, const char *subject)
{
	if (result < 0)
		incident_add_gap(&capture->incident, "Could not read %s: %s.", subject, strerror(-result));
	return result >= 0;
}

static void add_limit(const char *name, const char *value, void *limits)
{
	pairs_add(limits, name, value);
}

void capture_process(struct capture *capture)
{
	struct process *process = &capture->incident.process;
	int proc_dir = capture->target->proc_dir;
	struct proc_status status;

	if (proc_read_status(capture->target->pid, &status) == 0)
		process->parent = known(status.parent);
	succeeded(capture, read_link_at(proc_dir, "exe", &process->executable), "the program's path");
	succeeded(capture, read_link_at(proc_dir, "cwd", &process->directory), "the working folder");
	succeeded(capture, proc_read_limits(proc_dir, add_limit, &process->limits), "the limits");
	process->unbuffered = proc_descriptor_is_terminal(proc_dir, STDOUT_FILENO);
}

/* Python's own options end at the script, or at -c or -m. */
static bool has_unbuffered_option(const struct strings *command)
{
	for (size_t i = 1; i < command->count && command->items[i][0] == '-'; i++) {
		const char *letters = command->items[i] + 1;
		if (letters[0] == '-')
			continue;
		const char *found = strpbrk(letters, "ucmWXQ");
		if (!found)
			continue;
		if (strchr("ucm", *found))
			return *found == 'u';
		if (found[1] == '\0')
			i++; /* the option's value */
	}
	return false;
}

static bool python_is_unbuffered(const struct process *process, const struct strings *environment)
{
	const char *setting = environment_get(environment, "PYTHONUNBUFFERED");

	/* Images set the variable for every program, and it means nothing to the others. */
	if (!process->executable || !text_after_prefix(path_base_name(process->executable), "python"))
		return false;
	return (setting && setting[0] && !text_equal(setting, "0")) ||
	       has_unbuffered_option(&process->command);
}

void capture_command(struct capture *capture)
{
	AUTO(strings_clear) struct strings environment = { 0 };
	struct process *process = &capture->incident.process;
	int proc_dir = capture->target->proc_dir;

	succeeded(capture, proc_read_command(proc_dir, &process->command), "the command");
	succeeded(capture, proc_read_environment(proc_dir, &environment), "the environment");
	process->unbuffered |= python_is_unbuffered(process, &environment);

	FOREACH(entry, &environment) {
		char *equals = strchr(*entry, '=');
		if (!equals || equals == *entry)
			continue;
		*equals = '\0';
		pairs_add(&capture->incident.environment, *entry, equals + 1);
	}
}

void capture_mappings(struct capture *capture)
{
	succeeded(capture, proc_read_mappings(capture->target->proc_dir, &capture->mappings),
	          "the memory map");
}

void capture_modules(struct capture *capture)
{
	const struct capture_target *target = capture->target;
	pid_t held = target->pid;

	if (target->memory_fd < 0)
		incident_add_gap(&capture->incident, "Could not read the libraries and stacks: the kernel "
		                                     "refused access to the process's memory.");
	FOREACH(thread, &target->threads)
		if (thread->stopped)
			held = thread->tid;
	capture->memory = memory_new(target->memory_fd);
	if (target->memory_fd >= 0)
		memory_expect(capture->memory, &capture->mappings);
	capture->native = native_new(held, target->proc_dir, capture->memory, &capture->mappings);
	native_list_modules(capture->native, &capture->incident.modules);
}

void capture_check_memory(struct capture *capture)
{
	const struct capture_target *target = capture->target;

	if (WIFSIGNALED(target->wait_status) && WTERMSIG(target->wait_status) == SIGKILL &&
	    proc_memory_was_reaped(target->proc_dir, target->memory_fd))
		incident_add_gap(
			&capture->incident,
			"The kernel took back the process's memory before all of it was read, as it does "
			"after an out-of-memory kill. Stacks, command and environment may be incomplete.");
}
