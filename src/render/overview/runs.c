/* The newest runs, each from its start to its end: attempts, failures, checkpoints and what was lost. */
#include <spotter/history/cost.h>

#include "../words.h"
#include "parts.h"

#define RUNS_UNFOLDED 8
#define ATTEMPTS_MAX 40

static const char cross[] = "M-4-4L4 4M-4 4L4-4";
static const char diamond[] = "M0-6L6 0L0 6L-6 0Z";
static const char tick[] = "M-4 0L-1 4L5-4";
static const char square[] = "M-3-3H3V3H-3Z";
static const char arrow[] = "M0-4L7 0L0 4Z";

struct track {
	FILE *out;
	struct time_span span;
};

static double place_of(const struct track *track, usec_t time)
{
	return board_percent(time - track->span.from, track->span.to - track->span.from);
}

static void draw_mark(FILE *out, double x, int y, const char *class, const char *shape, const char *title)
{
	MARKUP(out, "<svg x=\"%.2f%%\" y=\"%d\"><path class=\"%s\" d=\"%s\"><title>%s</title></path></svg>",
	       x, y, class, shape, title);
}

static void draw_stretch(const struct track *track, const char *class, usec_t from, usec_t to,
                         const char *title)
{
	if (to > from)
		MARKUP(track->out,
		       "<rect class=\"%s\" x=\"%.2f%%\" width=\"%.2f%%\" y=\"16\" "
		       "height=\"10\"><title>%s</title></rect>",
		       class, place_of(track, from), place_of(track, to) - place_of(track, from), title);
}

static void draw_checkpoint(const struct track *track, const struct checkpoint *checkpoint)
{
	if (!checkpoint || checkpoint->time < track->span.from || checkpoint->time > track->span.to)
		return;

	AUTO(free_string) char *path = board_fit(checkpoint->path);
	draw_mark(track->out, place_of(track, checkpoint->time), 21, "checkpoint", diamond, path);
}

static char *describe_attempt(const struct attempt *attempt)
{
	struct buffer words = { 0 };

	buffer_addf(&words, "Attempt %" PRId64 ": %s", attempt->number, outcome_names[attempt->outcome]);
	if (attempt->last_step.known) {
		AUTO(free_string)
		char *step = words_step(attempt->last_step.value,
		                        attempt->step_exact || attempt->outcome == OUTCOME_SUCCEEDED);
		buffer_addf(&words, ", step %s", step);
	}
	if (attempt->signal)
		buffer_addf(&words, ", %.20s", attempt->signal);
	if (attempt->incident)
		buffer_addf(&words, ", incident %.20s", attempt->incident);
	return buffer_take(&words);
}

static void draw_attempt(const struct track *track, const struct run *run, const struct attempt *attempt,
                         struct time_span span)
{
	AUTO(free_string) char *title = describe_attempt(attempt);
	struct run_cost cost = run_cost_of_attempt(run, attempt);
	bool last = attempt == &run->attempts.items[run->attempts.count - 1];
	/* The cost of any but the last includes the wait for the next. */
	usec_t kept_until = last ? span.to - cost.time_lost.value : span.from + cost.time_saved.value;
	double end = place_of(track, span.to);

	draw_stretch(track, cost.time_lost.known ? "kept" : "uncosted", span.from,
	             cost.time_lost.known ? kept_until : span.to, title);
	if (cost.time_lost.known)
		draw_stretch(track, "lost", kept_until, span.to, title);
	if (attempt->number > 1)
		draw_mark(track->out, place_of(track, span.from), 32, "restart", arrow, "Restart");
	if (attempt->outcome == OUTCOME_FAILED)
		draw_mark(track->out, end, 8, "failure", cross, title);
	else if (attempt->outcome == OUTCOME_SUCCEEDED)
		draw_mark(track->out, end, 8, "success", tick, title);
	else if (attempt->outcome != OUTCOME_RUNNING)
		draw_mark(track->out, end, 8, "stop", square, title);
}

static void draw_track(const struct board *board, const struct run *run, size_t first)
{
	bool running = run->outcome == OUTCOME_RUNNING;
	struct track track = { board->out,
		               overview_span_of(board->overview, run->started, run->ended, running) };

	if (first > 0)
		track.span.from = run->attempts.items[first].started;
	FOREACH(attempt, &run->attempts)
		track.span.to = MAX(track.span.to, MAX(attempt->started, attempt->ended));

	MARKUP(track.out, "<svg role=\"img\" aria-label=\"The attempts of this run\">"
	                  "<line class=\"grid\" x2=\"100%%\" y1=\"21\" y2=\"21\"/>");
	for (size_t i = first; i < run->attempts.count; i++) {
		const struct attempt *attempt = &run->attempts.items[i];
		draw_attempt(&track, run, attempt,
		             overview_span_of(board->overview, attempt->started, attempt->ended, running));
	}
	/* What one attempt left is mostly what the next resumed from, and is drawn once. */
	usec_t drawn = 0;
	for (size_t i = first; i < run->attempts.count; i++) {
		const struct checkpoint *both[] = { run->attempts.items[i].resumed_from,
			                            run->attempts.items[i].left };
		FOREACH_ARRAY(checkpoint, both)
			if (*checkpoint && (*checkpoint)->time != drawn) {
				draw_checkpoint(&track, *checkpoint);
				drawn = (*checkpoint)->time;
			}
	}
	MARKUP(track.out, "</svg>");
}

