#include <spotter/resources.h>

void resources_examine(UNUSED struct incident *incident)
{
}
