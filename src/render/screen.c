#include <locale.h>
#include <wchar.h>

#include "screen.h"

#define DEFAULT_WIDTH 100
#define WIDTH_MAX 140 /* Beyond this, the eye loses the line. */
#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH (sizeof(ELLIPSIS) - 1)

/* Never less than a terminal gives it, whatever our own locale is. */
static size_t character_width(const char *character, size_t length)
{
	static locale_t utf8;
	wchar_t code = 0;

	if (length < 3)
		return 1;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	if (!utf8)
		return 2;

	locale_t previous = uselocale(utf8);
	int width = mbrtowc(&code, character, length, &(mbstate_t){ 0 }) == length ? wcwidth(code) : -1;
	uselocale(previous);
	return width == 0 || width == 1 ? 1 : 2;
}

static size_t character_length(const char *text)
{
	size_t length = utf8_character_length(text, strnlen(text, 4));
	return MAX(length, 1);
}

/* How many bytes of printable text fit in `width` columns. */
static size_t measure(const char *text, size_t width, size_t *ret_used)
{
	size_t bytes = 0;

	for (*ret_used = 0; text[bytes] != '\0';) {
		size_t length = character_length(text + bytes);
		size_t columns = character_width(text + bytes, length);
		if (*ret_used + columns > width)
			break;
		*ret_used += columns;
		bytes += length;
	}
	return bytes;
}

size_t text_width(const char *text)
{
	AUTO(free_string) char *printable = text_printable(text);
	size_t used = 0;
	measure(printable, UNLIMITED, &used);
	return used;
}

char *text_fit_start(const char *text, size_t width)
{
	AUTO(free_string) char *printable = text_printable(text);
	size_t used = 0;

	if (printable[measure(printable, width, &used)] == '\0')
		return TAKE(printable);
	if (width <= ELLIPSIS_WIDTH)
		return text_copy_n(ELLIPSIS, width);
	return text_format("%.*s" ELLIPSIS, (int)measure(printable, width - ELLIPSIS_WIDTH, &used),
	                   printable);
}

char *text_fit_end(const char *text, size_t width)
{
	AUTO(free_string) char *printable = text_printable(text);
	size_t left = text_width(printable);
	const char *end = printable;

	if (left <= width || width <= ELLIPSIS_WIDTH)
		return text_fit_start(printable, width);
	while (left > width - ELLIPSIS_WIDTH) {
		size_t length = character_length(end);
		left -= character_width(end, length);
		end += length;
	}
	return text_format(ELLIPSIS "%s", end);
}

struct screen screen_for(const struct render_options *options)
{
	return (struct screen){
		.width = options->width > 0 ? MIN(options->width, WIDTH_MAX) : DEFAULT_WIDTH,
		.colour = options->colour,
		.may_overflow = options->full,
	};
}

void screen_clear(struct screen *screen)
{
	strings_clear(&screen->lines);
	buffer_clear(&screen->line);
	screen->column = 0;
}

static size_t columns_left(const struct screen *screen)
{
	return screen->width > screen->column ? screen->width - screen->column : 0;
}

void screen_put(struct screen *screen, enum style style, const char *text)
{
	static const char *const codes[] = { [STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_ALARM] = "1;31" };
	AUTO(free_string)
	char *fitted = text_fit_start(text, screen->may_overflow ? UNLIMITED : columns_left(screen));

	if (screen->colour && style != STYLE_PLAIN && fitted[0] != '\0')
		buffer_addf(&screen->line, "\033[%sm%s\033[0m", codes[style], fitted);
	else
		buffer_add_text(&screen->line, fitted);
	screen->column += text_width(fitted);
}

void screen_pad(struct screen *screen, size_t column)
{
	for (; screen->column < column && (screen->may_overflow || columns_left(screen) > 0);
	     screen->column++)
		buffer_add_text(&screen->line, " ");
}

void screen_end_line(struct screen *screen)
{
	struct buffer *line = &screen->line;

	while (line->length > 0 && line->data[line->length - 1] == ' ')
		line->data[--line->length] = '\0';
	strings_take(&screen->lines, buffer_take(line));
	screen->column = 0;
}

/* The bytes for this line: whole words, if even one fits. */
static size_t find_break(const struct screen *screen, const char *text)
{
	size_t used = 0;
	size_t fitting = measure(text, columns_left(screen), &used);

	if (text[fitting] == '\0')
		return fitting;
	for (size_t i = fitting; i > 0; i--)
		if (text[i] == ' ')
			return i;
	return screen->may_overflow ? strcspn(text + 1, " ") + 1 : fitting;
}

void screen_wrap(struct screen *screen, enum style style, const char *text, size_t room)
{
	AUTO(free_string) char *printable = text_printable(text);
	size_t indent = screen->column;
	const char *rest = printable;

	do {
		screen_pad(screen, indent);
		size_t length = screen->lines.count + 1 < room ? find_break(screen, rest) : 0;
		if (length == 0)
			length = strlen(rest);
		AUTO(free_string) char *piece = text_copy_n(rest, length);
		screen_put(screen, style, piece);
		screen_end_line(screen);
		rest += length + strspn(rest + length, " ");
	} while (*rest != '\0');
}

void screen_start_labelled(struct screen *screen, const char *label)
{
	screen_pad(screen, MARGIN);
	screen_put(screen, STYLE_BOLD, label);
	screen_pad(screen, FIELD_COLUMN);
}

void screen_start_field(struct screen *screen, const char *label)
{
	screen_start_labelled(screen, label && screen->lines.count == 0 ? label : "");
}

void screen_field(struct screen *screen, const char *label, enum style style, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO(free_string) char *text = text_vformat(format, arguments);
	va_end(arguments);

	screen_start_field(screen, label);
	screen_put(screen, style, text);
	screen_end_line(screen);
}

void screen_list(struct screen *screen, const char *label, const struct strings *items, size_t room)
{
	for (size_t i = 0; i < items->count && screen->lines.count < room; i++) {
		size_t lines_left = room - screen->lines.count;
		size_t after = items->count - i - 1;

		if (lines_left == 1 && after > 0 && i > 0) {
			screen_field(screen, label, STYLE_DIM, "... and %zu more", after + 1);
			return;
		}
		screen_start_field(screen, label);
		screen_wrap(screen, STYLE_PLAIN, items->items[i], lines_left > after ? room - after : 0);
	}
}

size_t screen_field_width(const struct screen *screen)
{
	if (screen->may_overflow)
		return UNLIMITED;
	return screen->width > FIELD_COLUMN ? screen->width - FIELD_COLUMN : 0;
}
