/* How an attempt ended: whether it was cancelled, what is to blame, and whether another follows. */
#include <sys/wait.h>

#include "job.h"

/* A sender that goes through every process may reach the job before it reaches spotter. */
#define CANCEL_ON_ITS_WAY (100 * MILLISECOND)
/* A job that outlives a Ctrl-C by this long, as after a debugger prompt, did not end because of it. */
#define CANCEL_LAPSES (1 * MINUTE)
/* Ranks that crash alike do so together, and a launcher may yet end by itself. */
#define STRICT_DELAY (500 * MILLISECOND)

static bool is_cancelled(const struct job *job)
{
	const struct cancel *cancel = &job->cancel;

	return cancel->time != 0 &&
	       (cancel->signal.number == SIGTERM ||
	        time_monotonic() - cancel->time < MAX(CANCEL_LAPSES, job->options->grace));
}

static struct casualty *strict_failure(const struct job *job)
{
	if (!job->options->strict)
		return NULL;
	FOREACH(casualty, &job->attempt.casualties) {
		const struct death *death = &(*casualty)->death;
		bool rank_died = death->ranked && death->wait_status != 0 && !death->ended_on_purpose;
		if ((death->kind == INCIDENT_CRASH || rank_died) && !death->daemon &&
		    !(*casualty)->wants_capture)
			return *casualty;
	}
	return NULL;
}

static bool ended_by_broken_pipe(const struct job *job)
{
	int status = job->attempt.wait_status;
	return WIFSIGNALED(status) ? WTERMSIG(status) == SIGPIPE : WEXITSTATUS(status) == 128 + SIGPIPE;
}

/* Returns whether the attempt is over, and then its outcome is set. */
bool outcome_decide(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;
	struct casualty *crash = strict_failure(job);

	if (job->stand_in.socket < 0) {
		attempt->outcome = OUTCOME_INTERRUPTED;
		return true;
	}
	if (job->options->attach && job->cancel.time != 0 && !attempt->debugged) {
		attempt->outcome = OUTCOME_CANCELLED;
		return true;
	}
	if (attempt->debugged)
		return false;
	if (attempt->hang_failure && !attempt->main_ended) {
		attempt->outcome = is_cancelled(job) ? OUTCOME_CANCELLED : OUTCOME_FAILED;
		return true;
	}
	attempt->hang_failure = NULL;
	if (attempt->main_ended ? captures_pending(job)
	                        : !crash || !job_due(job, crash->death.died + STRICT_DELAY))
		return false;
	if (!is_cancelled(job) && attempt->main_told_to_end != 0 &&
	    !job_due(job, attempt->main_told_to_end + CANCEL_ON_ITS_WAY))
		return false;

	attempt->strict_failure = crash;
	attempt->broken_pipe = relay_reader_left(attempt->relay) && attempt->wait_status != 0;
	if (is_cancelled(job) || (attempt->broken_pipe && ended_by_broken_pipe(job) && !crash))
		attempt->outcome = OUTCOME_CANCELLED;
	else
		attempt->outcome = attempt->wait_status != 0 || crash ? OUTCOME_FAILED : OUTCOME_SUCCEEDED;
	return true;
}

/* Nobody chose this cancel at a keyboard, so somebody will ask later what happened. */
static struct casualty *unwanted_cancel(struct job *job)
{
	struct casualty *main_process = casualty_of_main(job);

	if (!main_process || !is_cancelled(job) ||
	    (!job->cancel.terminal_lost && !sender_is_scheduler(job->cancel.signal.sender_name)))
		return NULL;
	if (main_process->death.kind != INCIDENT_CRASH) {
		main_process->death.kind = main_process->incident.kind = INCIDENT_KILLED;
		main_process->death.signal = job->cancel.signal.number;
		main_process->death.ended_on_purpose = main_process->death.only_raised = false;
		signal_info_free(&main_process->incident.signal);
		main_process->incident.signal = signal_info_new(&job->cancel.signal);
	}
	return main_process;
}

static struct casualty *find_failure(struct job *job)
{
	struct spawn_failure spawn = tracer_spawn_failure(job->tracer);

