/* The incidents of whole launches, from every file and whatever a filter selects. */
#pragma once

#include <spotter/cluster/failure.h>

#include "internal.h"

struct launch_row {
	char *key;
	int64_t revision;
	struct launch_member member;
};

struct launches {
	struct strings keys; /* sorted */
	VECTOR(struct launch_row) rows;
	VECTOR(struct launch_member) members; /* they borrow the text of the rows */
	VECTOR(const struct launch_member *) by_id;
};

/* In this order: every key, every file, the roots, and then any incident. */
void launches_set_keys(struct launches *launches, struct strings *taken);
int launches_collect(struct launches *launches, sqlite3 *db);
void launches_find_roots(struct launches *launches);
/* NULL for an incident that has no part in a launch's failure. */
const struct launch_member *launches_find(const struct launches *launches, const char *id);

void launches_clear(struct launches *launches);
