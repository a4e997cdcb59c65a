/* One run, attempt by attempt. */
#include <inttypes.h>

#include <spotter/history/cost.h>
#include <spotter/render/runs.h>

#include "screen.h"
#include "words.h"

PRINTF_LIKE(3, 4) static void field(struct screen *screen, const char *label, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO(free_string) char *text = text_vformat(format, arguments);
	va_end(arguments);

	screen_start_labelled(screen, label);
	screen_wrap(screen, STYLE_PLAIN, text, UNLIMITED);
}

static void draw_heading(struct screen *screen, const char *subject, enum outcome outcome, struct maybe took)
{
	AUTO(free_string) char *duration = took.known ? duration_format(took.value) : NULL;
	AUTO(free_string)
	char *heading = text_format("%s: %s%s%s", subject, outcome_names[outcome], duration ? " after " : "",
	                            duration ? duration : "");

	screen_wrap(screen, outcome == OUTCOME_FAILED ? STYLE_ALARM : STYLE_BOLD, heading, UNLIMITED);
}

static void draw_cost(struct screen *screen, struct run_cost cost, bool steps_exact)
{
	AUTO(strings_clear) struct strings lost = { 0 };

	if (cost.time_lost.known && cost.time_lost.value > 0)
		strings_take(&lost, duration_format(cost.time_lost.value));
	if (cost.steps_lost.known && cost.steps_lost.value > 0)
		strings_addf(&lost, "%s%" PRId64 " step%s", steps_exact ? "" : "at least ",
		             cost.steps_lost.value, plural((size_t)cost.steps_lost.value));
	if (lost.count > 0) {
		AUTO(free_string) char *text = strings_join(&lost, ", ");
		field(screen, "Lost", "%s", text);
	}
	if (cost.time_saved.known && cost.time_saved.value > 0) {
		AUTO(free_string) char *saved = duration_format(cost.time_saved.value);
		field(screen, "Saved", "%s of work that was not repeated", saved);
	}
}

static void draw_checkpoint(struct screen *screen, const char *label, const struct checkpoint *checkpoint)
{
	AUTO(strings_clear) struct strings notes = { 0 };
	bool explain =
		checkpoint->reason && (checkpoint->state != CHECKPOINT_COMPLETE || !checkpoint->usable);

	if (checkpoint->step.known)
		strings_addf(&notes, "step %" PRId64, checkpoint->step.value);
	if (checkpoint->kept)
		strings_add(&notes, "a kept copy");
	if (checkpoint->being_written)
		strings_add(&notes, "still being written");
	if (checkpoint->temporary)
		strings_add(&notes, "under a temporary name");
	strings_add(&notes, checkpoint_state_names[checkpoint->state]);
	AUTO(free_string) char *joined = strings_join(&notes, ", ");
	field(screen, label, "%s (%s%s%s)", checkpoint->path ? checkpoint->path : "?", joined,
	      explain ? ": " : "", explain ? checkpoint->reason : "");
}

static void draw_ending(struct screen *screen, const struct attempt *attempt)
{
	AUTO(strings_clear) struct strings parts = { 0 };

	if (attempt->signal)
		strings_addf(&parts, "by %s", attempt->signal);
	else if (attempt->exit_status.known)
		strings_addf(&parts, "with exit status %" PRId64, attempt->exit_status.value);
	if (attempt->last_step.known)
		strings_addf(&parts, "%s step %" PRId64,
		             attempt->step_exact || attempt->outcome == OUTCOME_SUCCEEDED ? "at"
		                                                                          : "at or after",
		             attempt->last_step.value);
	AUTO(free_string) char *text = strings_join(&parts, ", ");
	if (parts.count > 0)
		field(screen, "Ended", "%s", text);
}

