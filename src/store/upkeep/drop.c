/*
 * Removing old records from this host's file. The rules look at this file alone, which errs towards
 * keeping: the first of a group in the whole folder is also the first in its own file.
 */
#include "internal.h"

/* `doomed` lists what no rule keeps, oldest first. A consequence shares its root's fate and time. */
static const char plan[] =
	"CREATE TEMP TABLE ends (id TEXT PRIMARY KEY);"
	"INSERT OR IGNORE INTO ends SELECT id FROM (SELECT id,"
	" row_number() OVER (PARTITION BY fingerprint ORDER BY time, id) AS place,"
	" count(*) OVER (PARTITION BY fingerprint) AS members"
	" FROM stored_incidents WHERE caused_by IS NULL) WHERE place IN (1, members);"

	"CREATE TEMP TABLE fates AS SELECT i.id, i.run, coalesce(root.time, i.time) AS time,"
	" root.id IS NULL AS is_root, coalesce(root.id, i.id) IN ends AS kept"
	" FROM stored_incidents i LEFT JOIN stored_incidents root ON root.id = i.caused_by;"
	"CREATE INDEX temp.fates_by_run ON fates (run);"

	/* A run is as old as its end, and goes after the last of its incidents. */
	"CREATE TEMP TABLE doomed AS SELECT id, time, is_root AS turn, 0 AS is_run FROM fates WHERE NOT kept"
	" UNION ALL SELECT id, max(started, coalesce((SELECT max(time) FROM fates WHERE run = r.id), ''),"
	"  coalesce(CASE WHEN json_valid(record) THEN json_extract(record, '$.ended') END, '')), 2, 1"
	" FROM stored_runs r WHERE outcome IS NOT 'running'"
	" AND NOT EXISTS (SELECT 1 FROM fates WHERE run = r.id AND kept)"
	" AND id NOT IN (SELECT id FROM (SELECT id, max(started) FROM stored_runs"
	"  WHERE outcome = 'succeeded' GROUP BY name))";

static const char forget_plan[] = "DROP TABLE IF EXISTS temp.ends; DROP TABLE IF EXISTS temp.fates;"
				  "DROP TABLE IF EXISTS temp.doomed";

struct doomed {
	char *id;
	usec_t time;
	bool is_run;
};

struct doomed_list {
	struct doomed *items;
	size_t count;
};

static void doomed_list_clear(struct doomed_list *list)
{
	FOREACH(record, list)
		free(record->id);
	free(list->items);
}

/* Hosts share the spool, so an incident may lie in another file than its run. */
static struct strings runs_needed_elsewhere(const struct drop_order *order)
{
	AUTO(store_close) struct store *store = NULL;
	struct strings runs = { 0 };

	if (store_open(order->directory, &store) < 0)
		return runs;
	FOREACH(source, &store->sources)
		if (!text_equal(path_base_name(source->path), order->host_file) &&
		    source_connect(store, source))
			sql_collect(source->db,
			            "SELECT DISTINCT run FROM stored_incidents"
			            " WHERE NOT EXISTS (SELECT 1 FROM stored_runs r WHERE r.id = run)",
			            &runs);
	ids_sort(&runs);
	return runs;
}

static int list_doomed(sqlite3 *db, const struct drop_order *order, struct doomed_list *list)
{
	AUTO(strings_clear) struct strings needed = runs_needed_elsewhere(order);
	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;

	/* The disk may be full. */
	int result = sql_execute(db, "PRAGMA temp_store = MEMORY; BEGIN");
	if (result == SQLITE_OK)
		result = transaction_end(db, sql_execute(db, plan));
	if (result == SQLITE_OK)
		result = sql_prepare(db, "SELECT id, time, is_run FROM doomed ORDER BY time, turn", NULL, 0,
		                     &rows);
	if (result != SQLITE_OK)
		return result;

	while (sqlite3_step(rows) == SQLITE_ROW) {
		struct doomed record = { .is_run = sqlite3_column_int(rows, 2) };
		if (!sql_text(rows, 0) || !sql_text(rows, 1) ||
		    timestamp_parse(sql_text(rows, 1), &record.time) < 0 ||
		    (record.is_run && ids_contain(&needed, sql_text(rows, 0))))
			continue;
		record.id = text_copy(sql_text(rows, 0));
		*PUSH(list) = record;
	}
	result = sqlite3_reset(rows);
	return result == SQLITE_OK ? sql_execute(db, forget_plan) : result;
}

