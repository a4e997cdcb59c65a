/*
 * Collects the kernel's reports of stops and deaths, at a cost that does not grow with the job.
 *
 * waitpid(-1) walks the list of all tracees, from its start, for each report. Asking for one thread takes no
 * walk, but SIGCHLD names only the first of several. So in a crowd that one and the lately active are asked
 * at once, and a sweep for any others follows, rationed to a small part of the time.
 */
#include <sys/utsname.h>
#include <sys/wait.h>

#include "tracer.h"

/* With fewer threads a sweep costs no more than a few questions. */
#define CROWD 128
/* The pause between two sweeps is about ten times what one takes. */
#define THREADS_PER_MICROSECOND_OF_PAUSE 2
/* Asking every thread takes about as long as so many walks. */
#define WALKS_PER_ROLL_CALL 16

/* Before Linux 5.14 a wait for one thread walks the list too. */
static bool waits_by_lookup(void)
{
	static struct maybe answer;
	struct utsname system;

	if (!answer.known)
		answer = known(uname(&system) == 0 && strverscmp(system.release, "5.14") >= 0);
	return answer.value;
}

static bool is_crowded(const struct tracer *tracer)
{
	return tracer->thread_count >= CROWD && waits_by_lookup();
}

pid_t reports_ask(struct tracer *tracer, pid_t tid)
{
	int flags =
		__WALL | WNOHANG | (tracer->untraced || tracer->main_detached ? WUNTRACED | WCONTINUED : 0);
	/* Room is made first: with no memory left, a report that was taken could not be kept. */
	struct wait_report *report = PUSH(&tracer->reports);

	report->tid = waitpid(tid, &report->status, flags);
	tracer->reports.count -= report->tid <= 0;
	return report->tid;
}

void reports_expect(struct tracer *tracer, pid_t tid)
{
	FOREACH_ARRAY(recent, tracer->recent)
		if (*recent == tid)
			return;
	tracer->recent[tracer->recent_turn++ % COUNT(tracer->recent)] = tid;
}

static void call_the_roll(struct tracer *tracer)
{
	struct traced_process *process = NULL;
	struct traced_thread *thread = NULL;

	LIST_FOREACH(process, &tracer->processes, in_tracer)
		LIST_FOREACH(thread, &process->threads, in_process)
			reports_ask(tracer, thread->tid);
}

static void sweep(struct tracer *tracer)
{
	for (size_t walks = 1; reports_ask(tracer, -1) > 0; walks++)
		if (walks % WALKS_PER_ROLL_CALL == 0 && is_crowded(tracer))
			call_the_roll(tracer);
	tracer->sweep_due = 0;
	if (is_crowded(tracer))
		tracer->next_sweep =
			time_monotonic() + (usec_t)tracer->thread_count / THREADS_PER_MICROSECOND_OF_PAUSE;
}

void reports_collect(struct tracer *tracer, pid_t first)
{
	if (first <= 0 || !is_crowded(tracer)) {
		sweep(tracer);
		return;
	}
	reports_expect(tracer, first);
	FOREACH_ARRAY(recent, tracer->recent)
		if (*recent > 0 && reports_ask(tracer, *recent) < 0)
			*recent = 0;
	tracer->sweep_due = MAX(tracer->next_sweep, 1);
}
