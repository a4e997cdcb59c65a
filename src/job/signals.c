/*
 * Gets each signal to the job exactly once.
 *
 * A terminal signals the whole group, and a scheduler may signal every process, so forwarding blindly
 * would deliver twice. A signal that reaches spotter waits for a moment, and is forwarded only if
 * nothing shows that the main process got it too.
 */
#include <fcntl.h>
#include <sys/syscall.h>

#include <spotter/proc.h>

#include "unit.h"

#define FORWARD_DELAY (100 * MILLISECOND)
/* How far apart the copies of one signal may be, when a sender goes through the processes one by one. */
#define MATCH_WINDOW (1 * SECOND)
/* `timeout` signals its child and then its group. The kernel would have merged the two. */
#define MERGE_WINDOW (10 * MILLISECOND)
#define ARRIVALS_MAX 4096

enum place {
	AT_STAND_IN,
	AT_SUPERVISOR,
	AT_JOB,
};

bool signal_cancels(int signal)
{
	return signal == SIGINT || signal == SIGQUIT || signal == SIGTERM || signal == SIGHUP;
}

static bool *seen_at(struct arrival *arrival, enum place place)
{
	return place == AT_STAND_IN ? &arrival->at_stand_in
	       : place == AT_JOB    ? &arrival->at_job
	                            : &arrival->at_supervisor;
}

static pid_t sender_of(const siginfo_t *info)
{
	return info->si_code > 0 ? 0 : info->si_pid;
}

static void settle_arrivals(struct job *job, size_t at_once);

static struct arrival *note_arrival(struct job *job, const siginfo_t *info, enum place place)
{
	usec_t now = time_monotonic();

	FOREACH(arrival, &job->arrivals) {
		if (arrival->info.si_signo != info->si_signo || sender_of(&arrival->info) != sender_of(info))
			continue;
		/* An old copy that only the job got is another signal: its sender has had time to think. */
		bool stale = !arrival->at_stand_in && !arrival->at_supervisor &&
		             now - arrival->time > FORWARD_DELAY;
		bool merges = place != AT_JOB && info->si_signo < SIGRTMIN &&
		              now - arrival->time < MERGE_WINDOW && !arrival->settled;
		if (!stale && (merges || !*seen_at(arrival, place))) {
			*seen_at(arrival, place) = true;
			return arrival;
		}
	}
	/* In a storm the oldest stop waiting, so that none is lost or overtaken. */
	if (job->arrivals.count >= ARRIVALS_MAX)
		settle_arrivals(job, ARRIVALS_MAX / 2);

	struct arrival *arrival = PUSH(&job->arrivals);
	*arrival = (struct arrival){ .info = *info,
		                     .event = tracer_describe_signal(job->tracer, NULL, info),
		                     .time = now };
	*seen_at(arrival, place) = true;
	return arrival;
}

static void note_cancel(struct job *job, const struct signal_event *signal)
{
	if (job->cancel.count++ == 0 && signal->number == SIGTERM)
		stand_in_order(&job->stand_in, (struct order){ .kind = ORDER_NOTICE, .text = "STOPPING=1" });
	/* When a terminal goes, more hang-ups follow the first. */
	if (job->cancel.time == 0 || job->cancel.signal.number != SIGTERM)
		job->cancel.signal = *signal;
	job->cancel.time = time_monotonic();
	job->cancel.terminal_lost =
		signal->number == SIGHUP && (signal->code == SI_KERNEL || terminal_was_lost(job));
}

/* Under nohup, a hang-up is nothing. */
static bool job_ignores(const struct job *job, int signal)
{
	struct proc_status status;

	if (job->attempt.main_ended || proc_read_status(job->attempt.main_pid, &status) < 0)
		return sigismember(&job->inherited.ignored, signal);
	return sigismember(&job->inherited.ignored, signal) && signal_in_mask(status.ignored, signal);
}

/* sigwait() and signalfd take a signal with no stop, and a blocked one has not come to its stop yet. */
static bool may_have_taken_silently(const struct job *job, int signal)
{
	AUTO(free_string) char *call = NULL;
	AUTO(free_string) char *path = text_format("/proc/%d/syscall", job->attempt.main_pid);
	struct proc_status status;

	if (tracer_has_detached(job->tracer, job->attempt.main_pid))
		return true;
	/* The mask is lifted during the call, so both are read, and the mask again in case it just returned.
	 */
	for (int look = 0; look < 2; look++) {
		if (proc_read_status(job->attempt.main_pid, &status) < 0 ||
		    signal_in_mask(status.blocked | status.pending, signal))
			return true;
		if (look == 0 && read_file_at(AT_FDCWD, path, 32, &call, NULL) == 0 &&
		    strtol(call, NULL, 10) == SYS_rt_sigtimedwait)
			return true;
	}
	return false;
}

