#include "cli.h"

int verb_runs(UNUSED int argc, UNUSED char **argv)
{
	return EXIT_FAILURE;
}
