#include "cli.h"

int verb_attach(UNUSED int argc, UNUSED char **argv)
{
	return EXIT_FAILURE;
}
