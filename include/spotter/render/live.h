/* The page of `spotter status`. */
#pragma once

#include <spotter/render.h>

/* `run` is one item of `spotter status --json`. */
void render_live_run(FILE *out, const json_t *run, const struct render_options *options);
