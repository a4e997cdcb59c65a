#pragma once

#include <spotter/model.h>

/* Lets the incident's recurrence raise or lower its findings, and add to their evidence and advice. */
void recurrence_weigh_findings(struct incident *incident);
