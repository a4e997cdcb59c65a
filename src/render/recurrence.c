/* How often a bug has struck and what those times share, in a report and in a list of groups. */
#include <inttypes.h>

#include <spotter/cause.h>
#include <spotter/model/history.h>

#include "sections.h"
#include "words.h"

#define GROUP_FIELD_LINES ((size_t)3)

static void add_steps(struct strings *clauses, const struct recurrence *seen)
{
	int64_t lowest = seen->lowest_step.value;
	int64_t highest = seen->highest_step.value;

	if (seen->steps == STEPS_SAME)
		strings_addf(clauses, "always at %sstep %" PRId64, seen->steps_exact ? "" : "or after ",
		             lowest);
	else if (seen->steps == STEPS_NEAR)
		strings_addf(clauses, "always near step %" PRId64 " (%" PRId64 " to %" PRId64 ")",
		             lowest / 2 + highest / 2 + (lowest & highest & 1), lowest, highest);
	else if (seen->steps != STEPS_UNKNOWN)
		strings_addf(clauses, "at %s steps (%" PRId64 " to %" PRId64 ")",
		             seen->steps == STEPS_RANDOM ? "random" : "different", lowest, highest);
}

static void add_data(struct strings *clauses, const struct recurrence *seen)
{
	if (seen->data && seen->data_count == seen->count)
		strings_addf(clauses, "always on %s", seen->data);
	else if (seen->file)
		strings_addf(clauses, "always on the file %s", seen->file);
	else if (seen->data && seen->data_count > 1)
		strings_addf(clauses, "%" PRId64 " of them on %s", seen->data_count, seen->data);
	else if (seen->data && seen->data_known > 1)
		strings_add(clauses, "on different data");
}

char *render_recurrence(const struct recurrence *seen)
{
	AUTO(strings_clear) struct strings clauses = { 0 };

	if (seen->count < 2)
		return text_copy("seen once");
	strings_addf(&clauses, "seen %s%" PRId64 " times", seen->truncated ? "more than " : "", seen->count);
	add_steps(&clauses, seen);
	add_data(&clauses, seen);
	if (seen->host)
		strings_addf(&clauses, "only on host %s", seen->host);
	if (seen->rank.known)
		strings_addf(&clauses, "always rank %" PRId64, seen->rank.value);

	AUTO(free_string) char *words = strings_join(&clauses, ", ");
	return text_printable(words);
}

void draw_recurrence(struct screen *screen, const struct report *report, size_t room)
{
	if (report->incident->kind == INCIDENT_SNAPSHOT)
		return;

	const struct recurrence *seen = report->incident->recurrence;
	if (!seen || seen->count < 2)
		return;

	AUTO(free_string) char *words = render_recurrence(seen);
	screen_start_field(screen, "History");
	screen_wrap(screen, STYLE_PLAIN, words, room);
}

static void draw_group_field(struct screen *screen, const char *label, const char *text)
{
	screen_start_labelled(screen, label);
	screen_wrap(screen, STYLE_PLAIN, text, screen->lines.count + GROUP_FIELD_LINES);
}

void render_group(FILE *out, const struct incident *newest, const struct recurrence *shared,
                  const struct render_options *options)
{
	AUTO(screen_clear) struct screen screen = screen_for(options);
	const struct finding *cause = cause_leading(newest);
	AUTO(free_string) char *summary = render_summary(newest);
	AUTO(free_string) char *seen = render_recurrence(shared);
	AUTO(free_string) char *first = words_local_time(shared->first, false);
	AUTO(free_string) char *last = words_local_time(shared->last, false);
	AUTO(free_string)
	char *when = shared->count > 1 ? text_format("first %s, last %s", first, last) : TAKE(last);
	AUTO(free_string)
	char *which = text_format("incident %s, of %s", newest->id, newest->name ? newest->name : "a job");

	if (options->width == 0)
		screen.width = UNLIMITED; /* For grep, a field is one whole line. */
	screen_put(&screen, STYLE_DIM, newest->fingerprint);
	screen_pad(&screen, MAX(FIELD_COLUMN, screen.column + 1));
	screen_wrap(&screen, STYLE_ALARM, summary, GROUP_FIELD_LINES);
	draw_group_field(&screen, "History", seen);
	if (cause && cause->summary && cause != finding_told_as_failure(newest))
		draw_group_field(&screen, finding_label(cause), cause->summary);
	draw_group_field(&screen, "When", when);
	draw_group_field(&screen, "Newest", which);
	FOREACH(line, &screen.lines)
		fprintf(out, "%s\n", *line);
}
