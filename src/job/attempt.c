/* The life of an attempt, phase by phase, and the end of the run. */
#include <inttypes.h>
#include <sys/wait.h>

#include <spotter/policy/resume.h>
#include <spotter/proc.h>

#include "job.h"

/* Letting go takes no time, unless a process is in the middle of a long write or cannot be stopped. */
#define LET_GO_WAIT (100 * MILLISECOND)
#define LINGER_MIN (1 * MINUTE)
#define SLEEP_AFTER_END_MAX (1 * SECOND)
#define HELPERS_WAIT (500 * MILLISECOND)
/* A command that fails at once must not spin. */
#define RESTART_INTERVAL_MIN (100 * MILLISECOND)

struct attempt *current_attempt(const struct job *job)
{
	return &job->run.attempts.items[job->run.attempts.count - 1];
}

static void enter(struct job *job, enum phase phase)
{
	job->attempt.phase = phase;
	job->attempt.phase_started = time_monotonic();
	job->attempt.cancels_before_phase = job->cancel.count;
}

static void say_untraced(struct job *job)
{
	struct proc_status status = { 0 };
	struct proc_status tracer = { 0 };

	if (proc_read_status(getpid(), &status) == 0 && status.tracer > 0)
		proc_read_status(status.tracer, &tracer);
	if (text_after_prefix(tracer.name, HELPER_NAME_PREFIX))
		job_say(job, "already inside another spotter, which has the stacks of any crash; this one "
		             "records none");
	else if (status.tracer > 0)
		job_say(job, "%s is already tracing the job, so a crash will be recorded without stacks",
		        tracer.name);
	else
		job_say(job, "ptrace is refused here (%s), so a crash will be recorded without stacks",
		        strerror(-job->trace_refusal));
}

/* Absolute, because wrapper scripts and Hydra change folder before they read it. */
static char *path_for_job(const struct job *job, const struct checkpoint *checkpoint)
{
	const char *directory = job->options->directory;

	if (!checkpoint || checkpoint->path[0] == '/')
		return checkpoint ? text_copy(checkpoint->path) : NULL;
	if (directory && directory[0] == '/')
		return text_format("%s/%s", directory, checkpoint->path);

	AUTO(free_string) char *here = getcwd(NULL, 0);
	if (!here)
		return text_copy(checkpoint->path);
	return text_format("%s/%s%s%s", here, directory ? directory : "", directory ? "/" : "",
	                   checkpoint->path);
}

static pid_t spawn(struct job *job)
{
	AUTO(strings_clear) struct strings arguments = { 0 };
	AUTO(strings_clear) struct strings environment = { 0 };

	AUTO(free_string) char *checkpoint = path_for_job(job, current_attempt(job)->resumed_from);
	resume_command(&job->options->command, &job->options->resume, checkpoint, &arguments);
	strings_take(&arguments, NULL);
	strings_add_all(&environment, &job->options->environment);
	strings_addf(&environment, "SPOTTER_RUN=%s", job->run.id);
	strings_addf(&environment, "SPOTTER_ATTEMPT=%" PRId64, current_attempt(job)->number);
	/* A bare name takes away a value that spotter inherited. */
	strings_addf(&environment, "SPOTTER_CHECKPOINT%s%s", checkpoint ? "=" : "",
	             checkpoint ? checkpoint : "");

	const struct spawn_request request = {
		.arguments = arguments.items,
		.environment = &environment,
		.directory = job->options->directory,
		.output = { relay_job_fd(job->attempt.relay, STDOUT_FILENO),
		            relay_job_fd(job->attempt.relay, STDERR_FILENO) },
		.trace_files = job->options->trace_files,
		.mask = job->inherited.mask,
		.ignore_sigchld = sigismember(&job->inherited.ignored, SIGCHLD),
	};
	return tracer_spawn(job->tracer, &request, &job->trace_refusal);
}

