/* One incident as a page of HTML that needs nothing else. */
#pragma once

#include <spotter/model/software.h>

/* `software` is that of its run, or NULL. */
void render_incident_page(FILE *out, const struct incident *incident, const struct software *software);
