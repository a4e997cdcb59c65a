#include <spotter/resume.h>

void resume_command(const struct strings *command, UNUSED const struct strings *resume,
                    UNUSED const char *checkpoint, struct strings *ret)
{
	strings_add_all(ret, command);
}
