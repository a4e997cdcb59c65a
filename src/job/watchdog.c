/*
 * Decides that a job hangs. As its time without progress nears the limit, a worker watches its files; at the
 * limit its stacks are sampled. Progress at any point calls the whole thing off.
 */
#include <spotter/model/hang.h>
#include <spotter/policy/hang_clock.h>
#include <spotter/proc.h>

#include "activity.h"
#include "stragglers.h"

#define TICK (250 * MILLISECOND)
/* Of a longer wait between ticks, spotter itself was stopped or frozen, and the job probably with it. */
#define TICK_COUNTED_MAX (2 * TICK)
#define PROBE_SPAN_MAX (1 * MINUTE)
#define PROBE_PATIENCE (10 * SECOND)
#define LOOKS 3
#define LOOK_INTERVAL (300 * MILLISECOND)
/* Without steps, this many lines from a loop show that the start-up is over. A banner does not. */
#define ROUNDS_UNDER_WAY 2
#define COMPLAINING_TICKS_MIN 3
#define SAVE_BYTES_MIN (4 * KIB)
/* Repeating a warning takes some reading and writing too, the more so through `tee`. */
#define NOISY_IO_BYTES_MIN (1 * MIB)

enum suspicion {
	SUSPICION_NONE,
	SUSPICION_PROBING,
	SUSPICION_LOOKING,
	SUSPICION_REPORTED,
};

struct watch {
	int64_t attempt;
	struct hang_clock clock;
	enum suspicion suspicion;
	usec_t last_tick;
	usec_t progress_at; /* by the wall clock */
	usec_t checkpoint_seen;
	struct relay_step step;
	struct relay_flow flow;
	uint64_t output_before_probe;
	unsigned complaining_ticks; /* since the last progress */
	bool io_moved;
};

struct watchdog {
	struct watch watch;
	struct activity_probe probe;
	bool awaits_looks;
	struct straggler_search stragglers;
};

static struct watchdog *watchdog_of(struct job *job)
{
	if (!job->watchdog) {
		job->watchdog = NEW(struct watchdog);
		job->watchdog->probe.result = -1;
	}
	return job->watchdog;
}

static void drop_suspicion(struct watchdog *watchdog)
{
	if (watchdog->watch.suspicion == SUSPICION_PROBING)
		activity_probe_finish(&watchdog->probe);
	watchdog->watch.suspicion = SUSPICION_NONE;
}

static void note_progress(struct watchdog *watchdog, usec_t ago)
{
	hang_clock_note_progress(&watchdog->watch.clock, ago);
	watchdog->watch.progress_at = time_wall() - ago;
	watchdog->watch.complaining_ticks = 0;
	drop_suspicion(watchdog);
}

static void note_work(struct watchdog *watchdog)
{
	watchdog->watch.clock.idle = 0;
	drop_suspicion(watchdog);
}

static void read_output(struct job *job, struct watchdog *watchdog)
{
	struct watch *watch = &watchdog->watch;
	struct relay_step step = relay_step(job->attempt.relay);
	struct relay_flow flow = relay_flow(job->attempt.relay);
	bool stepped = step.found && (!watch->step.found || step.step != watch->step.step);
	bool only_steps_count = step.found && watch->clock.under_way;

	watch->complaining_ticks += flow.repeated_complaints != watch->flow.repeated_complaints;
	if (stepped || (!only_steps_count && flow.news != watch->flow.news))
		note_progress(watchdog, 0);

	/* The first step that is named may be only where the job starts from. */
	bool from_scratch = watch->attempt == 1 && !current_attempt(job)->resumed_from;
	watch->clock.under_way |= flow.rounds >= ROUNDS_UNDER_WAY ||
	                          (stepped && (watch->step.found || (from_scratch && step.step > 0)));
	watch->step = step;
	watch->flow = flow;
}

static bool is_kept_from_running(const struct job *job)
{
	struct proc_status status;

	return job->attempt.debugged || job->watchdog->watch.flow.blocked ||
	       (proc_read_status(job->attempt.main_pid, &status) == 0 &&
	        (status.state == 'T' || status.state == 't'));
}

static bool is_left_to_debugger(struct job *job)
{
	struct pids pids = tracer_survivors(job->tracer, false);
	struct proc_status status;
	bool left = false;

	FOREACH(pid, &pids)
		if (job->trace_refusal >= 0 && proc_read_status(*pid, &status) == 0 &&
		    status.tracer != getpid())
			left |= status.tracer != 0 ||
			        (*pid == job->attempt.main_pid && job->options->no_trace.count == 0);
	free(pids.items);
	return left;
}

/* If so, no step means that none was made, however busy the job looks. */
static bool steps_are_prompt(const struct watch *watch, const struct looks *looks)
{
	if (!watch->step.found || !watch->clock.under_way)
		return false;
	if (looks->count > 0)
		FOREACH(incident, &looks->items[0])
			if (incident->process.python && incident->process.unbuffered)
				return true;
	return watch->step.prompt;
}

static bool everything_waits(const struct looks *looks)
{
	FOREACH(look, looks)
		FOREACH(incident, look)
			FOREACH(thread, &incident->threads)
				if (thread->tid == incident->process.pid &&
				    (!thread->wait || thread->wait->kind == WAIT_NONE))
					return false;
	return true;
}

static bool works_unheard(const struct watch *watch, const struct looks *looks)
{
	if (steps_are_prompt(watch, looks))
		return false;
	/* A loop that warns, sleeps and tries again moves too, if only by counting its tries. */
	bool retrying = watch->complaining_ticks >= COMPLAINING_TICKS_MIN && everything_waits(looks);
	return watch->io_moved || (!retrying && suspect_sees_movement(looks));
}

