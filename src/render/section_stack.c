/* The stack of the thread that failed. */
#include <inttypes.h>

#include "fold.h"
#include "sections.h"

#define NAME_COLUMN ((size_t)7)
#define DETAIL_COLUMN (NAME_COLUMN + MARGIN)
#define LOCALS_LINES_MAX 2
#define DETAILED_FRAMES_MAX 4

bool stack_matters(const struct incident *incident)
{
	if (incident->threads.count == 0 || incident->threads.items[0].frames.count == 0)
		return false;
	return incident->kind != INCIDENT_EXIT || incident->exception ||
	       frames_exit_caller(&incident->threads.items[0].frames, incident->process.executable);
}

static void add_source(struct buffer *place, const struct frame *frame, bool whole)
{
	const char *library = frame_library_file(frame);

	buffer_add_text(place, whole ? frame->file : library ? library : path_base_name(frame->file));
	if (frame->line.known)
		buffer_addf(place, ":%" PRId64, frame->line.value);
}

/* The runtime's own source lines are of no use to someone who only called it. */
char *frame_short_place(const struct frame *frame, size_t width)
{
	AUTO(buffer_clear) struct buffer place = { 0 };
	const char *module = frame->module ? path_base_name(frame->module) : NULL;

	if (frame->file && !frame_is_system(frame)) {
		add_source(&place, frame, false);
		if (module && text_width(place.data) + text_width(module) + strlen(" in ") <= width)
			buffer_addf(&place, " in %s", module);
	} else if (module) {
		buffer_add_text(&place, module);
		if (!frame->function && frame->offset.known)
			buffer_addf(&place, " +0x%" PRIx64, frame->offset.value);
	} else if (frame->address.known) {
		buffer_addf(&place, "0x%" PRIx64 ", in no known file", frame->address.value);
	}
	return text_fit_end(place.data ? place.data : "", width);
}

static void start_frame(struct screen *screen, const struct frame *frame)
{
	screen_pad(screen, MARGIN);
	screen_put(screen, STYLE_DIM, frame->kind == FRAME_PYTHON ? "Py" : "C");
	screen_pad(screen, NAME_COLUMN);
}

static void draw_note(struct screen *screen, const char *lead, const char *note)
{
	screen_pad(screen, NAME_COLUMN);
	screen_put(screen, STYLE_DIM, lead);
	screen_put(screen, STYLE_DIM, note);
	screen_end_line(screen);
}

static void draw_ending(struct screen *screen, const struct thread *thread)
{
	if (thread->cut_short)
		draw_note(screen, "... the stack ends early: ", thread->cut_short);
}

struct columns {
	size_t name;
	size_t place;
};

static struct columns measure_columns(const struct rows *rows, size_t screen_width)
{
	size_t available = screen_width > NAME_COLUMN + MARGIN ? screen_width - NAME_COLUMN - MARGIN : 0;
	size_t longest_name = 0;
	size_t longest_place = 0;

	FOREACH(row, rows) {
		AUTO(free_string) char *name = row->frame ? frame_name(row->frame) : NULL;
		size_t width = text_width(name ? name : NO_SYMBOL);
		longest_name = MAX(longest_name, width);
	}
	size_t place_limit = available - MIN(longest_name, available * 11 / 20);
	FOREACH(row, rows) {
		AUTO(free_string)
		char *place = row->frame && row->frame->function ? frame_short_place(row->frame, place_limit)
		                                                 : NULL;
		size_t width = place ? text_width(place) : 0;
		longest_place = MAX(longest_place, width);
	}
	return (struct columns){ .name = MIN(longest_name, available - longest_place), .place = place_limit };
}

static void draw_frame(struct screen *screen, const struct frame *frame, struct columns columns,
                       bool stressed)
{
	AUTO(free_string) char *name = frame_name(frame);
	AUTO(free_string) char *fitted = symbol_fit(name ? name : NO_SYMBOL, columns.name);
	AUTO(free_string) char *place = frame_short_place(frame, name ? columns.place : UNLIMITED);
	size_t place_column = NAME_COLUMN + columns.name + MARGIN;

	start_frame(screen, frame);
	screen_put(screen, stressed ? STYLE_BOLD : STYLE_PLAIN, fitted);
	/* Module and offset are all that a nameless frame has, so they may move left. */
	if (place_column + text_width(place) > screen->width)
		place_column = screen->width - MIN(screen->width, text_width(place));
	screen_pad(screen, MAX(place_column, screen->column + 1));
	AUTO(free_string) char *rest = text_fit_end(place, screen->width - screen->column);
	screen_put(screen, stressed ? STYLE_PLAIN : STYLE_DIM, rest);
	screen_end_line(screen);
}

static void draw_detail(struct screen *screen, enum style style, const char *text)
{
	screen_pad(screen, DETAIL_COLUMN);
	screen_put(screen, style, text);
	screen_end_line(screen);
}

