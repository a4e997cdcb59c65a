#include "cli.h"

int verb_dump(UNUSED int argc, UNUSED char **argv)
{
	return EXIT_FAILURE;
}
