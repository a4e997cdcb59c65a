#include "cli.h"

int verb_detach(UNUSED int argc, UNUSED char **argv)
{
	return EXIT_FAILURE;
}