static void draw_whole_details(struct screen *screen, const struct frame *frame)
{
	if (frame->source)
		draw_detail(screen, STYLE_DIM, frame->source);
	FOREACH(local, &frame->locals) {
		AUTO(free_string)
		char *text = text_format("%s = %s", local->name, local->value ? local->value : "?");
		draw_detail(screen, STYLE_PLAIN, text);
	}
	if (frame->omitted_after.known) {
		AUTO(free_string)
		char *note = text_format("%" PRId64 " frames are not recorded", frame->omitted_after.value);
		draw_note(screen, "... ", note);
	}
}

char *frame_whole_place(const struct frame *frame)
{
	struct buffer place = { 0 };

	if (frame->file) {
		buffer_add_text(&place, "  at ");
		add_source(&place, frame, true);
	}
	if (frame->module)
		buffer_addf(&place, "  in %s", frame->module);
	if (frame->offset.known)
		buffer_addf(&place, " +0x%" PRIx64, frame->offset.value);
	if (frame->address.known)
		buffer_addf(&place, "  [0x%" PRIx64 "]", frame->address.value);
	buffer_add_text(&place, frame->inlined ? "  (inlined)" : "");
	buffer_add_text(&place, frame->guessed ? "  (inferred)" : "");
	buffer_add_text(&place, frame->inherited ? "  (inherited from the parent)" : "");
	return buffer_take(&place);
}

void draw_whole_stack(struct screen *screen, const struct thread *thread)
{
	FOREACH(frame, &thread->frames) {
		AUTO(free_string) char *place = frame_whole_place(frame);
		const char *name = frame->qualified_name ? frame->qualified_name : frame->function;

		start_frame(screen, frame);
		screen_put(screen, STYLE_PLAIN, name ? name : NO_SYMBOL);
		screen_put(screen, STYLE_DIM, place);
		screen_end_line(screen);
		draw_whole_details(screen, frame);
	}
	draw_ending(screen, thread);
}

/* The lines under a frame. */
struct detail {
	const struct frame *frame;
	bool source;
	size_t locals;
};

static size_t locals_width(const struct screen *screen)
{
	return screen->width - MIN(screen->width, DETAIL_COLUMN);
}

static size_t count_locals_lines(const struct screen *screen, const struct frame *frame)
{
	AUTO(strings_clear)
	struct strings lines = locals_lines(&frame->locals, locals_width(screen), LOCALS_LINES_MAX);
	return lines.count;
}

/* Values come before source, since the reader has the source. */
static void share_details(const struct screen *screen, const struct rows *rows, size_t room,
                          struct detail *details)
{
	size_t count = 0;

	FOREACH(row, rows)
		if (row->frame && frame_is_users(row->frame) && count < DETAILED_FRAMES_MAX)
			details[count++].frame = row->frame;
	FOREACH(row, rows)
		if (row->frame && row->frame->kind == FRAME_PYTHON && count == 0)
			details[count++].frame = row->frame;

	for (size_t round = 0; round < LOCALS_LINES_MAX; round++)
		for (size_t i = 0; i < count; i++) {
			struct detail *detail = &details[i];
			bool near = i < 2;
			if (room > 0 && (round == 0 || near) &&
			    count_locals_lines(screen, detail->frame) > round) {
				detail->locals++;
				room--;
			}
			if (room > 0 && !detail->source && detail->frame->source &&
			    (i == 0 || (round > 0 && near))) {
				detail->source = true;
				room--;
			}
		}
}

static void draw_details(struct screen *screen, const struct detail *detail)
{
	AUTO(strings_clear)
	struct strings lines = locals_lines(&detail->frame->locals, locals_width(screen), detail->locals);

	if (detail->source)
		draw_detail(screen, STYLE_DIM, detail->frame->source);
	FOREACH(line, &lines)
		draw_detail(screen, STYLE_PLAIN, *line);
}

static void draw_folded_stack(struct screen *screen, const struct thread *thread, size_t room)
{
	struct detail details[DETAILED_FRAMES_MAX] = { 0 };
	const struct frame *own = frames_first_own(&thread->frames);

	room -= thread->cut_short != NULL;
	size_t kept_for_details = frames_first_python(&thread->frames) ? room / 4 : 0;
	AUTO(rows_clear) struct rows rows = stack_fold(&thread->frames, room - kept_for_details);
	struct columns columns = measure_columns(&rows, screen->width);
	share_details(screen, &rows, room - rows.count, details);

	FOREACH(row, &rows) {
		if (!row->frame) {
			draw_note(screen, "... ", row->note);
			continue;
		}
		draw_frame(screen, row->frame, columns, row->frame == own || frame_is_users(row->frame));
		FOREACH_ARRAY(detail, details)
			if (detail->frame == row->frame)
				draw_details(screen, detail);
	}
	draw_ending(screen, thread);
}

void draw_stack(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	const struct thread *thread = incident->threads.items;

	if (report->options->full && incident->threads.count > 0) {
		draw_whole_stack(screen, thread);
		return;
	}
	if (!stack_matters(incident)) {
		if (incident->kind == INCIDENT_CRASH && incident->threads.count > 0)
			draw_ending(screen, thread);
		return;
	}

	draw_folded_stack(screen, thread, room);
}