	if (spawn.error < 0 || job->attempt.main_pid < 0)
		return NULL;
	if (job->attempt.outcome == OUTCOME_CANCELLED)
		return unwanted_cancel(job);
	if (job->attempt.outcome != OUTCOME_FAILED)
		return NULL;
	if (job->attempt.hang_failure)
		return job->attempt.hang_failure;
	return job->attempt.strict_failure ? job->attempt.strict_failure : casualty_of_main(job);
}

static void explain_spawn_failure(struct job *job)
{
	struct spawn_failure spawn = tracer_spawn_failure(job->tracer);
	const char *program = job->options->command.items[0];
	int status = spawn.error == -ENOENT || spawn.error == -ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;

	if (spawn.error == 0 || job->attempt.main_pid < 0)
		return;
	if (spawn.in_directory)
		job_say(job, "cannot enter %s: %s", job->options->directory, strerror(-spawn.error));
	else if (spawn.error == -ENOENT && !strchr(program, '/'))
		job_say(job, "%s: command not found", program);
	else if (spawn.error == -ENOENT && access(program, F_OK) == 0)
		job_say(job, "cannot run %s: the interpreter that it names does not exist", program);
	else
		job_say(job, "cannot run %s: %s", program, strerror(-spawn.error));
	job->attempt.wait_status = W_EXITCODE(spawn.in_directory ? EXIT_CANNOT_START : status, 0);
}

static void note_ending(int wait_status, struct maybe *exit_status, char **signal)
{
	*exit_status = WIFSIGNALED(wait_status) ? (struct maybe){ 0 } : known(WEXITSTATUS(wait_status));
	text_replace(signal, WIFSIGNALED(wait_status) ? signal_name(WTERMSIG(wait_status)) : NULL);
}

void outcome_end_run(struct job *job, enum outcome outcome)
{
	job->attempt.restart = RESTART_NONE;
	job->run.ended = time_wall();
	job->run.outcome = outcome;
	note_ending(job->attempt.wait_status, &job->run.exit_status, &job->run.signal);
	job->recorder.run_unsaved = true;
}

bool outcome_allows_restart(const struct job *job)
{
	return job->attempt.outcome == OUTCOME_FAILED && !job->attempt.broken_pipe &&
	       job->stand_in.socket >= 0 && !is_cancelled(job);
}

void outcome_conclude(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;
	struct attempt *record = current_attempt(job);

	attempt->concluded = true;
	attempt->output_stalled = !relay_is_flushed(attempt->relay);
	explain_spawn_failure(job);
	casualties_blame(job, find_failure(job));
	if (attempt->casualties.count > 0)
		output_snapshot_take(job, &attempt->last_output);
	if (attempt->strict_failure && attempt->outcome == OUTCOME_FAILED)
		attempt->wait_status = attempt->strict_failure->death.signal != 0
		                               ? W_EXITCODE(0, attempt->strict_failure->death.signal)
		                               : attempt->strict_failure->death.wait_status;
	if (attempt->hang_failure && attempt->outcome == OUTCOME_FAILED)
		attempt->wait_status = W_EXITCODE(EXIT_HUNG, 0);
	if (attempt->outcome != OUTCOME_INTERRUPTED)
		recorder_choose_reports(job);

	struct relay_step step = relay_step(attempt->relay);
	record->ended = time_wall();
	record->outcome = attempt->outcome;
	record->last_step = step.found ? known(step.step) : (struct maybe){ 0 };
	record->step_exact = step.found && step.latest && step.never_buffered;
	record->incident = attempt->root ? text_copy(attempt->root->id) : NULL;
	note_ending(attempt->wait_status, &record->exit_status, &record->signal);
	job->recorder.run_unsaved = true;

	/* A command that could not even start has no root, and would not start next time. */
	if (attempt->root && outcome_allows_restart(job) &&
	    (job->options->restarts > 0 || job->run.checkpoints_watched))
		attempt->restart = RESTART_OPEN;
	else if (attempt->root && job->stand_in.socket < 0 && record->number <= job->options->restarts)
		outcome_end_run(job, OUTCOME_INTERRUPTED);
	else
		outcome_end_run(job, attempt->outcome);
}
