/* The start of an attempt that watches a running job instead of starting one. */
#include <fcntl.h>

#include <spotter/proc.h>

#include "job.h"

static void explain_refusal(pid_t pid, int error)
{
	AUTO(free_string) char *scope = NULL;
	struct proc_status status = { .uid = geteuid() };

	proc_read_status(pid, &status);
	read_file_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 1, &scope, NULL);
	if (status.tracer != 0)
		say("cannot attach to %d: process %d is already tracing it", pid, status.tracer);
	else if (geteuid() != 0 && status.uid != geteuid())
		say("cannot attach to %d: it belongs to another user", pid);
	else if (error == -EPERM && scope && scope[0] != '0' && (geteuid() != 0 || scope[0] == '3'))
		say("cannot attach to %d: Yama forbids it (kernel.yama.ptrace_scope is %s). %s", pid, scope,
		    scope[0] == '3' ? "Only a reboot changes that"
		                    : "Use sudo, or start the job with 'spotter run'");
	else
		say_error(error, "cannot attach to %d", pid);
}

bool attach_to_job(struct job *job)
{
	pid_t pid = job->options->attach;
	int r = tracer_attach(job->tracer, pid);

	if (r < 0) {
		explain_refusal(pid, r);
		return false;
	}
	/* These are not the job's, which is how the relay knows to leave them alone. */
	fcntl(STDOUT_FILENO, F_SETFD, FD_CLOEXEC);
	fcntl(STDERR_FILENO, F_SETFD, FD_CLOEXEC);
	job_say(job,
	        "watching process %d as run %s. Its output is not seen, and it cannot be restarted; Ctrl-C "
	        "leaves it running",
	        pid, job->run.id);
	return true;
}
