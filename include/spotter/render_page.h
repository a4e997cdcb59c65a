/* One incident as a page of HTML that needs nothing else. */
#pragma once

#include <spotter/model.h>

void render_incident_page(FILE *out, const struct incident *incident);
