/* Step and memory, from the attempt's start to the incident. */
#include <inttypes.h>

#include <spotter/model/resources.h>

#include "incident.h"
#include "plot.h"

#define TICKS 4
#define DOTS_MAX 40
/* A limit further above the peak than this would flatten the line. */
#define LIMIT_REACH 4

struct point {
	usec_t elapsed;
	int64_t value;
};

struct series {
	struct point *items;
	size_t count;
};

struct course {
	usec_t start;
	usec_t length;
	const char *ending;
	struct series steps;
	struct series resident;
	struct series held;
};

static void course_clear(struct course *course)
{
	free(course->steps.items);
	free(course->resident.items);
	free(course->held.items);
}

static void add_point(struct series *series, usec_t elapsed, struct maybe value)
{
	if (value.known)
		*PUSH(series) = (struct point){ .elapsed = elapsed, .value = value.value };
}

static int64_t highest(const struct series *series)
{
	int64_t found = 0;
	FOREACH(point, series)
		found = MAX(found, point->value);
	return found;
}

static char *duration_tick(usec_t time, usec_t stride)
{
	if (stride >= DAY)
		return text_format("%" PRId64 " d", time / DAY);
	if (stride >= HOUR)
		return text_format("%" PRId64 " h", time / HOUR);
	return stride >= MINUTE ? text_format("%" PRId64 " min", time / MINUTE)
	                        : text_format("%" PRId64 " s", time / SECOND);
}

static char *count_tick(int64_t count)
{
	return text_format("%" PRId64, count);
}

/* The time axis ends at the incident, not at a round figure. */
static struct axis time_axis(const struct course *course)
{
	struct axis axis = axis_of_duration(course->length, TICKS + 1);
	axis.high = MAX(MIN(axis.high, course->length), 1);
	return axis;
}

static void begin_plot(FILE *out, const struct course *course, const char *description,
                       const struct axis *values, char *(*label)(int64_t value))
{
	struct axis time = time_axis(course);

	MARKUP(out,
	       "<div class=\"plot\"><svg width=\"100%%\" height=\"150\" role=\"img\" aria-label=\"%s\">\n",
	       description);
	for (int64_t value = values->low; value <= values->high; value += values->stride) {
		AUTO(free_string) char *text = value == 0 ? text_copy("0") : label(value);
		double y = 100 - axis_percent(values, value);
		MARKUP(out,
		       "<line class=\"grid\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/><text x=\"-8\" "
		       "y=\"%.2f%%\" dy=\"4\" text-anchor=\"end\">%s</text>\n",
		       y, y, y, text);
	}
	for (usec_t tick = 0; tick <= time.high; tick += time.stride) {
		AUTO(free_string) char *text = duration_tick(tick, time.stride);
		MARKUP(out, "<text x=\"%.2f%%\" y=\"100%%\" dy=\"18\" text-anchor=\"middle\">%s</text>\n",
		       axis_percent(&time, tick), text);
	}
	MARKUP(out,
	       "<line class=\"end\" x1=\"100%%\" x2=\"100%%\" y1=\"-4\" y2=\"100%%\"/><text class=\"end\" "
	       "x=\"100%%\" y=\"-8\" text-anchor=\"end\">%s</text>\n",
	       course->ending);
}

static void write_series(FILE *out, const struct course *course, const struct series *series,
                         const struct axis *values, const char *class)
{
	struct axis time = time_axis(course);

	MARKUP(out,
	       "<g class=\"%s\"><svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\"><polyline "
	       "points=\"",
	       class);
	FOREACH(point, series)
		MARKUP(out, "%.2f,%.2f ", axis_percent(&time, point->elapsed),
		       100 - axis_percent(values, point->value));
	MARKUP(out, "\"/></svg>\n");
	/* Where samples are few, the line between them is a guess, so they are marked. */
	FOREACH(point, series)
		if (series->count <= DOTS_MAX)
			MARKUP(out, "<circle r=\"2.5\" cx=\"%.2f%%\" cy=\"%.2f%%\"/>",
			       axis_percent(&time, point->elapsed), 100 - axis_percent(values, point->value));
	MARKUP(out, "</g>\n");
}

