/* The order of the report's sections, and how they share one screen. */
#include <sys/ioctl.h>

#include "sections.h"

#define DEFAULT_WIDTH 100
#define WIDTH_MAX 140 /* Beyond this, the eye loses the line. */
#define ROUNDS 3

static const struct section {
	section_function *draw;
	bool opens_paragraph;
	/* The lines it may grow to in each round of sharing. The first round must fit in one screen. */
	size_t lines[ROUNDS];
} sections[] = {
	{ draw_headline, true, { 2, 2, 2 } },
	{ draw_failure, true, { 4, 6, 8 } },
	{ draw_process, true, { 1, 2, 2 } },
	{ draw_thread, false, { 1, 1, 1 } },
	{ draw_interpreter, false, { 1, 1, 2 } },
	{ draw_when, false, { 1, 1, 2 } },
	{ draw_fault_file, false, { 2, 3, 3 } },
	{ draw_stack, true, { 8, 17, 22 } },
	{ draw_related_exceptions, true, { 1, 3, 5 } },
	{ draw_main_thread, false, { 1, 2, 2 } },
	{ draw_other_threads, false, { 1, 3, 4 } },
	{ draw_data, false, { 1, 3, 4 } },
	{ draw_changes, false, { 1, 3, 4 } },
	{ draw_open_files, false, { 2, 3, 4 } },
	{ draw_others, false, { 1, 2, 3 } },
	{ draw_consequences, false, { 2, 3, 4 } },
	{ draw_gaps, false, { 2, 3, 5 } },
	{ draw_output, true, { 3, 5, 20 } },
	/* With no lines of their own, these are for --full. */
	{ draw_all_exceptions, true, { 0 } },
	{ draw_registers, true, { 0 } },
	{ draw_all_threads, true, { 0 } },
	{ draw_other_processes, true, { 0 } },
	{ draw_all_data, true, { 0 } },
	{ draw_all_resources, true, { 0 } },
	{ draw_all_files, true, { 0 } },
	{ draw_modules, true, { 0 } },
	{ draw_setting, true, { 0 } },
	{ draw_environment, true, { 0 } },
	{ draw_next, true, { 3, 3, 3 } },
};

struct render_options render_options_for(int fd)
{
	const char *no_colour = getenv("NO_COLOR");
	struct winsize size = { 0 };

	if (!isatty(fd))
		return (struct render_options){ 0 };
	return (struct render_options){
		.colour = (!no_colour || no_colour[0] == '\0') && !text_equal(getenv("TERM"), "dumb"),
		.width = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80,
	};
}

static struct screen draw(const struct section *section, const struct report *report, size_t room)
{
	const struct render_options *options = report->options;
	struct screen screen = {
		.width = options->width > 0 ? MIN(options->width, WIDTH_MAX) : DEFAULT_WIDTH,
		.colour = options->colour,
		.may_overflow = options->full,
	};

	if (room > 0)
		section->draw(&screen, report, room);
	while (screen.lines.count > room)
		free(screen.lines.items[--screen.lines.count]);
	return screen;
}

static void share_lines(const struct report *report, size_t *rooms)
{
	size_t wanted[COUNT(sections)];
	size_t left = RENDER_MAX_LINES + 1; /* No blank line comes before the first paragraph. */
	bool paragraph_counted = false;

	for (size_t i = 0; i < COUNT(sections); i++) {
		AUTO(screen_clear)
		struct screen screen = draw(&sections[i], report, sections[i].lines[ROUNDS - 1]);
		wanted[i] = screen.lines.count;
		paragraph_counted = paragraph_counted && !sections[i].opens_paragraph;
		if (wanted[i] > 0 && !paragraph_counted) {
			paragraph_counted = true;
			left--;
		}
	}
	for (size_t round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < COUNT(sections); i++) {
			size_t more = MIN(MIN(wanted[i], sections[i].lines[round]) - rooms[i], left);
			rooms[i] += more;
			left -= more;
		}
	/* Less room could change the drawing of a section that got all it wanted. */
	for (size_t i = 0; i < COUNT(sections); i++)
		if (rooms[i] == wanted[i] && wanted[i] > 0)
			rooms[i] = sections[i].lines[ROUNDS - 1];
}

void render_incident(FILE *out, const struct incident *incident, const struct render_options *options)
{
	const struct report report = { .incident = incident, .options = options };
	size_t rooms[COUNT(sections)] = { 0 };
	bool blank_due = false;

	if (!options->full)
		share_lines(&report, rooms);
	for (size_t i = 0; i < COUNT(sections); i++) {
		AUTO(screen_clear)
		struct screen screen = draw(&sections[i], &report, options->full ? UNLIMITED : rooms[i]);

		blank_due = blank_due || (i > 0 && sections[i].opens_paragraph);
		FOREACH(line, &screen.lines) {
			fprintf(out, "%s%s\n", blank_due ? "\n" : "", *line);
			blank_due = false;
		}
	}
}
