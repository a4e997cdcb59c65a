/* The table of traced threads and the processes that they belong to. */
#include "tracer.h"

struct tracer *tracer_new(const struct tracer_events *events, void *context, usec_t hold_limit)
{
	struct tracer *tracer = NEW(struct tracer);
	tracer->events = events;
	tracer->context = context;
	tracer->hold_limit = hold_limit;
	tracer->session = getsid(0);
	tracer->spawn_report = -1;
	return tracer;
}

struct traced_thread *thread_find(const struct tracer *tracer, pid_t tid)
{
	struct traced_thread *thread = NULL;
	LIST_FOREACH(thread, &tracer->buckets[(unsigned)tid % THREAD_BUCKETS], in_bucket)
		if (thread->tid == tid)
			break;
	return thread;
}

struct traced_process *tracer_find(const struct tracer *tracer, pid_t pid)
{
	struct traced_thread *thread = thread_find(tracer, pid);
	return thread ? thread->process : NULL;
}

struct process_facts *process_facts(struct traced_process *process)
{
	return &process->facts;
}

struct traced_thread *thread_add(struct tracer *tracer, struct traced_process *process, pid_t tid)
{
	struct traced_thread *thread = NEW(struct traced_thread);
	thread->tid = tid;
	thread->process = process;
	process->running++;
	tracer->thread_count++;
	LIST_INSERT_HEAD(&tracer->buckets[(unsigned)tid % THREAD_BUCKETS], thread, in_bucket);
	LIST_INSERT_HEAD(&process->threads, thread, in_process);
	return thread;
}

struct traced_thread *process_add(struct tracer *tracer, struct traced_process *parent, pid_t pid)
{
	struct traced_process *process = NEW(struct traced_process);
	process->facts = (struct process_facts){ .pid = pid, .started = time_monotonic() };
	LIST_INSERT_HEAD(&tracer->processes, process, in_tracer);
	struct traced_thread *leader = thread_add(tracer, process, pid);

	if (parent) {
		process->parent = parent;
		process->facts.starter = parent->facts.pid;
		process->facts.daemon = parent->facts.daemon;
		LIST_INSERT_HEAD(&parent->children, process, in_parent);
		tracer->events->forked(tracer->context, process);
	}
	return leader;
}

void thread_set_state(struct traced_thread *thread, enum thread_state state)
{
	if (thread->state == THREAD_RUNNING)
		thread->process->running--;
	if (state == THREAD_RUNNING)
		thread->process->running++;
	thread->state = state;
}

void thread_remove(struct tracer *tracer, struct traced_thread *thread)
{
	tracer->thread_count--;
	thread_set_state(thread, THREAD_EXITING);
	repair_drop(thread);
	LIST_REMOVE(thread, in_bucket);
	LIST_REMOVE(thread, in_process);
	opens_forget(thread);
	free(thread->faults);
	free(thread);
}

void process_remove(struct tracer *tracer, struct traced_process *process, bool ended)
{
	process->facts.readable_tid = 0;
	tracer->events->gone(tracer->context, process, ended);
	tracer_release(tracer, process);

	struct traced_process *child = NULL;
	LIST_FOREACH(child, &process->children, in_parent)
		child->parent = NULL;
	if (process->parent)
		LIST_REMOVE(process, in_parent);

	for (struct traced_thread *next, *thread = LIST_FIRST(&process->threads); thread; thread = next) {
		next = LIST_NEXT(thread, in_process);
		thread_remove(tracer, thread);
	}
	LIST_REMOVE(process, in_tracer);
	free(process->unheld_fault);
	free(process);
}

struct pids tracer_survivors(struct tracer *tracer, bool with_daemons)
{
	struct pids pids = { 0 };
	struct traced_process *process = NULL;

	if (tracer->untraced)
		return untraced_survivors(tracer, with_daemons);
	daemons_review(tracer);
	LIST_FOREACH(process, &tracer->processes, in_tracer)
		if (with_daemons || !process->facts.daemon)
			*PUSH(&pids) = process->facts.pid;
	return pids;
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

void pids_sort(struct pids *pids)
{
	SORT(pids, compare_pids);
}

bool tracer_is_idle(const struct tracer *tracer)
{
	struct traced_process *process = NULL;

	LIST_FOREACH(process, &tracer->processes, in_tracer)
		if (process->running > 0 && !tracer->untraced)
			return false;
	return true;
}

usec_t tracer_run_timers(struct tracer *tracer, usec_t now)
{
	usec_t next = stops_run_timers(tracer, now);
	next = earliest(next, hold_run_timers(tracer, now));
	next = earliest(next, detached_run_timers(tracer, now));
	next = earliest(next, repair_run_timers(tracer, now));
	return earliest(next, daemons_run_timers(tracer, now));
}