static void write_steps(FILE *out, const struct course *course, const struct progress *progress)
{
	const struct series *steps = &course->steps;

	if (steps->count < 2) {
		MARKUP(out, "<p class=\"muted\">%s</p>\n",
		       progress->step.known || steps->count > 0 ? "Too few samples to plot it."
		                                                : "No step was seen in the output.");
		return;
	}
	int64_t lowest = steps->items[0].value;
	FOREACH(point, steps)
		lowest = MIN(lowest, point->value);
	struct axis axis = axis_of_counts(lowest, highest(steps), TICKS);
	AUTO(free_string)
	char *words = text_format("From step %" PRId64 " to step %" PRId64 "%s.", steps->items[0].value,
	                          steps->items[steps->count - 1].value,
	                          progress->exact ? "" : ", as printed: the job may have been further on");

	begin_plot(out, course, words, &axis, count_tick);
	write_series(out, course, steps, &axis, "first");
	MARKUP(out, "</svg></div>\n<p class=\"muted\">%s</p>\n", words);
}

static void write_memory(FILE *out, const struct course *course, const struct resource_facts *facts)
{
	bool binds = memory_limit_binds(facts);
	struct maybe limit = binds ? facts->memory_limit : facts->machine_memory;
	const char *limit_name = binds ? "the limit" : "the machine's memory";
	int64_t peak = highest(&course->resident);
	int64_t top = MAX(peak, highest(&course->held));
	bool near = limit.known && limit.value / LIMIT_REACH <= top;
	struct axis axis = axis_of_bytes(near ? MAX(top, limit.value) : peak, TICKS + 1);
	AUTO(free_string) char *peak_size = memory_size_format(peak);
	AUTO(free_string) char *limit_size = memory_size_format(limit.value);
	AUTO(free_string)
	char *words = text_format("The job's processes, summed: at most %s in a sample.", peak_size);

	if (course->resident.count < 2) {
		MARKUP(out, "<p class=\"muted\">Too few samples to plot it.</p>\n");
		return;
	}
	begin_plot(out, course, words, &axis, memory_size_format);
	if (near) {
		double y = 100 - axis_percent(&axis, limit.value);
		MARKUP(out,
		       "<line class=\"limit\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/><text "
		       "class=\"limit\" x=\"4\" y=\"%.2f%%\" dy=\"-6\">%s, %s</text>\n",
		       y, y, y, limit_name, limit_size);
		write_series(out, course, &course->held, &axis, "second");
	}
	write_series(out, course, &course->resident, &axis, "first");
	MARKUP(out, "</svg></div>\n<p class=\"muted key first\">%s", words);
	if (limit.known && !near)
		MARKUP(out, " That is far below %s, %s.", limit_name, limit_size);
	MARKUP(out, "</p>\n");
	if (near && course->held.count > 0)
		MARKUP(out,
		       "<p class=\"muted key second\">All that the %s held, without the file cache.</p>\n",
		       binds ? "cgroup" : "machine");
}

void write_course(struct incident_page *page)
{
	static const char *const endings[] = {
		[INCIDENT_CRASH] = "crash",       [INCIDENT_KILLED] = "killed",     [INCIDENT_EXIT] = "exit",
		[INCIDENT_HANG] = "hang noticed", [INCIDENT_SNAPSHOT] = "snapshot",
	};
	const struct incident *incident = page->incident;
	const struct resource_facts *facts = incident->resources;
	AUTO(course_clear) struct course course = { .ending = endings[incident->kind] };

	if (!facts)
		return;
	if (facts->samples.count < 2) {
		MARKUP(page->out, "<p class=\"muted\">Too few samples to plot: the record holds %s.</p>\n",
		       facts->samples.count == 0 ? "none" : "one");
		return;
	}
	/* Nobody saw when such a job died. */
	if (facts->killed_with_spotter)
		course.ending = "last seen";
	course.start =
		incident->attempt_started > 0 ? incident->attempt_started : facts->samples.items[0].time;
	course.length = incident->time - course.start;
	FOREACH(sample, &facts->samples) {
		if (sample->time > incident->time)
			continue;
		add_point(&course.steps, sample->time - course.start, sample->step);
		add_point(&course.resident, sample->time - course.start, sample->memory);
		add_point(&course.held, sample->time - course.start, sample->held_memory);
	}
	add_point(&course.steps, course.length, incident->progress.step);

	MARKUP(page->out, "<div class=\"plots\">\n<figure id=\"step\"><figcaption>Step</figcaption>\n");
	write_steps(page->out, &course, &incident->progress);
	MARKUP(page->out, "</figure>\n<figure id=\"memory\"><figcaption>Memory</figcaption>\n");
	write_memory(page->out, &course, facts);
	MARKUP(page->out, "</figure>\n</div>\n");
}
