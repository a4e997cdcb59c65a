/* Plans each attempt: whether there is one, and from which checkpoint. It says so in one line. */
#include <inttypes.h>

#include <spotter/cause.h>

#include "job.h"

#define SKIPPED_NAMED_MAX 3
#define SKIPPED_KEPT_MAX 32

static struct checkpoint *checkpoint_duplicate(const struct checkpoint *checkpoint)
{
	struct checkpoint *copy = checkpoint ? NEW(struct checkpoint) : NULL;

	if (copy)
		record_copy(&checkpoint_record, copy, checkpoint);
	return copy;
}

static void mark_unloadable(const struct job *job, struct checkpoint_survey *survey)
{
	FOREACH(checkpoint, &survey->found)
		FOREACH(rejected, &job->unloadable)
			if (checkpoint->usable && checkpoints_are_same(checkpoint, rejected)) {
				checkpoint->usable = false;
				text_replace(&checkpoint->reason, text_copy("it failed to load"));
			}
}

/* `except` may be NULL. */
static const struct checkpoint *newest_usable(const struct checkpoint_survey *survey,
                                              const struct checkpoint *except)
{
	FOREACH(checkpoint, &survey->found)
		if (checkpoint->usable && !checkpoints_are_same(checkpoint, except))
			return checkpoint;
	return NULL;
}

static void plan_from(struct attempt *plan, const struct checkpoint_survey *survey)
{
	const struct checkpoint *chosen = newest_usable(survey, NULL);

	plan->resumed_from = checkpoint_duplicate(chosen);
	FOREACH(checkpoint, &survey->found) {
		if (checkpoint == chosen || plan->skipped.count == SKIPPED_KEPT_MAX)
			break;
		record_copy(&checkpoint_record, PUSH(&plan->skipped), checkpoint);
	}
}

static void describe_skipped(struct buffer *line, const struct checkpoints *skipped)
{
	for (size_t i = 0; i < MIN(skipped->count, SKIPPED_NAMED_MAX); i++) {
		const struct checkpoint *checkpoint = &skipped->items[i];
		buffer_addf(line, "%s%s (%s%s", i == 0 ? "; skipped " : ", ", checkpoint->path,
		            checkpoint->state == CHECKPOINT_TORN ? "torn: " : "",
		            checkpoint->reason ? checkpoint->reason : "not usable");
		if (checkpoint->set_aside_as)
			buffer_addf(line, "; renamed %s", path_base_name(checkpoint->set_aside_as));
		buffer_add_text(line, ")");
	}
	if (skipped->count > SKIPPED_NAMED_MAX)
		buffer_addf(line, " and %s%zu more", skipped->count == SKIPPED_KEPT_MAX ? "at least " : "",
		            skipped->count - SKIPPED_NAMED_MAX);
}

/* The furthest that the run has come, since an attempt that failed to load made no step. */
static void describe_loss(struct buffer *line, const struct run *run, const struct checkpoint *from)
{
	const struct attempt *last = NULL;

	FOREACH(attempt, &run->attempts)
		if (attempt->last_step.known)
			last = attempt;
	if (!last || (from && !from->step.known)) {
		buffer_add_text(line,
		                from && run->attempts.count > 0 ? ", an unknown number of steps lost" : "");
		return;
	}
	int64_t lost = MAX(last->last_step.value - (from ? from->step.value : 0), 0);
	buffer_addf(line, ", %s%" PRId64 " step%s lost", last->step_exact ? "" : "at least ", lost,
	            lost == 1 ? "" : "s");
}

static void describe_plan(struct buffer *line, const struct job *job)
{
	const struct checkpoint *from = job->plan.resumed_from;

	if (!job->run.checkpoints_watched)
		return;
	buffer_addf(line, " from %s", from ? from->path : "scratch, with no usable checkpoint");
	if (from && from->step.known)
		buffer_addf(line, " (step %" PRId64 "%s)", from->step.value,
		            from->state == CHECKPOINT_COMPLETE ? "" : ", unverified");
	else if (from && from->state != CHECKPOINT_COMPLETE)
		buffer_add_text(line, " (unverified)");
	describe_loss(line, &job->run, from);
	describe_skipped(line, &job->plan.skipped);
}

/*
 * Starting from scratch would write over what may be all that is left of a long run. That is allowed only
 * over a first save that this very run tore, and over what has been set aside.
 */
static char *refuse_fresh_start(const struct job *job, const struct checkpoint_survey *survey)
{
	bool resumed_before = false;

	if (job->plan.resumed_from)
		return NULL;
	if (survey->problems.count > 0)
		return text_format("there may be checkpoints that could not be read: %s",
		                   survey->problems.items[0]);

	FOREACH(attempt, &job->run.attempts)
		resumed_before |= attempt->resumed_from != NULL;
	FOREACH(checkpoint, &survey->found) {
		bool ours =
			job->run.attempts.count > 0 && !resumed_before && !job->found_checkpoints_at_start;
		if (!ours && !checkpoint->temporary && !checkpoint->set_aside_as)
			return text_format("there are checkpoints, but none is usable: %s (%s). To start "
			                   "from scratch, move them away%s",
			                   checkpoint->path,
			                   checkpoint->reason ? checkpoint->reason : "not usable",
			                   job->run.launch ? "" : " or add --set-aside-torn");
	}
	return NULL;
}

