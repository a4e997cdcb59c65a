/* Ends what is left of an attempt: first by waiting, then with SIGTERM, and after the grace with SIGKILL. */
#include <spotter/proc.h>

#include "unit.h"

/* Most follow their parent at once, and a `tee` should get to write its last lines. */
#define NATURAL_END (250 * MILLISECOND)
/* Before a restart that wait is cut short, if two looks this far apart find them all asleep. */
#define SLEEP_LOOK (5 * MILLISECOND)
#define SLEEPERS_MAX 1024
#define SAY_WAITING_AFTER (3 * SECOND)
/* A process in uninterruptible sleep outlives SIGKILL. */
#define KILL_WAIT (15 * SECOND)
#define LOOK_AGAIN (50 * MILLISECOND)

/* It is acting on the same request that reached spotter, and a second signal could abort its save. */
static bool already_told(const struct job *job, pid_t pid)
{
	const struct traced_process *process = tracer_find(job->tracer, pid);
	int signal = job->cancel.signal.number;
	struct proc_status status;

	if (job->attempt.outcome != OUTCOME_CANCELLED || !process || proc_read_status(pid, &status) < 0)
		return false;
	return process_last_signal(process, signal) && signal_in_mask(status.caught, signal);
}

static void terminate(struct job *job, const struct pids *survivors)
{
	job->attempt.terminated_at = time_monotonic();
	FOREACH(pid, survivors) {
		struct proc_status status;
		if (!already_told(job, *pid))
			kill(*pid, SIGTERM);
		if (proc_read_status(*pid, &status) == 0 && (status.state == 'T' || status.state == 't'))
			kill(*pid, SIGCONT);
	}
}

static bool grace_is_over(struct job *job, size_t survivors)
{
	struct attempt_state *attempt = &job->attempt;
	bool user_insists = job->cancel.count > attempt->cancels_before_phase &&
	                    job->cancel.signal.number == SIGINT && attempt->said_waiting;

	if (user_insists || job_due(job, attempt->terminated_at + job->options->grace))
		return true;
	if (!attempt->said_waiting && job->options->grace > 2 * SAY_WAITING_AFTER &&
	    job_due(job, attempt->terminated_at + SAY_WAITING_AFTER)) {
		AUTO(free_string) char *grace = duration_format(job->options->grace);
		attempt->said_waiting = true;
		attempt->cancels_before_phase = job->cancel.count;
		if (attempt->outcome != OUTCOME_SUCCEEDED)
			job_say(job, "giving the job's last %zu %s up to %s to end%s", survivors,
			        survivors == 1 ? "process" : "processes", grace,
			        job->terminal >= 0 ? "; Ctrl-C cuts that short" : "");
	}
	return false;
}

static bool all_are_asleep(const struct pids *processes)
{
	size_t sleepers = 0;

	FOREACH(pid, processes) {
		AUTO(free_string) char *path = text_format("/proc/%d/task", *pid);
		AUTO(close_directory) DIR *threads = opendir(path);
		struct proc_status status;
		if (!threads)
			return false;
		for (pid_t tid; (tid = proc_next_id(threads));)
			if (++sleepers > SLEEPERS_MAX || proc_read_status(tid, &status) < 0 ||
			    status.state != 'S')
				return false;
	}
	return true;
}

/* What has had its parent's death and its last input, and sleeps on, is not about to end by itself. */
static bool are_staying(struct job *job, const struct pids *survivors)
{
	struct attempt_state *attempt = &job->attempt;

	if (!job_due(job, attempt->next_look_at_leftovers))
		return false;
	struct relay_flow flow = relay_flow(attempt->relay);
	bool slept = attempt->leftovers_slept && flow.bytes == attempt->leftovers_output;
	attempt->leftovers_slept = !flow.writing && all_are_asleep(survivors);
	attempt->leftovers_output = flow.bytes;
	attempt->next_look_at_leftovers = time_monotonic() + SLEEP_LOOK;
	job_due(job, attempt->next_look_at_leftovers);
	return slept && attempt->leftovers_slept;
}

static bool end_survivors(struct job *job, const struct pids *survivors, bool restarting)
{
	struct attempt_state *attempt = &job->attempt;
	bool spotter_was_killed = job->stand_in.socket < 0;

	if (!spotter_was_killed && attempt->killed_at == 0 && unit_awaits_save(job)) {
		/* The grace counts from the end of the save, which may still have to be renamed. */
		if (attempt->terminated_at != 0)
			attempt->terminated_at = time_monotonic();
		return false;
	}
	if (!spotter_was_killed && attempt->terminated_at == 0) {
		if (attempt->main_ended && !job_due(job, attempt->phase_started + NATURAL_END) &&
		    !(restarting && are_staying(job, survivors)))
			return false;
		if ((!attempt->main_ended || attempt->outcome == OUTCOME_CANCELLED) &&
		    !survey_may_stop_job(job))
			return false;
		terminate(job, survivors);
	}
	if (!spotter_was_killed && attempt->killed_at == 0 && !grace_is_over(job, survivors->count))
		return false;

	if (attempt->killed_at == 0)
		attempt->killed_at = time_monotonic();
	attempt->terminated_at = earliest(attempt->terminated_at, attempt->killed_at);
	/* Again on each turn, for those that were forked meanwhile. */
	FOREACH(pid, survivors)
		kill(*pid, SIGKILL);
	if (!job_due(job, attempt->killed_at + KILL_WAIT))
		return false;
	job_say(job, "process %d has not ended on SIGKILL; it may be waiting for a disk or a driver",
	        survivors->items[0]);
	return true;
}

bool leftovers_advance(struct job *job, bool with_daemons, bool restarting)
{
	struct pids survivors = tracer_survivors(job->tracer, with_daemons);
	bool done = survivors.count == 0 || end_survivors(job, &survivors, restarting);

	free(survivors.items);
	/* Without ptrace, a grandchild's death is no event. */
	if (!done)
		job_due(job, time_monotonic() + LOOK_AGAIN);
	return done;
}
