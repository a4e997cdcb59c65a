/* spotter doctor */
#include "cli.h"

int verb_doctor(UNUSED int argc, UNUSED char **argv)
{
	return usage_error(NULL, "doctor is not built yet");
}
