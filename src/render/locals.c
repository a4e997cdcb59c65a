/* The few lines that a Python frame's values get, with those that can name a sample first. */
#include "sections.h"

#define VALUE_WIDTH_MAX ((size_t)56)

enum interest {
	NAMES_A_FILE,
	IS_A_NUMBER,
	IS_DATA,
	IS_OPAQUE,
};

static enum interest interest_of(const char *value)
{
	if (!value)
		return IS_OPAQUE;
	if (value[0] == '<')
		return strstr(value, " name=") ? NAMES_A_FILE : IS_OPAQUE;
	if ((value[0] == '\'' && strpbrk(value, "/.")) || text_after_prefix(value, "PosixPath("))
		return NAMES_A_FILE;
	return value[strspn(value, "-0123456789")] == '\0' ? IS_A_NUMBER : IS_DATA;
}

static char *describe_local(const struct pair *local, enum interest interest, size_t width)
{
	size_t room = width - MIN(width, text_width(local->name) + strlen(" = ,"));
	/* The end of a path is what tells it from its neighbours. */
	AUTO(free_string)
	char *value = interest == NAMES_A_FILE ? text_fit_end(local->value, room)
	                                       : text_fit_start(local->value, MIN(room, VALUE_WIDTH_MAX));
	return text_format("%s = %s", local->name, value);
}

struct strings locals_lines(const struct pairs *locals, size_t width, size_t room)
{
	struct strings lines = { 0 };

	for (enum interest interest = NAMES_A_FILE; interest < IS_OPAQUE; interest++)
		FOREACH(local, locals) {
			if (interest_of(local->value) != interest)
				continue;
			AUTO(free_string) char *text = describe_local(local, interest, width);
			char **line = lines.items;
			size_t index = 0;
			while (index < lines.count &&
			       text_width(line[index]) + strlen(", ") + text_width(text) > width)
				index++;
			if (index < lines.count)
				text_replace(&line[index], text_format("%s, %s", line[index], text));
			else if (lines.count < room)
				strings_take(&lines, TAKE(text));
		}
	return lines;
}
