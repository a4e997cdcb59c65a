/* Choosing incidents across files, by their keys alone. */
#pragma once

#include "internal.h"

struct key {
	char *id;
	char *time;
	int64_t revision;
	struct source *source;
	bool outdated;
};

struct keys {
	struct key *items;
	size_t count;
};

/* Newest first, each with the source of its latest copy. */
struct keys keys_select(struct store *store, const struct store_filter *filter);
void keys_clear(struct keys *keys);
