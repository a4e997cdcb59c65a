/* spotter prune */
#include "cli.h"

int verb_prune(UNUSED int argc, UNUSED char **argv)
{
	return usage_error(NULL, "prune is not built yet");
}
