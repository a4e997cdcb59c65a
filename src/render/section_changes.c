#include "sections.h"

void draw_changes(UNUSED struct screen *screen, UNUSED const struct report *report, UNUSED size_t room)
{
}