static void draw_incident(struct screen *screen, const char *id, struct incident_finder incidents)
{
	AUTO(incident_clear) struct incident incident = { 0 };

	if (!incidents.find(incidents.context, id, &incident)) {
		field(screen, "Incident", "%s, which is not in the history", id);
		return;
	}
	AUTO(free_string) char *summary = render_summary(&incident);
	AUTO(free_string) char *cause = words_cause(&incident);
	field(screen, "Incident", "%s: %s", id, summary);
	if (cause)
		field(screen, "Cause", "%s", cause);
}

static void draw_attempt(struct screen *screen, const struct run *run, const struct attempt *attempt,
                         struct incident_finder incidents)
{
	AUTO(free_string) char *subject = text_format("Attempt %" PRId64, attempt->number);
	AUTO(free_string) char *started = words_local_time(attempt->started, true);

	screen_end_line(screen);
	draw_heading(screen, subject, attempt->outcome, run_time_between(attempt->started, attempt->ended));
	field(screen, "Started", "%s%s", started,
	      run->checkpoints_watched && !attempt->resumed_from ? ", with no checkpoint" : "");
	if (attempt->resumed_from)
		draw_checkpoint(screen, "Resumed from", attempt->resumed_from);
	FOREACH(skipped, &attempt->skipped)
		draw_checkpoint(screen, skipped == attempt->skipped.items ? "Skipped" : "", skipped);
	draw_ending(screen, attempt);
	if (attempt->incident)
		draw_incident(screen, attempt->incident, incidents);
	if (attempt->left)
		draw_checkpoint(screen, "Left", attempt->left);
	draw_cost(screen, run_cost_of_attempt(run, attempt), attempt->step_exact);
}

static bool failed_steps_are_exact(const struct run *run)
{
	FOREACH(attempt, &run->attempts)
		if (attempt->outcome == OUTCOME_FAILED && !attempt->step_exact)
			return false;
	return true;
}

static void draw_cluster(struct screen *screen, const struct run *run)
{
	const struct scheduler *scheduler = run->scheduler;
	const struct launch *launch = run->launch;
	AUTO(buffer_clear) struct buffer words = { 0 };

	if (scheduler && scheduler->kind && scheduler->job) {
		buffer_addf(&words, "%s job %s", scheduler->kind, scheduler->array_task ?: scheduler->job);
		if (scheduler->step)
			buffer_addf(&words, ", step %s", scheduler->step);
		if (scheduler->restart.value > 0)
			buffer_addf(&words, ", restart %" PRId64, scheduler->restart.value);
		field(screen, "Scheduler", "%s", words.data);
	}
	if (launch && launch->launcher && launch->rank.known && launch->size.known)
		field(screen, "Launch", "%s %" PRId64 " of %" PRId64 ", under %s",
		      launch->per_node ? "node" : "rank", launch->rank.value, launch->size.value,
		      launch->launcher);
}

char *render_command(const struct strings *command)
{
	return words_command(command, true);
}

void render_run(FILE *out, const struct run *run, struct incident_finder incidents,
                const struct render_options *options)
{
	AUTO(screen_clear) struct screen screen = screen_for(options);
	AUTO(free_string)
	char *subject = text_format("Run %s of %s", run->id, run->name ? run->name : "a job");
	AUTO(free_string) char *command = render_command(&run->command);
	struct run_cost cost = run_cost_total(run);

	screen.may_overflow = true; /* A path that is cut cannot be copied. */
	draw_heading(&screen, subject, run->outcome, run_time_between(run->started, run->ended));
	field(&screen, "Command", "%s", command);
	field(&screen, "Where", "%s on %s", run->directory ? run->directory : "?",
	      run->host ? run->host : "?");
	draw_cluster(&screen, run);
	draw_cost(&screen, cost, failed_steps_are_exact(run));
	if (!cost.time_lost.known && !run->checkpoints_watched)
		field(&screen, "Lost", "not known, because the run had no --checkpoint");
	if (run->stop_reason)
		field(&screen, "Stopped", "%s", run->stop_reason);
	FOREACH(attempt, &run->attempts)
		draw_attempt(&screen, run, attempt, incidents);
	FOREACH(line, &screen.lines)
		fprintf(out, "%s\n", *line);
}