static int drop_incident(sqlite3 *db, const char *id)
{
	int result = sql_change(db, "DELETE FROM stored_records WHERE id = ?1", &id, 1);
	if (result == SQLITE_OK)
		result = sql_change(db, "DELETE FROM stored_causes WHERE id = ?1", &id, 1);
	return result == SQLITE_OK ? sql_change(db, "DELETE FROM stored_incidents WHERE id = ?1", &id, 1)
	                           : result;
}

/* A save may have come since the plan was made. */
#define RUN_IS_UNUSED                                                                                      \
	"id = ?1 AND outcome IS NOT 'running' AND NOT EXISTS (SELECT 1 FROM stored_incidents WHERE run = " \
	"?1)"

static int drop_run(sqlite3 *db, const char *id)
{
	int result =
		sql_change(db,
	                   "DELETE FROM stored_software WHERE hash = (SELECT software FROM stored_runs "
	                   "WHERE " RUN_IS_UNUSED
	                   ") AND NOT EXISTS (SELECT 1 FROM stored_runs WHERE software = hash AND id != ?1)",
	                   &id, 1);
	return result == SQLITE_OK ? sql_change(db, "DELETE FROM stored_runs WHERE " RUN_IS_UNUSED, &id, 1)
	                           : result;
}

/* Moves `next` on, and to the end once the rest may stay. */
static int drop_for_a_turn(sqlite3 *db, const struct drop_order *order, const struct doomed_list *list,
                           size_t *next, struct dropped *dropped)
{
	usec_t turn_end = 0;

	int result = sql_execute(db, "CREATE INDEX IF NOT EXISTS runs_by_software ON stored_runs (software)");
	for (turn_end = time_monotonic() + TURN_LENGTH; result == SQLITE_OK && *next < list->count; ++*next) {
		const struct doomed *record = &list->items[*next];
		bool with_previous = *next > 0 && record->time == record[-1].time;
		int64_t used = 0;

		if (!with_previous && record->time >= order->before) {
			result = file_used_bytes(db, &used);
			if (used <= order->max_size)
				*next = list->count;
		}
		if (result != SQLITE_OK || *next == list->count ||
		    (!with_previous && time_monotonic() > turn_end))
			break;
		result = record->is_run ? drop_run(db, record->id) : drop_incident(db, record->id);
		if (result == SQLITE_OK && sqlite3_changes(db) > 0)
			dropped_add(dropped,
			            &(struct dropped){ !record->is_run, record->is_run, record->time });
	}
	return result;
}

static bool is_past(usec_t deadline)
{
	return deadline != 0 && time_monotonic() >= deadline;
}

int drop_records(sqlite3 *db, const struct drop_order *order, struct dropped *dropped)
{
	AUTO(doomed_list_clear) struct doomed_list list = { 0 };
	int result = list_doomed(db, order, &list);

	for (size_t next = 0; result == SQLITE_OK && next < list.count;) {
		struct dropped turn = { 0 };

		result = sql_execute(db, "BEGIN IMMEDIATE");
		if (result == SQLITE_OK)
			result = drop_for_a_turn(db, order, &list, &next, &turn);
		if (result == SQLITE_OK && turn.incidents + turn.runs > 0)
			result = ledger_add(db, order, &turn);
		result = transaction_end(db, result);
		if (result == SQLITE_OK)
			dropped_add(dropped, &turn);
		if (next == list.count || is_past(order->deadline))
			break;
		turn_give_way();
	}
	return result;
}

int drop_free_pages(sqlite3 *db, usec_t deadline)
{
	for (int64_t before = INT64_MAX;;) {
		int64_t free_pages = 0;
		int result = sql_integer(db, "PRAGMA freelist_count", &free_pages);
		if (result != SQLITE_OK || free_pages == 0 || free_pages >= before || is_past(deadline))
			return result;
		if (before != INT64_MAX)
			turn_give_way();
		before = free_pages;
		result = sql_execute(db, "PRAGMA incremental_vacuum(2048)");
		if (result != SQLITE_OK)
			return result;
	}
}
