#include <getopt.h>

#include "cli.h"

int usage_error(const char *verb, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO(free_string) char *message = text_vformat(format, arguments);
	va_end(arguments);

	say("%s", message);
	fprintf(stderr, "Try 'spotter %s%s--help'.\n", verb ? verb : "", verb ? " " : "");
	return EXIT_USAGE;
}

int usage_error_from_getopt(const char *verb, int result, char **argv)
{
	const char *word = argv[optind - 1];
	if (result == ':')
		return usage_error(verb, "%s needs a value", word);
	if (optopt > ' ' && optopt <= '~' && !text_after_prefix(word, "--"))
		return usage_error(verb, "unknown option -%c", optopt);
	if (optopt != 0)
		return usage_error(verb, "%.*s takes no value", (int)strcspn(word, "="), word);
	return usage_error(verb, "unknown or ambiguous option %s", word);
}
