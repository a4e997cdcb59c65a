#include <spotter/base.h>

#define PREFIX "spotter: "

static char said[2 * KIB];

const char *said_so_far(void)
{
	return said[0] != '\0' ? said : NULL;
}

static void remember(const char *line)
{
	size_t used = strlen(said);

	if (used + strlen(line) < sizeof(said))
		memcpy(said + used, line, strlen(line) + 1);
}

PRINTF_LIKE(2, 0) static void say_line(int error, const char *format, va_list arguments)
{
	AUTO(free_string) char *message = text_vformat(format, arguments);
	AUTO(free_string) char *printable = text_printable(message);
	AUTO(free_string)
	char *line =
		text_format(PREFIX "%s%s%s\n", printable, error ? ": " : "", error ? strerror(-error) : "");

	/* One write, so that the job's output cannot land in the middle. */
	write_all(STDERR_FILENO, line, strlen(line));
	remember(line + strlen(PREFIX));
}

void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	say_line(0, format, arguments);
	va_end(arguments);
}

int say_error(int error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	say_line(error, format, arguments);
	va_end(arguments);
	return error;
}
