#include <spotter/base.h>

PRINTF_LIKE(2, 0) static void say_line(int error, const char *format, va_list arguments)
{
	AUTO(free_string) char *message = text_vformat(format, arguments);
	AUTO(free_string) char *printable = text_printable(message);
	AUTO(free_string)
	char *line =
		text_format("spotter: %s%s%s\n", printable, error ? ": " : "", error ? strerror(-error) : "");

	/* One write, so that the job's output cannot land in the middle. */
	write_all(STDERR_FILENO, line, strlen(line));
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
