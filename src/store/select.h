/* Choosing incidents and runs across files, by their keys alone. */
#pragma once

#include "launches.h"

struct key {
	char *id;
	char *time;
	char *launch;
	char *run;
	int64_t revision;
	struct source *source;
	bool outdated; /* or otherwise not wanted after all */
};

struct keys {
	struct key *items;
	size_t count;
	struct launches launches; /* of all these keys */
};

/* Newest first, each with the source of its latest copy. */
struct keys keys_select(struct store *store, const struct store_filter *filter);
struct keys keys_select_among(struct store *store, const struct strings *sorted_ids);
struct keys keys_select_runs(struct store *store, const struct store_filter *filter, struct maybe outcome);
/* read.c: whether the record passes the filters that no index can answer. */
bool key_matches(struct store *store, const struct key *key, const struct store_filter *filter);
void keys_clear(struct keys *keys);
