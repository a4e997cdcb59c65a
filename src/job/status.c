/* Keeps the world told of a running job: the service manager of its step, and the shell of its stops. */
#include <inttypes.h>

#include <spotter/proc.h>

#include "unit.h"

#define TICK (1 * SECOND)
/* Without ptrace, an exec is no event. */
#define EXEC_POLL (20 * MILLISECOND)
/* The job's last output, such as a pager's restoring of the screen, should come before the prompt. */
#define SUSPEND_FLUSH_WAIT (200 * MILLISECOND)

static void describe_progress(struct buffer *line, const struct job *job)
{
	const struct attempt *attempt = current_attempt(job);
	const struct checkpoint *checkpoint = unit_last_checkpoint(job);

	buffer_addf(line, "attempt %" PRId64, attempt->number);
	if (job->options->restarts > 0)
		buffer_addf(line, " of %" PRId64, job->options->restarts + 1);
	if (attempt->last_step.known || job->attempt.step.found)
		buffer_addf(line, ", step %" PRId64,
		            attempt->last_step.known ? attempt->last_step.value : job->attempt.step.step);
	if (job->attempt.restart == RESTART_PLANNED)
		checkpoint = job->plan.resumed_from;
	else if (job->attempt.concluded)
		checkpoint = attempt->left; /* the job may have saved since the last look */
	if (!checkpoint)
		return;
	buffer_addf(line, ", last checkpoint %s", path_base_name(checkpoint->path));
	if (checkpoint->step.known)
		buffer_addf(line, " (step %" PRId64 ")", checkpoint->step.value);
}

static void describe_state(struct buffer *line, const struct job *job)
{
	const struct attempt_state *attempt = &job->attempt;

	if (job->run.outcome == OUTCOME_SUCCEEDED) {
		buffer_add_text(line, "finished: ");
	} else if (job->run.outcome == OUTCOME_FAILED) {
		buffer_add_text(line, job->run.stop_reason ? "gave up: " : "failed: ");
	} else if (job->run.outcome != OUTCOME_RUNNING) {
		buffer_add_text(line, "stopped: ");
	} else if (job->cancel.time != 0 && job->cancel.signal.number == SIGTERM) {
		buffer_add_text(line, unit_sees_save(job) ? "stopping, once a checkpoint is saved: "
		                                          : "stopping: ");
	} else if (attempt->restart == RESTART_PLANNED) {
		usec_t left = MAX(attempt->restart_at - time_monotonic(), 0);
		AUTO(free_string) char *wait = duration_format((left / SECOND + 1) * SECOND);
		buffer_addf(line, "restarting in %s: ", wait);
	} else if (attempt->phase != PHASE_RUNNING) {
		buffer_add_text(line, "clearing up: ");
	} else if (attempt->debugged) {
		buffer_add_text(line, "held for a debugger: ");
	} else if (attempt->suspension != 0) {
		buffer_add_text(line, "paused: ");
	}
}

void status_announce(struct job *job)
{
	AUTO(buffer_clear) struct buffer line = { 0 };

	if (!job->stand_in.managed)
		return;
	describe_state(&line, job);
	describe_progress(&line, job);
	if (current_attempt(job)->incident)
		buffer_addf(&line, ", incident %s", current_attempt(job)->incident);
	if (job->run.stop_reason)
		buffer_addf(&line, "; %s", job->run.stop_reason);
	unit_set_status(job, line.data);
}

/* Only once the command runs, so that `systemctl start` fails for one that cannot. */
static void announce_readiness(struct job *job)
{
	if (!job->stand_in.managed || job->said_ready)
		return;
	job->said_ready = tracer_spawn_succeeded(job->tracer);
	if (job->said_ready)
		stand_in_order(&job->stand_in, (struct order){ .kind = ORDER_NOTICE, .text = "READY=1" });
	else
		job_due(job, time_monotonic() + EXEC_POLL);
}

static void note_step(struct job *job)
{
	struct relay_step step = relay_step(job->attempt.relay);

	if (!step.found || (job->attempt.step.found && step.step == job->attempt.step.step))
		return;
	job->attempt.step = step;
	casualties_note_step(job);
}

/* SIGSTOP cannot be caught, so only its effect on the stand-in shows that it was sent. */
static void copy_stop_to_job(struct job *job)
{
	struct proc_status status;

	if (job->options->attach || *job->stand_in.suspension != 0 || job->stand_in.socket < 0 ||
	    proc_read_status(job->stand_in.pid, &status) < 0 || status.state != 'T')
		return;
	if (!job->attempt.main_ended)
		kill(job->attempt.main_pid, SIGSTOP);
	if (job->stand_in.managed)
		kill(job->stand_in.pid, SIGCONT);
}

void status_advance(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;

	announce_readiness(job);
	/* A unit has no shell to tell, and its stand-in must stay awake to answer the watchdog. */
	if (attempt->suspension != 0 && !job->stand_in.managed &&
	    (relay_is_flushed(attempt->relay) || job_due(job, attempt->suspended_at + SUSPEND_FLUSH_WAIT))) {
		stand_in_suspend(&job->stand_in, attempt->suspension);
		attempt->suspension = 0;
	}
	if ((attempt->main_ended && !job->stand_in.managed) || !job_due(job, job->next_tick))
		return;
	job->next_tick = time_monotonic() + TICK;
	job_due(job, job->next_tick);
	if (!attempt->main_ended)
		note_step(job);
	copy_stop_to_job(job);
}
