#include <spotter/store/groups.h>

#include "internal.h"

/* A run's host is inside its record, which is large, so one run is read for each job and host's file. */
static int collect_hosts(sqlite3 *db, struct pairs *hosts)
{
	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;
	int result =
		sql_prepare(db,
	                    "SELECT name, json_extract(record, '$.host') FROM stored_runs WHERE rowid IN"
	                    " (SELECT max(rowid) FROM stored_runs GROUP BY name, coalesce(host_file, id))"
	                    " AND json_valid(record) UNION SELECT name, host FROM stored_incidents",
	                    NULL, 0, &rows);
	if (result != SQLITE_OK)
		return result;

	while ((result = sqlite3_step(rows)) == SQLITE_ROW)
		if (sql_text(rows, 0) && sql_text(rows, 1))
			pairs_add(hosts, sql_text(rows, 0), sql_text(rows, 1));
	return result;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct pair *)a)->name, ((const struct pair *)b)->name);
}

struct strings store_jobs_on_several_hosts(struct store *store)
{
	AUTO(pairs_clear) struct pairs hosts = { 0 };
	struct strings jobs = { 0 };

	FOREACH(source, &store->sources)
		if (source_connect(store, source))
			source_check(store, source, collect_hosts(source->db, &hosts));
	if (hosts.count > 1)
		qsort(hosts.items, hosts.count, sizeof(*hosts.items), compare_names);

	for (size_t i = 1; i < hosts.count; i++) {
		const struct pair *job = &hosts.items[i];
		if (text_equal(job->name, job[-1].name) && !text_equal(job->value, job[-1].value) &&
		    (jobs.count == 0 || !text_equal(jobs.items[jobs.count - 1], job->name)))
			strings_add(&jobs, job->name);
	}
	return jobs;
}
