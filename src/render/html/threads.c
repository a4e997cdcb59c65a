/* The other threads and processes. Those that did the same are counted, and share one stack. */
#include <inttypes.h>

#include <spotter/model/hang.h>

#include "../words.h"
#include "incident.h"

#define GROUPS_MAX ((size_t)40)
#define STACKS_MAX ((size_t)6) /* of one group */
#define NAMES_MAX ((size_t)8)
#define PROCESSES_MAX ((size_t)32)
#define ACTIVITY_WIDTH 120

static bool look_alike(const struct thread *a, const struct thread *b)
{
	if (!frames_equal(&a->frames, &b->frames) || !text_equal(a->cut_short, b->cut_short))
		return false;

	AUTO(free_string) char *wait_of_a = describe_wait(a, NULL);
	AUTO(free_string) char *wait_of_b = describe_wait(b, NULL);
	return text_equal(wait_of_a, wait_of_b);
}

/* Writes the stack of the group's first member, and takes out all that have it. */
static void write_first_stack(struct incident_page *page, struct thread_group *group)
{
	const struct thread *first = group->members.items[0];
	AUTO(free_string) char *wait = describe_wait(first, NULL);
	AUTO(strings_clear) struct strings names = { 0 };
	size_t kept = 0;

	FOREACH(member, &group->members) {
		if (!look_alike(first, *member))
			group->members.items[kept++] = *member;
		else if (names.count < NAMES_MAX)
			strings_addf(&names, "%" PRId64 " (%s)", (*member)->tid,
			             (*member)->name ? (*member)->name : "?");
	}
	size_t alike = group->members.count - kept;
	AUTO(free_string) char *list = strings_join(&names, ", ");
	group->members.count = kept;

	if (alike == 1)
		MARKUP(page->out, "<p class=\"muted\">Thread %s", list);
	else
		MARKUP(page->out, "<p class=\"muted\">%zu threads with one stack: %s", alike, list);
	if (alike > names.count)
		MARKUP(page->out, " and %zu more", alike - names.count);
	MARKUP(page->out, "%s%s.%s</p>\n", wait ? "; " : "", wait,
	       alike > 1 && frames_first_python(&first->frames) ? " The values are those of the first." : "");
	write_stack(page, &first->frames, first->cut_short);
}

static void write_rest(FILE *out, size_t count, const char *one, const char *many)
{
	if (count > 0)
		MARKUP(out,
		       "<p class=\"muted\">And %zu more %s, which <code>spotter show --full</code> "
		       "has.</p>\n",
		       count, count == 1 ? one : many);
}

static void write_groups(struct incident_page *page, struct thread_groups *groups, bool main_open)
{
	size_t left_out = 0;

	FOREACH(group, groups) {
		if (group >= groups->items + MIN(groups->count, GROUPS_MAX) || page->frames_left == 0) {
			left_out += group->members.count;
			continue;
		}
		MARKUP(page->out, "<details class=\"listing\"%s><summary><b>",
		       group->main && main_open ? " open" : "");
		if (group->main)
			MARKUP(page->out, "The main thread");
		else
			MARKUP(page->out, "%zu thread%s", group->members.count, plural(group->members.count));
		MARKUP(page->out, "</b> %s</summary><div class=\"inside\">\n", group->activity);
		for (size_t i = 0; i < STACKS_MAX && group->members.count > 0; i++)
			write_first_stack(page, group);
		write_rest(page->out, group->members.count, "thread", "threads");
		MARKUP(page->out, "</div></details>\n");
	}
	write_rest(page->out, left_out, "thread", "threads");
}

void write_other_threads(struct incident_page *page)
{
	const struct incident *incident = page->incident;
	AUTO(thread_groups_clear)
	struct thread_groups groups =
		group_threads(&incident->threads, failing_stack_is_shown(incident),
	                      main_thread_shown_apart(incident), incident->process.pid, ACTIVITY_WIDTH);

	write_groups(page, &groups, false);
}

static void write_other_process(struct incident_page *page, const struct other_process *other)
{
	const struct frame *frame =
		other->threads.count > 0 ? frames_place(&other->threads.items[0].frames) : NULL;
	AUTO(free_string) char *place = frame ? frame_describe(frame) : NULL;
	AUTO(free_string) char *who = words_process(other->process.pid, other->process.rank);
	AUTO(free_string) char *command = words_command(&other->process.command, true);
	AUTO(free_string) char *signal = words_signal(other->signal, other->process.pid);
	AUTO(thread_groups_clear)
	struct thread_groups groups =
		group_threads(&other->threads, 0, NULL, other->process.pid, ACTIVITY_WIDTH);

	MARKUP(page->out,
	       "<details class=\"listing\"><summary><b>%s</b>%s%s</summary><div "
	       "class=\"inside\">\n<p><code>%s</code></p>\n",
	       who, place ? " in " : "", place, command);
	if (signal)
		MARKUP(page->out, "<p>%s</p>\n", signal);
	write_groups(page, &groups, true);
	MARKUP(page->out, "</div></details>\n");
}

void write_other_processes(struct incident_page *page)
{
	const struct incident *incident = page->incident;
	size_t shown = MIN(incident->others.count, PROCESSES_MAX);

	if (incident->others.count + incident->consequences.count == 0 &&
	    (!incident->hang || incident->hang->groups.count == 0))
		return;
	MARKUP(page->out, "<dl class=\"fields\">\n");
	write_fields(page, draw_groups, AS_ON_SCREEN);
	write_fields(page, draw_others, AS_ON_SCREEN);
	/* In full, it names the incidents that the other spotters of a launch recorded. */
	write_fields(page, draw_consequences, incident->launch ? AS_IN_FULL : AS_ON_SCREEN);
	MARKUP(page->out, "</dl>\n");
	/* Each has an equal part of half the room, so that the first do not crowd out the last. */
	for (size_t i = 0; i < shown; i++) {
		struct incident_page part = *page;
		part.frames_left = page->frames_left / 2 / shown;
		write_other_process(&part, &incident->others.items[i]);
	}
	if (shown > 0)
		page->frames_left /= 2;
	write_rest(page->out, incident->others.count - shown, "process", "processes");
}