void attempt_start(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;
	int64_t number = (int64_t)job->run.attempts.count + 1;

	casualties_clear(job);
	relay_free(&attempt->relay);
	output_snapshot_clear(&attempt->last_output);
	*attempt = (struct attempt_state){ .started = time_monotonic() };
	job->plan.number = number;
	job->plan.started = time_wall();
	*PUSH(&job->run.attempts) = job->plan;
	job->plan = (struct attempt){ 0 };
	job->recorder.run_unsaved = true;
	job->next_tick = attempt->started + SECOND;
	job->arrivals.count = 0;

	attempt->relay = relay_start(job->loop, !job->options->no_relay, job->options->step_pattern);
	sampling_attempt_started(job);
	/* What is already there is copied before the job can overwrite it. */
	keeping_advance(job);
	attempt->main_pid = job->options->attach ? job->options->attach : spawn(job);
	relay_close_job_fds(attempt->relay);
	if (number > job->options->restarts)
		job_release_descriptors(job);

	if (attempt->main_pid < 0) {
		job_say(job, "cannot start the job: %s", strerror(-attempt->main_pid));
		attempt->main_ended = true;
		attempt->wait_status = W_EXITCODE(EXIT_CANNOT_START, 0);
		return;
	}
	if (number == 1 && !job->options->attach)
		recorder_save_first_draft(job);
	tracer_start_spawned(job->tracer);
	if (number == 1 && job->trace_refusal < 0)
		say_untraced(job);
	else if (number == 1 && !proc_is_usable())
		job_say(job, "/proc is missing or belongs to another PID namespace, so a crash will be "
		             "recorded without stacks");
	status_announce(job);
}

/*
 * Freeing a large process takes longer than its report. Once all that is left of the job is a crashed process
 * that has been let go, its ending is certain, and the two run side by side.
 */
static void anticipate_end(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;
	const struct casualty *crash = attempt->main_ended ? NULL : casualty_of_main(job);

	if (!crash || crash->death.kind != INCIDENT_CRASH || !WIFSIGNALED(crash->death.wait_status) ||
	    crash->held || captures_pending(job) || attempt->debugged || !tracer_is_idle(job->tracer))
		return;
	struct pids survivors = tracer_survivors(job->tracer, true);
	if (survivors.count == 1 && survivors.items[0] == attempt->main_pid) {
		attempt->main_ended = attempt->main_lingers = true;
		attempt->main_ended_at = time_monotonic();
		attempt->wait_status = crash->death.wait_status;
	}
	free(survivors.items);
}

/* It holds its devices and files until then. One that is stuck in a driver is given up as a hang would be. */
static bool main_is_gone(struct job *job)
{
	usec_t patience = job->options->hang_timeout;

	if (!job->attempt.main_lingers || job->stand_in.socket < 0)
		return true;
	if (patience == 0 || !job_due(job, job->attempt.main_ended_at + MAX(patience, LINGER_MIN)))
		return false;
	job_say(job, "process %d has not ended since its crash; it may be waiting for a disk or a driver",
	        job->attempt.main_pid);
	job->attempt.main_lingers = false;
	return true;
}

static bool clear_leftovers(struct job *job)
{
	enum leftovers choice = job->options->leftovers;
	bool restarting =
		outcome_allows_restart(job) && current_attempt(job)->number <= job->options->restarts;

	if (job->options->attach)
		return true;
	/* Whatever was chosen, no attempt starts beside the last, and the main process is no leftover. */
	if (choice == LEFTOVERS_KEEP && !restarting && job->attempt.main_ended &&
	    job->attempt.terminated_at == 0)
		return true;
	if (choice == LEFTOVERS_AUTO && job->attempt.outcome == OUTCOME_SUCCEEDED)
		return true;
	if (!job->attempt.main_lingers &&
	    !leftovers_advance(job, choice == LEFTOVERS_KILL && job->stand_in.socket >= 0, restarting))
		return false;
	tracer_end_latecomers(job->tracer);
	return true;
}

/* A stalled reader holds spotter as it would have held the job, and a signal ends that as it would have. */
static bool everything_is_out(const struct job *job)
{
	bool abandoned = job->stand_in.socket < 0 ||
	                 (job->cancel.count > job->attempt.cancels_before_phase) ||
	                 (job->attempt.outcome == OUTCOME_CANCELLED && job->attempt.output_stalled);
	return recorder_is_saved(job) &&
	       (abandoned || (relay_is_flushed(job->attempt.relay) && recorder_is_printed(job)));
}

