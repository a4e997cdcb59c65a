/* The order of the report's sections, and how they share one screen. */
#include <sys/ioctl.h>

#include "sections.h"

#define ROUNDS 4

static const struct section {
	section_function *draw;
	bool opens_paragraph;
	/* The lines it may grow to in each round of sharing. The first round must fit in one screen. */
	size_t lines[ROUNDS];
} sections[] = {
	{ draw_headline, true, { 2, 2, 2, 2 } },
	{ draw_failure, true, { 4, 6, 6, 8 } },
	{ draw_cause, true, { 4, 6, 7, 10 } },
	{ draw_further_findings, false, { 2, 3, 5, 6 } },
	{ draw_recurrence, false, { 2, 2, 3, 3 } },
	{ draw_process, true, { 1, 1, 2, 2 } },
	{ draw_thread, false, { 1, 1, 1, 1 } },
	{ draw_wait, false, { 2, 2, 3, 3 } },
	{ draw_signal, false, { 0, 0, 1, 1 } },
	{ draw_interpreter, false, { 0, 0, 1, 2 } },
	{ draw_when, false, { 0, 0, 1, 2 } },
	{ draw_fault_file, false, { 0, 2, 3, 3 } },
	{ draw_stack, true, { 8, 12, 17, 22 } },
	{ draw_groups, true, { 6, 14, 20, 24 } },
	{ draw_related_exceptions, true, { 1, 2, 3, 5 } },
	{ draw_main_thread, false, { 1, 2, 2, 2 } },
	{ draw_other_threads, false, { 0, 0, 3, 4 } },
	{ draw_data, false, { 1, 3, 3, 4 } },
	{ draw_changes, false, { 1, 2, 3, 4 } },
	{ draw_open_files, false, { 0, 2, 3, 4 } },
	{ draw_others, false, { 0, 1, 2, 3 } },
	{ draw_consequences, false, { 1, 2, 3, 4 } },
	{ draw_gaps, false, { 1, 2, 3, 5 } },
	{ draw_output, true, { 0, 3, 5, 20 } },
	/* With no lines of their own, these are for --full. */
	{ draw_all_exceptions, true, { 0 } },
	{ draw_fault, true, { 0 } },
	{ draw_registers, true, { 0 } },
	{ draw_all_threads, true, { 0 } },
	{ draw_opens, true, { 0 } },
	{ draw_other_processes, true, { 0 } },
	{ draw_all_data, true, { 0 } },
	{ draw_all_resources, true, { 0 } },
	{ draw_all_files, true, { 0 } },
	{ draw_modules, true, { 0 } },
	{ draw_setting, true, { 0 } },
	{ draw_environment, true, { 0 } },
	{ draw_advice, true, { 3, 4, 5, 6 } },
	{ draw_more, false, { 2, 3, 3, 3 } },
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
	struct screen screen = screen_for(report->options);

	if (room > 0)
		section->draw(&screen, report, room);
	while (screen.lines.count > room)
		free(screen.lines.items[--screen.lines.count]);
	return screen;
}

static size_t count_lines(const struct section *section, const struct report *report, size_t room)
{
	AUTO(screen_clear) struct screen screen = draw(section, report, room);
	return screen.lines.count;
}

/* With the blank lines between paragraphs. */
static size_t count_total(const size_t *used)
{
	size_t total = 0;
	bool blank_due = false;

	for (size_t i = 0; i < COUNT(sections); i++) {
		blank_due = blank_due || (i > 0 && sections[i].opens_paragraph);
		if (used[i] > 0) {
			total += used[i] + blank_due;
			blank_due = false;
		}
	}
	return total;
}

/* A section is charged for what it draws, which may be less than its room. */
static void share_lines(const struct report *report, size_t *rooms)
{
	size_t used[COUNT(sections)] = { 0 };

	for (size_t round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < COUNT(sections); i++) {
			size_t before = used[i];

			for (size_t room = sections[i].lines[round]; room > rooms[i]; room--) {
				used[i] = count_lines(&sections[i], report, room);
				if (count_total(used) <= RENDER_MAX_LINES) {
					rooms[i] = room;
					break;
				}
				used[i] = before;
				/* A section's first allowance is the least in which it makes sense. */
				if (rooms[i] == 0 && round > 0)
					break;
			}
		}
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
