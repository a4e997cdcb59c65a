/* spotter metrics */
#include "cli.h"

int verb_metrics(UNUSED int argc, UNUSED char **argv)
{
	return usage_error(NULL, "metrics is not built yet");
}