void signals_at_spotter(struct job *job, const siginfo_t *info, bool at_stand_in)
{
	/* Such as SIGPIPE, for a write of its own. */
	if (sender_of(info) == getpid())
		return;
	/* A job that spotter did not start gets none of spotter's signals. */
	if (job->options->attach) {
		if (signal_cancels(info->si_signo) && !sigismember(&job->inherited.ignored, info->si_signo))
			note_cancel(job, &(struct signal_event){ .number = info->si_signo });
		return;
	}
	if (info->si_signo == SIGWINCH || info->si_signo == SIGCONT)
		relay_copy_window_size(job->attempt.relay);
	/* With no stop to wait in, the job may have asked for the size before it was copied. */
	if (info->si_signo == SIGWINCH && info->si_code == SI_KERNEL && !at_stand_in &&
	    !job->attempt.main_ended && relay_has_terminal(job->attempt.relay) &&
	    may_have_taken_silently(job, SIGWINCH))
		kill(job->attempt.main_pid, SIGWINCH);

	struct arrival *arrival = note_arrival(job, info, at_stand_in ? AT_STAND_IN : AT_SUPERVISOR);
	/* `kill 0` in the job's own clean-up is no request to stop. */
	if (signal_cancels(info->si_signo) && !arrival->event.sender_in_job && !arrival->counted &&
	    !job_ignores(job, info->si_signo)) {
		arrival->counted = true;
		note_cancel(job, &arrival->event);
	}
}

/* The job sees the real sender, not spotter. */
static void restore_sender(struct job *job, siginfo_t *info)
{
	FOREACH(arrival, &job->arrivals)
		if (arrival->forwarded && !arrival->forward_delivered &&
		    arrival->info.si_signo == info->si_signo &&
		    (info->si_code != SI_QUEUE ||
		     arrival->info.si_value.sival_ptr == info->si_value.sival_ptr)) {
			arrival->forward_delivered = true;
			*info = arrival->info;
			return;
		}
}

bool signals_at_main(struct job *job, struct traced_process *process, siginfo_t *info)
{
	pid_t sender = sender_of(info);

	if (sender == getpid()) {
		restore_sender(job, info);
		return true;
	}
	if ((info->si_code != SI_USER && info->si_code != SI_QUEUE && info->si_code != SI_KERNEL) ||
	    (sender != 0 && tracer_find(job->tracer, sender)) || info->si_signo == SIGSTOP)
		return true;

	if (signal_cancels(info->si_signo)) {
		job->attempt.main_told_to_end = time_monotonic();
		/* While the terminal is lent, its Ctrl-C passes spotter by. */
		if (info->si_code == SI_KERNEL && job->terminal_lent) {
			struct signal_event event = tracer_describe_signal(job->tracer, process, info);
			note_cancel(job, &event);
		}
	}
	/* The sender's own copy, after spotter's: the job has had this signal. */
	const struct arrival *arrival = note_arrival(job, info, AT_JOB);
	return !arrival->forward_delivered;
}

static void settle(struct job *job, struct arrival *arrival, bool hurried)
{
	int signal = arrival->info.si_signo;
	pid_t main_pid = job->attempt.main_pid;
	bool to_group = arrival->at_stand_in && arrival->at_supervisor;

	/* A request to stop that only spotter got can wait for the job to finish its save. */
	if (!hurried && arrival->counted && !to_group && !arrival->at_job && !job->attempt.main_ended &&
	    (!survey_may_stop_job(job) || unit_awaits_save(job))) {
		arrival->time = time_monotonic() - FORWARD_DELAY;
		return;
	}
	arrival->settled = true;
	if (arrival->event.sender_in_job && !arrival->at_stand_in) {
		/* The job signalled its parent, and meant the one that it would have had. */
		if (arrival->event.sender_pid == main_pid && job->stand_in.parent > 1 &&
		    job->stand_in.socket >= 0)
			kill(job->stand_in.parent, signal);
		return;
	}
	if (arrival->at_job || job->attempt.main_ended || (to_group && arrival->event.sender_in_job))
		return;

	pid_t group = getpgid(main_pid);
	if (to_group && group == getpgrp() && may_have_taken_silently(job, signal))
		return;

	/* Had the job led this group, as spotter does, the group that it made would have been this one. */
	arrival->forwarded = true;
	if (to_group && group == main_pid && getpgrp() == job->stand_in.pid)
		kill(-group, signal);
	else if (arrival->info.si_code == SI_QUEUE)
		sigqueue(main_pid, signal, arrival->info.si_value);
	else
		kill(main_pid, signal);
}

static void settle_arrivals(struct job *job, size_t at_once)
{
	usec_t now = time_monotonic();
	size_t kept = 0;

	FOREACH(arrival, &job->arrivals) {
		bool at_spotter = arrival->at_stand_in || arrival->at_supervisor;
		bool hurried = (size_t)(arrival - job->arrivals.items) < at_once;
		/* One reading of the clock for all, or a later signal could fall due before an earlier. */
		if (at_spotter && !arrival->settled && (hurried || arrival->time + FORWARD_DELAY <= now))
			settle(job, arrival, hurried);
		else if (at_spotter && !arrival->settled)
			job->wake = earliest(job->wake, arrival->time + FORWARD_DELAY);
		if ((at_spotter && !arrival->settled) || (!hurried && now - arrival->time < MATCH_WINDOW))
			job->arrivals.items[kept++] = *arrival;
	}
	job->arrivals.count = kept;
}

void signals_advance(struct job *job)
{
	settle_arrivals(job, 0);
}
