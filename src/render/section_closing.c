/* The job's last words, what could not be read, and where to look next. */
#include "sections.h"
#include "words.h"

#define OUTPUT_INDENT ((size_t)4)
#define CRASH_OUTPUT_LINES ((size_t)6)
#define REPEATED_OUTPUT_LINES ((size_t)4)

static size_t useful_output_lines(const struct report *report)
{
	const struct incident *incident = report->incident;
	bool aborted = incident->signal && text_equal(incident->signal->name, "SIGABRT");

	/* A program says why before it aborts or exits, but not before a fault. */
	if (report->options->full)
		return UNLIMITED;
	if (report->options->output_just_seen)
		return aborted ? REPEATED_OUTPUT_LINES : 0;
	return aborted || (incident->kind == INCIDENT_EXIT && !incident->exception) ? UNLIMITED
	                                                                            : CRASH_OUTPUT_LINES;
}

static bool is_blank(const char *line)
{
	return line[strspn(line, " \t")] == '\0';
}

static char *expand_tabs(const char *line)
{
	struct buffer expanded = { 0 };

	for (; *line != '\0'; line++)
		buffer_add(&expanded, *line == '\t' ? "    " : line, *line == '\t' ? 4 : 1);
	return buffer_take(&expanded);
}

void draw_output(struct screen *screen, const struct report *report, size_t room)
{
	const struct strings *output = &report->incident->output;
	bool full = report->options->full;
	size_t wanted = MIN(useful_output_lines(report), room - 1);
	size_t first = output->count;
	size_t found = 0;

	while (first > 0 && found < wanted)
		found += !is_blank(output->items[--first]);
	if (found == 0)
		return;

	screen_start_field(screen, "Last output");
	screen_end_line(screen);
	for (size_t i = first; i < output->count; i++) {
		AUTO(free_string) char *line = expand_tabs(output->items[i]);
		if (is_blank(line) && !full)
			continue;
		screen_pad(screen, OUTPUT_INDENT);
		screen_put(screen, STYLE_PLAIN, line);
		screen_end_line(screen);
	}
}

void draw_gaps(struct screen *screen, const struct report *report, size_t room)
{
	screen_list(screen, "Not known", &report->incident->gaps, room);
}

void draw_more(struct screen *screen, const struct report *report, size_t room)
{
	const struct render_options *options = report->options;
	AUTO(buffer_clear) struct buffer command = { 0 };

	if (options->not_stored) {
		screen_start_field(screen, "Not stored");
		screen_wrap(screen, STYLE_PLAIN, "This report is the only record of the incident.", room);
		return;
	}
	if (options->full || !report->incident->id)
		return;

	/* What another rank did first matters more than the details of this one. */
	const char *root = report->incident->launch ? report->incident->caused_by : NULL;
	AUTO(free_string) char *id = words_quote(root ? root : report->incident->id);
	buffer_addf(&command, "spotter show %s%s", id, root ? "" : " --full");
	screen_start_field(screen, root ? "First failure" : "More");
	if (options->state_dir) {
		AUTO(free_string) char *directory = words_quote(options->state_dir);
		/* A path broken over lines could not be pasted, and the reader has just typed it. */
		bool fits = text_width(directory) + strlen("--state-dir ") <= screen_field_width(screen);
		bool on_one_line = command.length + strlen(" --state-dir ") + text_width(directory) <=
		                   screen_field_width(screen);
		if (fits && !on_one_line) {
			buffer_add_text(&command, " \\");
			screen_put(screen, STYLE_PLAIN, command.data);
			screen_end_line(screen);
			screen_field(screen, NULL, STYLE_PLAIN, "--state-dir %s", directory);
			return;
		}
		buffer_addf(&command, " --state-dir %s", fits ? directory : "DIR");
	}
	screen_wrap(screen, STYLE_PLAIN, command.data, room);
}
