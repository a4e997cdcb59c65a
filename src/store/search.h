/* A filter as SQL, which gives the keys of one file's records, newest first. */
#pragma once

#include "internal.h"

/* Of both tables' rows, as a search gives them. */
enum key_column {
	KEY_ID,
	KEY_TIME,
	KEY_REVISION,
	KEY_LAUNCH,
	KEY_RUN,
};

#define INCIDENT_KEY_COLUMNS "id, time, revision, launch, run"

struct search {
	const char *table;
	struct buffer sql;
	struct strings values;
	bool roots_only;
	const struct strings *ids; /* in place of the SQL: the incidents that have these, which are sorted */
};

/* Without the filter's limit, module and text. */
struct search search_for_incidents(const struct store_filter *filter);
/* By what a run has itself. */
struct search search_for_runs(const struct store_filter *filter, struct maybe outcome);
void search_clear(struct search *search);
