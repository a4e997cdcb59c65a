#include "sections.h"

void draw_data(UNUSED struct screen *screen, UNUSED const struct report *report, UNUSED size_t room)
{
}

void draw_all_data(UNUSED struct screen *screen, UNUSED const struct report *report, UNUSED size_t room)
{
}