static void restart_or_leave(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;

	if (attempt->restart != RESTART_NONE && !outcome_allows_restart(job))
		outcome_end_run(job, job->stand_in.socket < 0 ? OUTCOME_INTERRUPTED : OUTCOME_CANCELLED);
	restart_advance(job);
	if (!everything_is_out(job))
		return;

	if (attempt->restart == RESTART_PLANNED &&
	    job_due(job, MAX(attempt->restart_at, attempt->started + RESTART_INTERVAL_MIN))) {
		attempt_start(job);
	} else if (attempt->restart == RESTART_NONE && vitals_settle(job) && notify_settle(job)) {
		attempt->pumps_may_stay = !tracer_is_idle(job->tracer) || job->trace_refusal < 0 ||
		                          !relay_is_flushed(attempt->relay);
		tracer_let_go(job->tracer);
		relay_dismiss(attempt->relay);
		control_stop(job);
		enter(job, PHASE_LEAVING);
	}
}

static void leave(struct job *job)
{
	bool idle = tracer_is_idle(job->tracer);

	/* A container's PID 1 may never reap an orphan, so helpers with nothing left to do are waited for. */
	bool helpers_left =
		!sampling_stop(job) || (!job->attempt.pumps_may_stay && relay_has_pumps(job->attempt.relay));
	if (helpers_left && !job_due(job, job->attempt.phase_started + HELPERS_WAIT))
		return;
	if (!job->attempt.stand_in_dismissed &&
	    (idle || job_due(job, job->attempt.phase_started + LET_GO_WAIT))) {
		job->attempt.stand_in_dismissed = true;
		job_release_descriptors(job);
		replace_fd_with_null(STDERR_FILENO);
		stand_in_continue(&job->stand_in);
		stand_in_order(
			&job->stand_in,
			(struct order){ .kind = ORDER_EXIT,
		                        .wait_status = job->options->attach ? 0 : job->attempt.wait_status,
		                        .supervisor_lingers = !idle });
	}
	if (idle)
		_exit(EXIT_SUCCESS);
}

static void advance_phase(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;

	switch (attempt->phase) {
	case PHASE_RUNNING:
		anticipate_end(job);
		if (outcome_decide(job))
			enter(job, PHASE_CLEARING);
		break;
	case PHASE_CLEARING:
		if (clear_leftovers(job)) {
			terminal_take_back(job);
			relay_flush(attempt->relay);
			enter(job, PHASE_FLUSHING);
		}
		break;
	case PHASE_FLUSHING:
		if (inventory_settle(job) && !captures_pending(job) &&
		    (relay_is_flushed(attempt->relay) || job_due(job, attempt->phase_started + FLUSH_WAIT))) {
			outcome_conclude(job);
			enter(job, PHASE_RECORDING);
		}
		break;
	case PHASE_RECORDING:
		if (main_is_gone(job) && keeping_settle(job))
			restart_or_leave(job);
		break;
	case PHASE_LEAVING:
		leave(job);
		break;
	}
}

void attempt_advance(struct job *job)
{
	enum phase before;

	signals_advance(job);
	do {
		before = job->attempt.phase;
		status_advance(job);
		looks_advance(job);
		watchdog_advance(job);
		control_advance(job);
		captures_advance(job);
		inquest_release_views(job);
		sampling_advance(job);
		vitals_advance(job);
		unit_advance(job);
		inventory_advance(job);
		keeping_advance(job);
		/* Before the phase, since a restart clears what it has to tell. */
		notify_advance(job);
		advance_phase(job);
		if (job->attempt.blame_is_stale && !job->attempt.concluded)
			casualties_blame(job, NULL);
		debugger_advance(job);
		/* What an attempt that is just ending has to store goes in one save, a moment later. */
		if (job->attempt.phase == before && job->attempt.phase != PHASE_LEAVING)
			recorder_advance(job);
	} while (job->attempt.phase != before);
	/* A worker that could not start sends no SIGCHLD, and a job that has ended brings no other event. */
	if (job->attempt.phase != PHASE_RUNNING)
		job_due(job, time_monotonic() + SLEEP_AFTER_END_MAX);
}
