/* Letting go of processes. One that was let go stays in the table, by its leader, until it ends. */
#include <spotter/proc.h>

#include "tracer.h"

/* Only a child's death is an event. */
#define DETACHED_POLL (200 * MILLISECOND)

void tracer_detach(struct tracer *tracer, struct traced_process *process)
{
	if (tracer->untraced || process->detaching)
		return;
	process->detaching = true;
	tracer->detached_poll = earliest(tracer->detached_poll, time_monotonic() + DETACHED_POLL);
	tracer->main_detached |= process->facts.pid == tracer->main_pid;
	process_interrupt(process);
}

bool tracer_has_detached(const struct tracer *tracer, pid_t pid)
{
	const struct traced_process *process = tracer_find(tracer, pid);
	return !process || tracer->untraced || (process->detaching && process->running == 0);
}

bool thread_is_leaving(const struct tracer *tracer, const struct traced_thread *thread)
{
	/* A write that is being finished for the job has changed registers, which must be put back. */
	return (tracer->letting_go || thread->process->detaching) && !repair_is_transfer(thread);
}

int thread_detach(struct tracer *tracer, struct traced_thread *thread, int signal)
{
	int r = (int)trace_request(PTRACE_DETACH, thread->tid, 0, (uintptr_t)signal);
	if (r < 0)
		return r;

	if (thread->tid == thread->process->facts.pid) {
		repair_drop(thread);
		thread_set_state(thread, THREAD_EXITING);
	} else {
		thread_remove(tracer, thread);
	}
	return 0;
}

usec_t detached_run_timers(struct tracer *tracer, usec_t now)
{
	if (tracer->detached_poll == 0 || now < tracer->detached_poll)
		return tracer->detached_poll;

	tracer->detached_poll = 0;
	for (struct traced_process *next, *process = LIST_FIRST(&tracer->processes); process;
	     process = next) {
		struct proc_status status;
		next = LIST_NEXT(process, in_tracer);
		if (!process->detaching || (process->facts.main && !tracer->attached))
			continue;
		if (process->running == 0 && (proc_read_status(process->facts.pid, &status) < 0 ||
		                              (status.state == 'Z' && status.threads <= 1)))
			process_remove(tracer, process, false);
		else
			tracer->detached_poll = now + DETACHED_POLL;
	}
	return tracer->detached_poll;
}

void tracer_let_go(struct tracer *tracer)
{
	struct traced_process *process = NULL;

	tracer->letting_go = true;
	LIST_FOREACH(process, &tracer->processes, in_tracer) {
		tracer_release(tracer, process);
		process_interrupt(process);
	}
}
