#include "cli.h"

int verb_diff(UNUSED int argc, UNUSED char **argv)
{
	return EXIT_FAILURE;
}
