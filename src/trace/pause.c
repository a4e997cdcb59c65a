/* Pauses a live process: each thread stays in whatever stop it comes to next. */
#include "tracer.h"

/* Since the last thread arrived. One in uninterruptible sleep never does, and the rest are kept waiting. */
#define GATHER_TIME (500 * MILLISECOND)

void pause_begin(struct tracer *tracer, struct traced_process *process)
{
	process->pause = HOLD_GATHERING;
	process->hold_deadline = time_monotonic() + GATHER_TIME;
	LIST_INSERT_HEAD(&tracer->holds, process, in_holds);
	process_interrupt(process);
}

int tracer_pause(struct tracer *tracer, struct traced_process *process)
{
	if (tracer->untraced || tracer->letting_go || process->detaching)
		return -EPERM;
	if (process->hold != HOLD_NONE || process->pause != HOLD_NONE || process->running == 0)
		return -EBUSY;
	pause_begin(tracer, process);
	return 0;
}

/* The leader, unless it has left early. */
pid_t pause_readable_tid(const struct traced_process *process)
{
	struct traced_thread *thread = NULL;
	pid_t tid = process->facts.readable_tid;

	LIST_FOREACH(thread, &process->threads, in_process)
		if (thread->state == THREAD_RUNNING && (tid == 0 || thread->tid == process->facts.pid))
			tid = thread->tid;
	return tid;
}

void pause_park(struct tracer *tracer, struct traced_thread *thread, int request, int signal)
{
	struct traced_process *process = thread->process;

	process->parked += !thread->parked;
	thread->parked = true;
	thread->parked_request = request;
	thread->parked_signal = signal;
	if (process->pause == HOLD_GATHERING)
		process->hold_deadline = time_monotonic() + GATHER_TIME;
	hold_check(tracer, process);
}

void pause_end(struct tracer *tracer, struct traced_process *process, bool dying)
{
	if (process->pause == HOLD_NONE)
		return;
	process->pause = HOLD_NONE;
	process->parked = 0;
	process->facts.readable_tid = 0;
	LIST_REMOVE(process, in_holds);

	/* A debugger can only attach once the tracer has left. The fatal signal gives way to a stop. */
	bool for_debugger = process->facts.kept_tid != 0 && !dying && !tracer->letting_go;
	if (for_debugger) {
		kill(process->facts.pid, SIGSTOP);
		tracer_detach(tracer, process);
	}
	for (struct traced_thread *next, *thread = LIST_FIRST(&process->threads); thread; thread = next) {
		next = LIST_NEXT(thread, in_process);
		if (!thread->parked)
			continue;
		thread->parked = false;
		bool withheld = for_debugger && signal_is_fault(thread->parked_signal);
		thread_resume(tracer, thread, thread->parked_request, withheld ? 0 : thread->parked_signal);
	}
}

bool process_is_paused(const struct traced_process *process)
{
	return process->pause != HOLD_NONE;
}
