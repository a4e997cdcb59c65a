/* Which data a failure was about. */
#pragma once

#include <spotter/model/data.h>
#include <spotter/proc/view.h>

/*
 * Fills `incident->data` from what was captured and from the files themselves, which it only reads,
 * for about two seconds at most. The candidates move to the front of `incident->files`.
 */
void dataset_examine(struct incident *incident, const struct view *view);
