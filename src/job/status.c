/* Keeps the world told of a running job: the service manager of its step, and the shell of its stops. */
#include <inttypes.h>

#include <spotter/proc.h>

#include "job.h"

#define TICK (1 * SECOND)
/* Without ptrace, an exec is no event. */
#define EXEC_POLL (20 * MILLISECOND)
/* The job's last output, such as a pager's restoring of the screen, should come before the prompt. */
#define SUSPEND_FLUSH_WAIT (200 * MILLISECOND)

void status_announce(struct job *job)
{
	struct order order = { .kind = ORDER_NOTICE };
	int length = snprintf(order.text, sizeof(order.text), "STATUS=attempt %" PRId64,
	                      current_attempt(job)->number);

	if (job->attempt.step.found)
		snprintf(order.text + length, sizeof(order.text) - (size_t)length, ", step %" PRId64,
		         job->attempt.step.step);
	if (job->stand_in.managed)
		stand_in_order(&job->stand_in, order);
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
	status_announce(job);
}

/* SIGSTOP cannot be caught, so only its effect on the stand-in shows that it was sent. */
static void copy_stop_to_job(struct job *job)
{
	struct proc_status status;

	if (!job->options->attach && *job->stand_in.suspension == 0 && job->stand_in.socket >= 0 &&
	    proc_read_status(job->stand_in.pid, &status) == 0 && status.state == 'T')
		kill(job->attempt.main_pid, SIGSTOP);
}

void status_advance(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;

	announce_readiness(job);
	if (attempt->suspension != 0 &&
	    (relay_is_flushed(attempt->relay) || job_due(job, attempt->suspended_at + SUSPEND_FLUSH_WAIT))) {
		stand_in_suspend(&job->stand_in, attempt->suspension);
		attempt->suspension = 0;
	}
	if (attempt->main_ended || !job_due(job, job->next_tick))
		return;
	job->next_tick = time_monotonic() + TICK;
	job_due(job, job->next_tick);
	note_step(job);
	copy_stop_to_job(job);
}
