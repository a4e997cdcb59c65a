#include <getopt.h>
#include <locale.h>

#include "live.h"

static const struct option options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "state-dir", required_argument, NULL, 's' },
	{ "full", no_argument, NULL, 'f' },
	{ "json", no_argument, NULL, 'j' },
};

static int take_option(const struct live_verb *verb, int code, struct live_arguments *ret)
{
	switch (code) {
	case 'h':
		printf("%s"
		       "      --state-dir DIR  The history that the run writes to\n"
		       "  -h, --help           Print this help\n",
		       verb->help);
		return EXIT_SUCCESS;
	case 'f':
		ret->full = true;
		return PROCEED;
	case 'j':
		ret->json = true;
		return PROCEED;
	case 's':
		ret->state_dir = optarg;
		return optarg[0] ? PROCEED : usage_error(verb->name, "--state-dir needs a value");
	default:
		return EXIT_USAGE;
	}
}

int live_parse(const struct live_verb *verb, int argc, char **argv, struct live_arguments *ret)
{
	struct option table[COUNT(options) + 1] = { 0 };
	size_t count = 0;

	FOREACH_ARRAY(option, options)
		if (strchr("hs", option->val) || strchr(verb->options, option->val))
			table[count++] = *option;
	for (int code; (code = option_next(verb->name, argc, argv, ":h", table)) != -1;) {
		int status = take_option(verb, code, ret);
		if (status != PROCEED)
			return status;
	}

	ret->operands = argv + optind;
	ret->operand_count = (size_t)(argc - optind);
	if (ret->operand_count > verb->operands_max)
		return usage_error(verb->name, "unexpected argument '%s'", ret->operands[verb->operands_max]);
	if (ret->operand_count > 0 && ret->operands[0][0] == '\0')
		return usage_error(verb->name, "RUN is empty");
	setlocale(LC_CTYPE, "C.UTF-8");
	return PROCEED;
}
