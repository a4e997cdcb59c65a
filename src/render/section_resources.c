#include "sections.h"

void draw_all_resources(UNUSED struct screen *screen, UNUSED const struct report *report, UNUSED size_t room)
{
}
