/* spotter report */
#include "cli.h"

int verb_report(UNUSED int argc, UNUSED char **argv)
{
	return usage_error(NULL, "report is not built yet");
}
