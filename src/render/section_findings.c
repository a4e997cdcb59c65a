/* Why the job died, how sure that is, and what to do about it. */
#include <spotter/cause.h>

#include "sections.h"

#define BULLET "- "

static const char *const labels[] = {
	[CONFIDENCE_HINT] = "Possible cause",
	[CONFIDENCE_LIKELY] = "Likely cause",
	[CONFIDENCE_CERTAIN] = "Cause",
};

static const char *const further_labels[] = {
	[CONFIDENCE_HINT] = "Also possible",
	[CONFIDENCE_LIKELY] = "Also likely",
	[CONFIDENCE_CERTAIN] = "Also",
};

const char *finding_label(const struct finding *finding)
{
	return labels[finding->confidence];
}

static const char *summary_of(const struct finding *finding)
{
	if (finding->summary)
		return finding->summary;
	return finding->id ? finding->id : "?";
}

const struct finding *finding_told_as_failure(const struct incident *incident)
{
	const struct finding *exception =
		incident->exception ? cause_find(incident, "python-exception") : NULL;
	const struct finding *leading = cause_leading(incident);

	if (exception || !leading || !cause_tells_why(leading->id))
		return exception;
	FOREACH(finding, &incident->findings)
		if (finding->confidence > CONFIDENCE_HINT && !cause_tells_why(finding->id) &&
		    finding->summary)
			return finding;
	return NULL;
}

bool findings_explain_signal(const struct incident *incident)
{
	FOREACH(finding, &incident->findings)
		if (finding->confidence == CONFIDENCE_CERTAIN ||
		    (finding->confidence == CONFIDENCE_LIKELY && !cause_tells_why(finding->id)))
			return true;
	return false;
}

static const struct finding *first_shown(const struct incident *incident)
{
	const struct finding *told = finding_told_as_failure(incident);
	const struct finding *leading = cause_leading(incident);

	if (leading != told)
		return leading;
	FOREACH(finding, &incident->findings)
		if (finding != told)
			return finding;
	return NULL;
}

static void draw_bullet(struct screen *screen, const char *label, const char *text, size_t room)
{
	screen_start_labelled(screen, label);
	screen_put(screen, STYLE_DIM, BULLET);
	screen_wrap(screen, STYLE_PLAIN, text, room);
}

/* Half a sentence may mislead, so one that does not fit is left to --full, with all that follow it. */
static bool fits_whole(const struct screen *screen, size_t column, const char *text, size_t room)
{
	AUTO(screen_clear)
	struct screen trial = { .width = screen->width, .may_overflow = screen->may_overflow };

	screen_pad(&trial, column);
	screen_wrap(&trial, STYLE_PLAIN, text, UNLIMITED);
	return screen->lines.count + trial.lines.count <= room;
}

static void draw_finding(struct screen *screen, const struct finding *finding, size_t room)
{
	screen_start_labelled(screen, finding_label(finding));
	screen_wrap(screen, STYLE_BOLD, summary_of(finding), room);
	FOREACH(line, &finding->evidence) {
		if (!fits_whole(screen, FIELD_COLUMN + strlen(BULLET), *line, room))
			break;
		draw_bullet(screen, "", *line, room);
	}
}

static void draw_whole_finding(struct screen *screen, const struct finding *finding)
{
	if (screen->lines.count > 0)
		screen_end_line(screen);
	draw_finding(screen, finding, UNLIMITED);
	FOREACH(advice, &finding->advice)
		draw_bullet(screen, advice == finding->advice.items ? "Next" : "", *advice, UNLIMITED);
	screen_field(screen, NULL, STYLE_DIM, "(%s, %s)", finding->id ? finding->id : "?",
	             confidence_names[finding->confidence]);
}

void draw_cause(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	const struct finding *leading = cause_leading(incident);
	const struct finding *first = first_shown(incident);

	if (!leading && !incident->exception && incident->kind != INCIDENT_SNAPSHOT) {
		screen_start_field(screen, "Cause");
		screen_wrap(screen, STYLE_PLAIN, "Not known. What was seen is below.", room);
	} else if (leading && report->options->full) {
		draw_whole_finding(screen, leading);
		FOREACH(finding, &incident->findings)
			if (finding != leading)
				draw_whole_finding(screen, finding);
	} else if (first) {
		draw_finding(screen, first, room);
	}
}

void draw_further_findings(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	const struct finding *told = finding_told_as_failure(incident);
	const struct finding *first = first_shown(incident);

	if (!first || report->options->full)
		return;
	FOREACH(finding, &incident->findings) {
		if (finding == first || finding == told)
			continue;
		if (screen->lines.count > 0 && !fits_whole(screen, FIELD_COLUMN, summary_of(finding), room))
			break;
		bool is_reason_for_first = cause_tells_why(finding->id) && !cause_tells_why(first->id);
		screen_start_labelled(screen,
		                      (is_reason_for_first ? labels : further_labels)[finding->confidence]);
		screen_wrap(screen, STYLE_PLAIN, summary_of(finding), room);
	}
}

static void add_advice_of(const struct finding *finding, size_t index, struct strings *advice)
{
	if (index < finding->advice.count && !strings_contain(advice, finding->advice.items[index]))
		strings_add(advice, finding->advice.items[index]);
}

/* Advice on a reason is worth more than advice on a symptom, unless the reason is only a hint. */
static struct strings best_advice(const struct incident *incident)
{
	const struct finding *leading = cause_leading(incident);
	struct strings advice = { 0 };

	if (!leading)
		return advice;
	add_advice_of(leading, 0, &advice);
	FOREACH(finding, &incident->findings)
		if (cause_tells_why(finding->id) &&
		    (finding->confidence > CONFIDENCE_HINT || !cause_tells_why(leading->id)))
			add_advice_of(finding, 0, &advice);
	for (size_t i = 1; i < leading->advice.count; i++)
		add_advice_of(leading, i, &advice);
	FOREACH(finding, &incident->findings)
		if (advice.count == 0)
			add_advice_of(finding, 0, &advice);
	return advice;
}

void draw_advice(struct screen *screen, const struct report *report, size_t room)
{
	AUTO(strings_clear) struct strings advice = best_advice(report->incident);

	if (report->options->full)
		return;
	FOREACH(line, &advice) {
		if (screen->lines.count > 0 && !fits_whole(screen, FIELD_COLUMN, *line, room))
			break;
		screen_start_field(screen, "Next");
		screen_wrap(screen, STYLE_PLAIN, *line, room);
	}
}
