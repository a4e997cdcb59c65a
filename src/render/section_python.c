/* The state of the interpreter, where its main thread was, and the exceptions behind an uncaught one. */
#include <inttypes.h>

#include "sections.h"

static char *describe_gil(const struct incident *incident)
{
	const struct interpreter *python = incident->process.python;
	int64_t holder = python->gil_holder.value;

	if (!python->gil_known)
		return python->free_threaded ? text_copy("free-threaded") : NULL;
	if (!python->gil_holder.known)
		return text_copy("no thread held the GIL");
	if (incident->threads.count > 0 && holder == incident->threads.items[0].tid)
		return text_copy("this thread held the GIL");
	if (holder == incident->process.pid)
		return text_copy("the main thread held the GIL");
	return text_format("thread %" PRId64 " held the GIL", holder);
}

void draw_interpreter(struct screen *screen, const struct report *report, size_t room)
{
	const struct interpreter *python = report->incident->process.python;
	AUTO(strings_clear) struct strings facts = { 0 };

	if (!python || (report->incident->kind == INCIDENT_EXIT && !report->options->full))
		return;
	if (python->version)
		strings_add(&facts, python->version);
	if (python->collecting)
		strings_add(&facts, "the garbage collector was running");
	if (python->finalizing)
		strings_add(&facts, "the interpreter was shutting down");
	char *gil = describe_gil(report->incident);
	if (gil)
		strings_take(&facts, gil);

	AUTO(free_string) char *text = strings_join(&facts, "; ");
	screen_start_field(screen, "Python");
	screen_wrap(screen, STYLE_PLAIN, text, room);
}

const struct thread *main_thread_shown_apart(const struct incident *incident)
{
	if (!stack_matters(incident) || frames_first_python(&incident->threads.items[0].frames))
		return NULL;
	FOREACH(thread, &incident->threads)
		if (thread->tid == incident->process.pid && frames_first_python(&thread->frames))
			return thread;
	return NULL;
}

void draw_main_thread(struct screen *screen, const struct report *report, size_t room)
{
	const struct thread *thread = main_thread_shown_apart(report->incident);
	if (!thread || report->options->full)
		return;

	const struct frame *own = frames_first_users(&thread->frames);
	const struct frame *frame = own ? own : frames_first_python(&thread->frames);
	AUTO(free_string) char *place = frame_describe(frame);
	screen_field(screen, "Main thread", STYLE_PLAIN, "%s %s",
	             frames_are_waiting(&thread->frames) ? "waiting in" : "in", place);
	if (frame->source && room > 1)
		screen_field(screen, NULL, STYLE_DIM, "%s", frame->source);
}

char *describe_exception(const struct exception *exception, bool whole)
{
	const char *message = exception->message ? exception->message : "";
	AUTO(free_string) char *text = text_copy_n(message, whole ? strlen(message) : strcspn(message, "\n"));

	for (char *newline = text; (newline = strchr(newline, '\n'));)
		*newline = ' ';
	return text_format("%s%s%s", exception->type ? exception->type : "An exception", text[0] ? ": " : "",
	                   text);
}

const char *exception_lead(const struct exception *related)
{
	if (text_equal(related->relation, "context"))
		return "while handling";
	return text_equal(related->relation, "member") ? "holding" : "from";
}

static void list_related(const struct exception *exception, struct strings *lines)
{
	FOREACH(related, &exception->related) {
		const struct frame *own = frames_first_users(&related->frames);
		const struct frame *frame = own ? own : frames_first_python(&related->frames);
		AUTO(free_string) char *what = describe_exception(related, false);
		AUTO(free_string) char *place = frame ? frame_describe(frame) : NULL;

		/* A worker's exception is already the headline, and its frames lead the stack. */
		if (!text_equal(related->relation, "worker"))
			strings_addf(lines, "%s %s%s%s", exception_lead(related), what, place ? ", in " : "",
			             place ? place : "");
		else if (related->origin)
			strings_addf(lines, "in %s, and again in this process", related->origin);
		list_related(related, lines);
	}
}

void draw_related_exceptions(struct screen *screen, const struct report *report, size_t room)
{
	AUTO(strings_clear) struct strings lines = { 0 };

	if (report->incident->exception)
		list_related(report->incident->exception, &lines);
	screen_list(screen, "Raised", &lines, room);
}

static void draw_whole_exception(struct screen *screen, const struct exception *exception)
{
	FOREACH(related, &exception->related) {
		AUTO(free_string) char *what = describe_exception(related, true);
		AUTO(free_string) char *title = text_format("Raised %s %s", exception_lead(related), what);

		if (screen->lines.count > 0)
			screen_end_line(screen);
		screen_pad(screen, MARGIN);
		screen_wrap(screen, STYLE_BOLD, title, UNLIMITED);
		draw_whole_stack(screen, &(struct thread){ .frames = related->frames });
		draw_whole_exception(screen, related);
	}
}

void draw_all_exceptions(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	if (report->incident->exception)
		draw_whole_exception(screen, report->incident->exception);
}