static void take_survey(struct job *job, struct checkpoint_survey *survey)
{
	if (!job->run.checkpoints_watched)
		return;
	if (survey_take(job, survey) < 0)
		strings_add(&survey->problems, "looking at them failed, or took too long");
	mark_unloadable(job, survey);
}

bool restart_plan_first(struct job *job)
{
	AUTO(checkpoint_survey_clear) struct checkpoint_survey survey = { 0 };
	AUTO(buffer_clear) struct buffer line = { 0 };

	take_survey(job, &survey);
	plan_from(&job->plan, &survey);
	AUTO(free_string) char *refusal = text_copy(survey.disagreement) ?: refuse_fresh_start(job, &survey);
	if (refusal) {
		say("not starting %s: %s", job->run.name, refusal);
		return false;
	}
	FOREACH(checkpoint, &survey.found)
		job->found_checkpoints_at_start |= !checkpoint->temporary && !checkpoint->set_aside_as;

	if (job->run.launch && survey.chosen_by.known) {
		job->run.launch->checkpoint_chosen_by = survey.chosen_by;
		return true;
	}

	/* A plain resume is part of a good run, which prints nothing. */
	describe_plan(&line, job);
	if (job->plan.skipped.count > 0)
		say("starting %s%s", job->run.name, line.data);
	FOREACH(problem, &survey.problems)
		say("%s", *problem);
	return true;
}

void attempt_note_incident(struct attempt *attempt, const struct incident *incident)
{
	const struct finding *leading = cause_leading(incident);

	text_replace(&attempt->fingerprint, text_copy(incident->fingerprint));
	text_replace(&attempt->cause, leading ? text_copy(leading->id) : NULL);
	/* The launcher may have printed more since. */
	attempt->step_exact =
		incident->progress.exact && incident->progress.step.value == attempt->last_step.value;
}

static void stop_restarting(struct job *job, char *reason)
{
	if (job->options->restarts > 0) {
		job_say(job, "not restarting %s: %s", job->run.name, reason);
		job->run.stop_reason = text_copy(reason);
	}
	free(reason);
	outcome_end_run(job, OUTCOME_FAILED);
}

static void announce_restart(struct job *job, usec_t delay)
{
	AUTO(buffer_clear) struct buffer line = { 0 };
	AUTO(free_string) char *wait = duration_format(delay);

	buffer_addf(&line, "restarting %s (attempt %zu of %" PRId64 "%s%s)", job->run.name,
	            job->run.attempts.count + 1, job->options->restarts + 1, delay > SECOND ? ", in " : "",
	            delay > SECOND ? wait : "");
	describe_plan(&line, job);
	job_say(job, "%s", line.data);
	job->attempt.restart_at = job->attempt.main_ended_at + delay;
	job->attempt.restart = RESTART_PLANNED;
	/* A restart that is due does not wait for a save, since its start brings one. */
	if (job->attempt.restart_at > time_monotonic())
		job->recorder.run_unsaved = true;
	else
		recorder_commit_soon(job);
}

static void decide(struct job *job)
{
	AUTO(checkpoint_survey_clear) struct checkpoint_survey survey = { 0 };
	AUTO(incident_clear) struct incident incident = { 0 };
	struct attempt *attempt = current_attempt(job);

	take_survey(job, &survey);
	if (record_unpack(&incident_record, job->attempt.root->examined, &incident) == 0)
		attempt_note_incident(attempt, &incident);
	attempt->left = checkpoint_duplicate(newest_usable(&survey, NULL));

	struct restart_decision decision = restart_decide(&(struct restart_case){
		.run = &job->run,
		.incident = &incident,
		.restarts = job->options->restarts,
		.backoff = job->options->backoff,
		.has_older_checkpoint = newest_usable(&survey, attempt->resumed_from) != NULL,
	});
	if (decision.verdict == RESTART_STOP) {
		stop_restarting(job, decision.reason);
		return;
	}
	if (decision.verdict == RESTART_FALL_BACK) {
		record_copy(&checkpoint_record, PUSH(&job->unloadable), attempt->resumed_from);
		mark_unloadable(job, &survey);
	}

	plan_from(&job->plan, &survey);
	char *refusal = refuse_fresh_start(job, &survey);
	if (refusal)
		stop_restarting(job, refusal);
	else
		announce_restart(job, decision.delay);
}

void restart_advance(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;

	if (attempt->restart == RESTART_OPEN) {
		if (job->run.checkpoints_watched)
			survey_start(job);
		attempt->restart = RESTART_SURVEYING;
	}
	if (attempt->restart == RESTART_SURVEYING && survey_is_over(job) && recorder_is_saved(job))
		decide(job);
}
