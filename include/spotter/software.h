/* Which software a run used, and what changed. */
#pragma once

#include <spotter/model.h>

void software_examine(struct incident *incident, const struct run *run, const char *state_directory);
