/* spotter export */
#include "cli.h"

int verb_export(UNUSED int argc, UNUSED char **argv)
{
	return usage_error(NULL, "export is not built yet");
}
