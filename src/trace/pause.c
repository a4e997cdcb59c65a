/* Pauses a live process: each thread stays in whatever stop it comes to next. */
#include "tracer.h"

/* Since the last thread arrived. One in uninterruptible sleep never does, and the rest are kept waiting. */
#define GATHER_TIME (500 * MILLISECOND)

void pause_begin(struct tracer *tracer, struct traced_process *process)
{
	process->pause = HOLD_GATHERING;
	process->pause_deadline = time_monotonic() + GATHER_TIME;
	LIST_INSERT_HEAD(&tracer->pauses, process, in_pauses);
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

static void finish_gathering(struct tracer *tracer, struct traced_process *process)
{
	struct traced_thread *thread = NULL;

	LIST_FOREACH(thread, &process->threads, in_process)
		if (thread->state == THREAD_RUNNING &&
		    (process->facts.readable_tid == 0 || thread->tid == process->facts.pid))
			process->facts.readable_tid = thread->tid;
	process->pause = HOLD_HELD;
	process->pause_deadline = time_monotonic() + tracer->hold_limit;
	tracer->events->held(tracer->context, process);
}

void pause_check(struct tracer *tracer, struct traced_process *process)
{
	if (process->pause == HOLD_GATHERING && process->running > 0 && process->parked >= process->running)
		finish_gathering(tracer, process);
}

void pause_park(struct tracer *tracer, struct traced_thread *thread, int request, int signal)
{
	struct traced_process *process = thread->process;

	process->parked += !thread->parked;
	thread->parked = true;
	thread->parked_request = request;
	thread->parked_signal = signal;
	if (process->pause == HOLD_GATHERING)
		process->pause_deadline = time_monotonic() + GATHER_TIME;
	pause_check(tracer, process);
}

void pause_end(struct tracer *tracer, struct traced_process *process, bool dying)
{
	if (process->pause == HOLD_NONE)
		return;
	process->pause = HOLD_NONE;
	process->parked = 0;
	process->facts.readable_tid = 0;
	LIST_REMOVE(process, in_pauses);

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

usec_t pause_run_timers(struct tracer *tracer, usec_t now)
{
	usec_t deadline = 0;

	for (struct traced_process *next, *process = LIST_FIRST(&tracer->pauses); process; process = next) {
		next = LIST_NEXT(process, in_pauses);
		if (now >= process->pause_deadline && process->pause == HOLD_GATHERING)
			finish_gathering(tracer, process);
		else if (now >= process->pause_deadline)
			pause_end(tracer, process, false);
		if (process->pause != HOLD_NONE)
			deadline = earliest(deadline, process->pause_deadline);
	}
	return deadline;
}

bool process_is_paused(const struct traced_process *process)
{
	return process->pause != HOLD_NONE;
}
