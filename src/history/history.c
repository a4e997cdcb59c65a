#include <spotter/history.h>

void fingerprint_set(UNUSED struct incident *incident)
{
}

void recurrence_examine(UNUSED struct incident *incident, UNUSED const char *state_directory)
{
}

void recurrence_weigh_findings(UNUSED struct incident *incident)
{
}
