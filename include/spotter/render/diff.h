/* The differences between two runs, as text for people. */
#pragma once

#include <spotter/model/software.h>
#include <spotter/render.h>

void render_diff(FILE *out, const struct run *before, const struct run *after,
                 const struct software_changes *changes, const struct render_options *options);

/* One line, such as "libdnn.so: libdnn.so.5.0 -> libdnn.so.6.0". It is not yet inert. */
char *render_change(const struct change *change);
