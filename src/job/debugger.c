/* --hold: keeps the first process that crashes in an attempt stopped at its fault, for a debugger. */
#include <sys/syscall.h>
#include <sys/wait.h>

#include <spotter/proc.h>

#include "job.h"

#define DEBUGGER_POLL (200 * MILLISECOND)

bool debugger_wants(const struct job *job)
{
	return job->options->hold > 0 && job->attempt.phase == PHASE_RUNNING &&
	       !job->attempt.debugger_offered && job->cancel.time == 0;
}

static void offer(struct job *job, struct casualty *casualty, pid_t tid)
{
	AUTO(free_string) char *duration = duration_format(job->options->hold);
	pid_t pid = casualty->death.pid;
	pid_t failed =
		casualty->incident.threads.count > 0 ? (pid_t)casualty->incident.threads.items[0].tid : tid;
	AUTO(free_string)
	char *thread = failed == pid ? text_copy("") : text_format(" -ex 'thread find %d'", failed);

	job->attempt.debugger_deadline = time_monotonic() + job->options->hold;
	casualty->to_print = casualty->examine = casualty->unsaved = true;
	job_say(job, "process %d is held at its fault for %s, or until Ctrl-C. To look inside: %sgdb -p %d%s",
	        pid, duration, proc_yama_forbids_attaching() ? "sudo " : "", pid, thread);
}

static bool debugger_is_attached(pid_t pid)
{
	struct proc_status status;
	return proc_read_status(pid, &status) == 0 && status.tracer != 0 && status.tracer != getpid();
}

void debugger_advance(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;
	struct casualty *casualty = attempt->debugged;

	if (!casualty || casualty->wants_capture || attempt->blame_is_stale)
		return;
	pid_t pid = casualty->death.pid;
	struct traced_process *process = tracer_find(job->tracer, pid);
	if (!process) {
		attempt->debugged = NULL;
		return;
	}

	pid_t tid = process_facts(process)->kept_tid;
	if (attempt->debugger_deadline == 0)
		offer(job, casualty, tid);
	bool cut_short = job->cancel.time != 0 || job->stand_in.socket < 0;
	if (!cut_short && !job_due(job, attempt->debugger_deadline))
		return;
	/* A session in a debugger is not cut off. */
	if (!cut_short && debugger_is_attached(pid)) {
		job_due(job, time_monotonic() + DEBUGGER_POLL);
		return;
	}
	syscall(SYS_tgkill, pid, tid, WTERMSIG(casualty->death.wait_status));
	kill(pid, SIGCONT);
	attempt->debugged = NULL;
}