static void draw_run_figures(FILE *out, const struct run *run, size_t drawn)
{
	struct maybe took = run_time_between(run->started, run->ended);
	struct run_cost cost = run_cost_total(run);
	int64_t attempts = run->attempts.count > 0 ? run->attempts.items[run->attempts.count - 1].number : 0;

	MARKUP(out, "<span class=\"cost\">");
	board_count(out, attempts, "attempt");
	if ((int64_t)drawn < attempts)
		MARKUP(out, " (%zu drawn)", drawn);
	if (took.known) {
		MARKUP(out, " in ");
		board_duration(out, took.value);
	}
	if (cost.time_lost.known && cost.time_lost.value > 0) {
		MARKUP(out, ", lost ");
		board_duration(out, cost.time_lost.value);
	}
	MARKUP(out, "</span>");
}

static void draw_run(const struct board *board, const struct run *run)
{
	static const char *const tones[] = { [OUTCOME_RUNNING] = "accent",
		                             [OUTCOME_SUCCEEDED] = "good",
		                             [OUTCOME_FAILED] = "bad",
		                             [OUTCOME_CANCELLED] = "",
		                             [OUTCOME_INTERRUPTED] = "warn" };
	size_t drawn = MIN(run->attempts.count, ATTEMPTS_MAX);
	FILE *out = board->out;

	MARKUP(out, "<div class=\"lane run\"><div class=\"label\"><b>");
	board_text(out, run->name);
	MARKUP(out, "</b> <span class=\"badge %s\">%s</span> <span class=\"note\">", tones[run->outcome],
	       outcome_names[run->outcome]);
	board_time(out, run->started);
	MARKUP(out, " on ");
	board_text(out, run->host);
	MARKUP(out, "</span></div><div class=\"track\">");
	draw_track(board, run, run->attempts.count - drawn);
	MARKUP(out, "<div class=\"note\">");
	draw_run_figures(out, run, drawn);
	board_command(board, "runs", run->id);
	MARKUP(out, "</div></div></div>\n");
}

static void draw_run_key(FILE *out)
{
	static const struct {
		const char *class;
		const char *shape;
		const char *meaning;
	} entries[] = {
		{ "kept", "M-7-5H7V5H-7Z", "work kept" },
		{ "lost", "M-7-5H7V5H-7Z", "work lost" },
		{ "uncosted", "M-7-5H7V5H-7Z", "not known" },
		{ "checkpoint", diamond, "checkpoint" },
		{ "failure", cross, "failure" },
		{ "restart", arrow, "restart" },
		{ "success", tick, "success" },
		{ "stop", square, "stopped" },
	};

	MARKUP(out,
	       "<svg class=\"patterns\" aria-hidden=\"true\"><pattern id=\"hatch\" width=\"4\" height=\"4\" "
	       "patternUnits=\"userSpaceOnUse\" patternTransform=\"rotate(45)\">"
	       "<rect width=\"2\" height=\"4\"/></pattern></svg>\n<p class=\"key\">");
	FOREACH_ARRAY(entry, entries)
		MARKUP(out,
		       "<span><svg viewBox=\"-8 -7 16 14\"><path class=\"%s\" d=\"%s\"/></svg>%s</span> ",
		       entry->class, entry->shape, entry->meaning);
	MARKUP(out, "</p>\n");
}

void board_runs(const struct board *board)
{
	const struct overview *overview = board->overview;
	size_t count = overview->newest_runs.count;
	FILE *out = board->out;

	if (count == 0)
		return;
	MARKUP(out, "<section class=\"card\" id=\"runs\"><h2>Newest runs, attempt by attempt</h2>\n");
	draw_run_key(out);
	for (size_t i = 0; i < count; i++) {
		if (i == RUNS_UNFOLDED)
			MARKUP(out, "<details class=\"more\"><summary>%zu more run%s</summary>\n", count - i,
			       plural(count - i));
		draw_run(board, &overview->newest_runs.items[i]);
	}
	if (count > RUNS_UNFOLDED)
		MARKUP(out, "</details>\n");
	MARKUP(out, "<p class=\"note\">Each run has its own scale. Spotter knows only the checkpoints that "
	            "an attempt "
	            "resumed from or left when it failed, and only with <code>--checkpoint</code>.</p>\n");
	board_left_out(out, (size_t)(overview->totals.runs + overview->earlier_runs) - count, "older run",
	               "runs");
	MARKUP(out, "</section>\n");
}
