#include <spotter/store_groups.h>

#include "internal.h"

struct copy {
	char *id;
	char *time;
	int64_t revision;
	char *summary;
};

struct copies {
	struct copy *items;
	size_t count;
};

static void copies_clear(struct copies *copies)
{
	FOREACH(copy, copies) {
		free(copy->id);
		free(copy->time);
		free(copy->summary);
	}
	free(copies->items);
}

static int collect_copies(sqlite3 *db, const char *fingerprint, size_t limit, struct copies *copies)
{
	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;
	int result = sql_prepare(db,
	                         "SELECT id, time, revision, summary FROM stored_incidents"
	                         " WHERE fingerprint = ?1 AND caused_by IS NULL"
	                         " ORDER BY time DESC, id DESC LIMIT ?2",
	                         &fingerprint, 1, &rows);
	if (result != SQLITE_OK)
		return result;

	sqlite3_bind_int64(rows, 2, (int64_t)limit);
	while ((result = sqlite3_step(rows)) == SQLITE_ROW)
		if (sql_text(rows, 0) && sql_text(rows, 1) && sql_text(rows, 3))
			*PUSH(copies) = (struct copy){
				.id = text_copy(sql_text(rows, 0)),
				.time = text_copy(sql_text(rows, 1)),
				.revision = sqlite3_column_int64(rows, 2),
				.summary = text_copy(sql_text(rows, 3)),
			};
	return result;
}

/* The copies of one incident end up together, with its latest first. */
static int compare_copies(const void *a, const void *b)
{
	const struct copy *x = a;
	const struct copy *y = b;
	int order = strcmp(y->time, x->time);

	if (order == 0)
		order = strcmp(y->id, x->id);
	return order != 0 ? order : (y->revision > x->revision) - (y->revision < x->revision);
}

size_t store_each_alike(struct store *store, const char *fingerprint, size_t limit,
                        void (*visit)(const struct incident *incident, void *context), void *context)
{
	AUTO(copies_clear) struct copies copies = { 0 };
	size_t visited = 0;

	FOREACH(source, &store->sources)
		if (source_connect(store, source))
			source_check(store, source, collect_copies(source->db, fingerprint, limit, &copies));
	if (copies.count > 1)
		qsort(copies.items, copies.count, sizeof(*copies.items), compare_copies);

	for (size_t i = 0; i < copies.count && visited < limit; i++) {
		AUTO(incident_clear) struct incident incident = { 0 };
		const struct copy *copy = &copies.items[i];

		if ((i > 0 && text_equal(copy->id, copy[-1].id)) ||
		    record_from_text(&incident_record, copy->summary, strlen(copy->summary), &incident) < 0)
			continue;
		visit(&incident, context);
		visited++;
	}
	return visited;
}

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
