/* Lines of a known width. All text enters through here, and is made inert as it does. */
#pragma once

#include <spotter/render.h>

#define MARGIN ((size_t)2)
#define FIELD_COLUMN ((size_t)17)
#define UNLIMITED SIZE_MAX

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_ALARM,
};

struct screen {
	size_t width;
	bool colour;
	bool may_overflow; /* nothing is cut to fit */
	struct strings lines;
	struct buffer line;
	size_t column;
};

struct screen screen_for(const struct render_options *options);
void screen_clear(struct screen *screen);
/* Adds to the current line as much as fits. */
void screen_put(struct screen *screen, enum style style, const char *text);
void screen_pad(struct screen *screen, size_t column);
void screen_end_line(struct screen *screen);
/* Wraps the text under the current column, until the screen has `room` lines, and ends the line. */
void screen_wrap(struct screen *screen, enum style style, const char *text, size_t room);
/* Starts a line of a field. Its label, which may be NULL, is shown if this is the screen's first line. */
void screen_start_field(struct screen *screen, const char *label);
/* The same, with a label on any line. */
void screen_start_labelled(struct screen *screen, const char *label);
/* A field of one line. */
PRINTF_LIKE(4, 5)
void screen_field(struct screen *screen, const char *label, enum style style, const char *format, ...);
/* A field with an item to a line. Those beyond `room` are counted. */
void screen_list(struct screen *screen, const char *label, const struct strings *items, size_t room);
/* The columns left for a field's text. */
size_t screen_field_width(const struct screen *screen);

/* These measure and return the text as text_printable() spells it. */
size_t text_width(const char *text);
char *text_fit_start(const char *text, size_t width); /* "the sta..." */
char *text_fit_end(const char *text, size_t width);   /* "...e end" */
/* Fits a shortened name in `width` columns: namespaces go first, then the scopes in the middle. */
char *symbol_fit(const char *name, size_t width);
