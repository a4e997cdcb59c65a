#include "cli.h"

int verb_groups(UNUSED int argc, UNUSED char **argv)
{
	return EXIT_FAILURE;
}
