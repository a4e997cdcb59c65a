/* Fingerprints, and what incidents with one fingerprint share. */
#pragma once

#include <spotter/model.h>

void fingerprint_set(struct incident *incident);
void recurrence_examine(struct incident *incident, const char *state_directory);
void recurrence_weigh_findings(struct incident *incident);
