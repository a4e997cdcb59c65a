#include "cli.h"

int verb_status(UNUSED int argc, UNUSED char **argv)
{
	return EXIT_FAILURE;
}
