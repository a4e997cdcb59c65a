#include <spotter/software.h>

void software_examine(UNUSED struct incident *incident, UNUSED const struct run *run,
                      UNUSED const char *state_directory)
{
}
