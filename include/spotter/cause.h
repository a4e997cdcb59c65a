/* From evidence to findings. Every rule is a pure function of the incident. */
#pragma once

#include <spotter/model.h>

/* Replaces the incident's findings. They come surest first, and among equals, why it died before how. */
void cause_explain(struct incident *incident);

/* Whether findings of this id say why a job died, as `missing-file` does, rather than how. */
bool cause_tells_why(const char *id);
/* The finding that a reader should meet first: a likely reason before a certain symptom. Or NULL. */
const struct finding *cause_leading(const struct incident *incident);
const struct finding *cause_find(const struct incident *incident, const char *id);

/* Gives the incident a name for its bug, which other runs, hosts and ranks with that bug arrive at too. */
void fingerprint_set(struct incident *incident);
