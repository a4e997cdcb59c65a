/* Draws sections of the text report on a screen too wide to wrap, and reads them back by their columns. */
#include "incident.h"

#define LINES_MAX ((size_t)2000)
#define ROOM 12 /* items of a list, beyond which the section counts them */

static struct screen draw_unwrapped(const struct incident *incident, section_function *draw,
                                    enum extent extent)
{
	const struct render_options options = { .full = extent == AS_IN_FULL };
	struct screen screen = { .width = UNLIMITED / 2, .may_overflow = options.full };

	draw(&screen, &(struct report){ .incident = incident, .options = &options },
	     options.full ? UNLIMITED : ROOM);
	return screen;
}

static const char *after_indent(const char *line)
{
	return line + strspn(line, " ");
}

static const char *value_of(const char *line)
{
	return line + strnlen(line, FIELD_COLUMN);
}

struct strings passage_lines(const struct incident *incident, section_function *draw, enum extent extent)
{
	AUTO(screen_clear) struct screen screen = draw_unwrapped(incident, draw, extent);
	struct strings lines = { 0 };

	FOREACH(line, &screen.lines)
		strings_add(&lines, after_indent(*line));
	return lines;
}

void write_fields(struct incident_page *page, section_function *draw, enum extent extent)
{
	AUTO(screen_clear) struct screen screen = draw_unwrapped(page->incident, draw, extent);

	FOREACH(line, &screen.lines) {
		const char *start = after_indent(*line);
		const char *end = value_of(*line);
		while (end > start && end[-1] == ' ')
			end--;
		AUTO(free_string)
		char *label = end > start ? text_copy_n(start, (size_t)(end - start)) : NULL;
		if (label)
			MARKUP(page->out, "<dt>%s</dt>", label);
		MARKUP(page->out, "<dd>");
		markup_prose(page->out, value_of(*line));
		MARKUP(page->out, "</dd>\n");
	}
}

void write_values(struct incident_page *page, section_function *draw, enum extent extent)
{
	AUTO(screen_clear) struct screen screen = draw_unwrapped(page->incident, draw, extent);

	FOREACH(line, &screen.lines) {
		MARKUP(page->out, "<p>");
		markup_prose(page->out, value_of(*line));
		MARKUP(page->out, "</p>\n");
	}
}

static bool is_title(const char *line)
{
	return strspn(line, " ") == MARGIN;
}

void write_listings(struct incident_page *page, section_function *draw, bool printed)
{
	AUTO(screen_clear) struct screen screen = draw_unwrapped(page->incident, draw, AS_IN_FULL);
	size_t shown = MIN(screen.lines.count, LINES_MAX);

	for (size_t i = 0; i < shown;) {
		MARKUP(page->out, "<details class=\"listing%s\"><summary>%s</summary><ul class=\"mono\">\n",
		       printed ? " printed" : "", after_indent(screen.lines.items[i]));
		for (i++; i < shown && !is_title(screen.lines.items[i]); i++)
			if (screen.lines.items[i][0] != '\0')
				MARKUP(page->out, "<li>%s</li>\n", after_indent(screen.lines.items[i]));
		if (i == shown && shown < screen.lines.count)
			MARKUP(page->out, "<li>... and %zu more lines, which spotter show --full has</li>\n",
			       screen.lines.count - shown);
		MARKUP(page->out, "</ul></details>\n");
	}
}
