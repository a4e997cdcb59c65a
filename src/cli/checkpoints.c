#include "cli.h"

int verb_checkpoints(UNUSED int argc, UNUSED char **argv)
{
	return EXIT_FAILURE;
}
