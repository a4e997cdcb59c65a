/* What the other threads were doing, with those that did the same folded into one line. */
#include "sections.h"

#define LABEL "Other threads"

struct group {
	char *activity;
	size_t count;
	bool main;
	bool waiting;
};

struct groups {
	struct group *items;
	size_t count;
};

static void groups_clear(struct groups *groups)
{
	FOREACH(group, groups)
		free(group->activity);
	free(groups->items);
}

/* The innermost frame that says whose work the thread does, not how it waits. */
static const struct frame *telling_frame(const struct frames *frames)
{
	static const char *const waiting_code[] = { "std::", "nsync::", "absl::", "boost::", "__gthread" };

	FOREACH(frame, frames) {
		AUTO(free_string) char *name = frame_name(frame);
		bool telling = !frame_is_system(frame);

		FOREACH_ARRAY(prefix, waiting_code)
			telling = telling && !text_after_prefix(name, *prefix);
		if (telling)
			return frame;
	}
	return frames->items;
}

static char *describe_activity(const struct frames *frames, size_t width)
{
	if (frames->count == 0)
		return text_copy("with no readable stack");

	const char *verb = frames_are_waiting(frames) ? "waiting in" : "in";
	const struct frame *python = frames_first_users(frames);
	if (python || (python = frames_first_python(frames))) {
		AUTO(free_string) char *place = frame_describe(python);
		return text_format("%s %s", verb, place);
	}

	const struct frame *frame = telling_frame(frames);
	AUTO(free_string) char *name = frame_name(frame);
	if (frame_is_interpreter(frame))
		return text_format("%s the Python interpreter", verb);

	AUTO(free_string) char *fitted = name ? symbol_fit(name, width) : NULL;
	const char *module = frame->module ? path_base_name(frame->module) : "unknown code";
	return text_format("%s %s", verb, fitted ? fitted : module);
}

static void add_to_group(struct groups *groups, const struct thread *thread, bool main, size_t width)
{
	size_t lead = strlen(main ? "the main thread waiting in " : "1000 waiting in ");
	AUTO(free_string) char *activity = describe_activity(&thread->frames, width - MIN(width, lead));

	FOREACH(group, groups)
		if (!main && !group->main && text_equal(group->activity, activity)) {
			group->count++;
			return;
		}
	*PUSH(groups) = (struct group){
		.activity = TAKE(activity),
		.count = 1,
		.main = main,
		.waiting = frames_are_waiting(&thread->frames),
	};
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *x = a;
	const struct group *y = b;

	if (x->main != y->main)
		return x->main ? -1 : 1;
	if (x->count != y->count)
		return x->count > y->count ? -1 : 1;
	return strcmp(x->activity, y->activity);
}

static void draw_rest(struct screen *screen, const struct groups *groups, size_t first)
{
	size_t count = 0;
	size_t waiting = 0;

	for (size_t i = first; i < groups->count; i++) {
		count += groups->items[i].count;
		waiting += groups->items[i].waiting ? groups->items[i].count : 0;
	}
	if (waiting == count || waiting == 0)
		screen_field(screen, LABEL, STYLE_PLAIN, "%zu more%s", count,
		             waiting > 0 ? ", all waiting" : "");
	else
		screen_field(screen, LABEL, STYLE_PLAIN, "%zu more, %zu of them waiting", count, waiting);
}

void draw_other_threads(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	size_t width = screen_field_width(screen);
	const struct thread *shown_apart = main_thread_shown_apart(incident);
	AUTO(groups_clear) struct groups groups = { 0 };

	if (report->options->full || !stack_matters(incident) || incident->kind == INCIDENT_EXIT)
		return;
	for (size_t i = 1; i < incident->threads.count; i++)
		if (&incident->threads.items[i] != shown_apart)
			add_to_group(&groups, &incident->threads.items[i],
			             incident->threads.items[i].tid == incident->process.pid, width);
	if (groups.count > 1)
		qsort(groups.items, groups.count, sizeof(*groups.items), compare_groups);

	for (size_t i = 0; i < groups.count; i++) {
		const struct group *group = &groups.items[i];
		if (i + 1 == room && groups.count > room) {
			draw_rest(screen, &groups, i);
			break;
		}
		if (group->main)
			screen_field(screen, LABEL, STYLE_PLAIN, "the main thread %s", group->activity);
		else
			screen_field(screen, LABEL, STYLE_PLAIN, "%zu %s", group->count, group->activity);
	}
}