static void report(struct job *job, struct watch *watch, const struct looks *looks)
{
	struct hang_facts *facts = NEW(struct hang_facts);

	facts->seconds_without_progress = known(watch->clock.gap / SECOND);
	watch->suspicion = SUSPICION_REPORTED;
	struct casualty *hang = looks_record(job, looks, facts);
	if (hang && hang_ends_attempt(job->options))
		job->attempt.hang_failure = hang;
	else if (hang)
		hang->to_print = true;
}

static bool is_watched(const struct job *job)
{
	return job->attempt.phase == PHASE_RUNNING && !job->attempt.main_ended && !job->attempt.hang_failure;
}

static void on_looks(struct job *job, const struct looks *looks, void *context)
{
	struct watchdog *watchdog = context;
	struct watch *watch = &watchdog->watch;

	watchdog->awaits_looks = false;
	if (!is_watched(job) || watch->attempt != current_attempt(job)->number)
		return;
	read_output(job, watchdog);
	if (watch->suspicion != SUSPICION_LOOKING)
		return;

	bool excused = job->attempt.debugged || watch->flow.blocked || watchdog->stragglers.looking;
	if (excused || works_unheard(watch, looks))
		note_work(watchdog);
	else
		report(job, watch, looks);
}

static void weigh_activity(struct job *job, struct watchdog *watchdog)
{
	struct watch *watch = &watchdog->watch;
	struct activity activity = activity_probe_finish(&watchdog->probe);
	uint64_t output = watch->flow.bytes - watch->output_before_probe;
	usec_t saved_at = activity.newest_checkpoint;
	bool saved = saved_at > watch->progress_at && saved_at != watch->checkpoint_seen;

	watch->checkpoint_seen = saved_at;
	watch->io_moved = activity.moved_bytes > (output > 0 ? 4 * output + NOISY_IO_BYTES_MIN : 0);
	if (activity.saved_bytes >= SAVE_BYTES_MIN) {
		note_progress(watchdog, 0);
	} else if (saved) {
		note_progress(watchdog, MAX(time_wall() - saved_at, 0));
	} else if (is_left_to_debugger(job) || (watch->io_moved && !watch->step.found)) {
		note_work(watchdog);
	} else {
		watch->suspicion = SUSPICION_LOOKING;
		watchdog->awaits_looks = true;
		/* The last steps in a file may not have been read yet. */
		relay_flush(job->attempt.relay);
		looks_request(job, (struct look_request){ .count = LOOKS,
		                                          .interval = LOOK_INTERVAL,
		                                          .done = on_looks,
		                                          .context = watchdog });
	}
}

static void pursue_suspicion(struct job *job, struct watchdog *watchdog, usec_t limit)
{
	struct watch *watch = &watchdog->watch;
	usec_t span = MIN(limit / 2, PROBE_SPAN_MAX);
	usec_t overdue = watch->clock.idle - limit;

	if (watch->suspicion == SUSPICION_NONE && overdue >= -span && !watchdog->awaits_looks) {
		watch->suspicion = SUSPICION_PROBING;
		watch->output_before_probe = watch->flow.bytes;
		watch->clock.idle = limit - span;
		activity_probe_start(job, span, &watchdog->probe);
	} else if (watch->suspicion == SUSPICION_PROBING &&
	           overdue >= (watchdog->probe.worker > 0 ? PROBE_PATIENCE : 0)) {
		weigh_activity(job, watchdog);
	}
}

static void tick(struct job *job, struct watchdog *watchdog)
{
	struct watch *watch = &watchdog->watch;
	usec_t now = time_monotonic();
	usec_t elapsed = MIN(now - watch->last_tick, TICK_COUNTED_MAX);

	watch->last_tick = now;
	job_due(job, now + TICK);
	bool running = !is_kept_from_running(job);
	if (running)
		hang_clock_run(&watch->clock, elapsed);
	read_output(job, watchdog);

	usec_t limit = hang_clock_limit(&watch->clock, job->options);
	if (running && limit != 0)
		pursue_suspicion(job, watchdog, limit);
	/* A probe of a job that was stopped meanwhile would find it idle. */
	else if (watch->suspicion == SUSPICION_PROBING)
		drop_suspicion(watchdog);
}

void watchdog_advance(struct job *job)
{
	struct watchdog *watchdog = watchdog_of(job);
	int64_t attempt = current_attempt(job)->number;

	stragglers_advance(job, &watchdog->stragglers);
	if (!is_watched(job) || (job->options->hang_timeout == 0 && job->options->start_timeout == 0)) {
		drop_suspicion(watchdog);
		return;
	}
	/* The rhythm that earlier attempts showed still holds. */
	if (watchdog->watch.attempt != attempt)
		watchdog->watch = (struct watch){ .attempt = attempt,
			                          .clock.longest_gap = watchdog->watch.clock.longest_gap,
			                          .last_tick = time_monotonic(),
			                          .progress_at = time_wall() };
	if (job_due(job, watchdog->watch.last_tick + TICK))
		tick(job, watchdog);
}

void watchdog_note_capture(struct job *job, struct casualty *casualty)
{
	struct watchdog *watchdog = watchdog_of(job);

	if (watchdog->watch.suspicion != SUSPICION_REPORTED)
		stragglers_note_capture(job, &watchdog->stragglers, casualty);
}

void watchdog_child_ended(struct job *job, pid_t pid)
{
	if (job->watchdog && job->watchdog->probe.worker == pid)
		job->watchdog->probe.worker = 0;
}
