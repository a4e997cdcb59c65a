/* What incidents with one fingerprint share. */
#pragma once

#include <spotter/model/history.h>
#include <spotter/store.h>

/* Sets the incident's recurrence, unless it is the first with its fingerprint. */
void recurrence_examine(struct incident *incident, const char *state_directory);

struct incident_group {
	struct incident newest; /* as a summary */
	struct recurrence shared;
};

struct incident_groups {
	struct incident_group *items; /* the one that struck last comes first */
	size_t count;
};

/* Of the incidents that the filter selects. Its limit counts groups. */
struct incident_groups incident_groups_find(struct store *store, const struct store_filter *filter);
/* The same, and shows `visit` each member, newest first, with its fingerprint. */
struct incident_groups incident_groups_visit(struct store *store, const struct store_filter *filter,
                                             void (*visit)(const struct incident *member, void *context),
                                             void *context);
void incident_groups_clear(struct incident_groups *groups);
