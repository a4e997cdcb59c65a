/*
 * Which records of this host's file may go. The first and latest of a group are those of this file, which
 * errs towards keeping: the first in the whole folder is also the first in its own file.
 */
#include "../launches.h"
#include "internal.h"

/* What only the whole folder can tell. */
static const char make_facts[] =
	"CREATE TEMP TABLE followers (id TEXT PRIMARY KEY, root TEXT);" /* within a launch */
	"CREATE TEMP TABLE abroad (id TEXT PRIMARY KEY, time TEXT, fingerprint TEXT);"
	"CREATE TEMP TABLE needed_runs (id TEXT PRIMARY KEY)";

#define ENDS_OF(roots)                                                                       \
	"INSERT OR IGNORE INTO ends SELECT id FROM (SELECT id, min(time || id) FROM (" roots \
	") GROUP BY fingerprint"                                                             \
	" UNION ALL SELECT id, max(time || id) FROM (" roots ") GROUP BY fingerprint);"

static const char plan[] =
	"CREATE TEMP TABLE members AS SELECT id, run, time, fingerprint, coalesce(caused_by, root) AS root"
	" FROM stored_incidents LEFT JOIN followers USING (id);"
	"CREATE UNIQUE INDEX temp.members_by_id ON members (id);"
	"CREATE TEMP TABLE ends (id TEXT PRIMARY KEY);" ENDS_OF("SELECT * FROM members WHERE root ISNULL")
	/* A root that another host keeps has its consequences kept here. */
	ENDS_OF("SELECT * FROM abroad WHERE id NOT IN (SELECT id FROM followers)")
	/* A root waits for its consequences on other hosts, or one of them would pass for the root. */
	"INSERT OR IGNORE INTO ends SELECT root FROM followers WHERE root IN (SELECT id FROM members)"
	" AND id NOT IN (SELECT id FROM members);"

	/* A consequence shares its root's fate and time. */
	"CREATE TEMP TABLE fates AS SELECT m.id, m.run, coalesce(r.time, m.time) AS time,"
	" r.id ISNULL AS is_root, coalesce(m.root, m.id) IN ends AS kept"
	" FROM members m LEFT JOIN members r ON r.id = m.root;"
	"CREATE INDEX temp.fates_by_run ON fates (run);"

	/* A run is as old as its end, and goes after the last of its incidents. */
	"CREATE TEMP TABLE doomed AS SELECT id, time, is_root AS turn, 0 AS is_run FROM fates WHERE NOT kept"
	" UNION ALL SELECT id, max(started, coalesce((SELECT max(time) FROM fates WHERE run = r.id), ''),"
	"  coalesce(CASE WHEN json_valid(record) THEN json_extract(record, '$.ended') END, '')), 2, 1"
	" FROM stored_runs r WHERE outcome IS NOT 'running' AND id NOT IN needed_runs"
	" AND NOT EXISTS (SELECT 1 FROM fates WHERE run = r.id AND kept)"
	" AND id NOT IN (SELECT id FROM (SELECT id, max(started) FROM stored_runs"
	"  WHERE outcome = 'succeeded' GROUP BY name))";

static const char forget_plan[] = "DROP TABLE temp.followers; DROP TABLE temp.abroad; DROP TABLE "
                                  "temp.needed_runs; DROP TABLE temp.members;"
				  "DROP TABLE temp.ends; DROP TABLE temp.fates; DROP TABLE temp.doomed";

void doomed_list_clear(struct doomed_list *list)
{
	FOREACH(record, list)
		free(record->id);
	free(list->items);
}

/* A file that cannot be read tells nothing. */
static int transfer(sqlite3 *from, const char *select, sqlite3 *to, const char *insert)
{
	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;
	AUTO(sql_finalize) sqlite3_stmt *write = NULL;

	int result = sql_prepare(to, insert, NULL, 0, &write);
	sql_prepare(from, select, NULL, 0, &rows);
	while (result == SQLITE_OK && rows && sqlite3_step(rows) == SQLITE_ROW) {
		for (int i = 0; i < sqlite3_column_count(rows); i++)
			sqlite3_bind_value(write, i + 1, sqlite3_column_value(rows, i));
		sqlite3_step(write);
		result = sqlite3_reset(write);
	}
	return result;
}

static int learn_from_other_file(sqlite3 *other, sqlite3 *db)
{
	/* Hosts share the spool, so an incident may lie in another file than its run. */
	int result = transfer(other,
	                      "SELECT DISTINCT run FROM stored_incidents WHERE run NOTNULL"
	                      " AND NOT EXISTS (SELECT 1 FROM stored_runs r WHERE r.id = run)",
	                      db, "INSERT OR IGNORE INTO needed_runs VALUES (?)");
	if (result != SQLITE_OK)
		return result;
	return transfer(other,
	                "SELECT id, time, fingerprint FROM stored_incidents WHERE launch NOTNULL AND "
	                "caused_by ISNULL",
	                db, "INSERT OR IGNORE INTO abroad VALUES (?, ?, ?)");
}

static int learn_from_folder(sqlite3 *db, const struct drop_order *order)
{
	AUTO(store_close) struct store *store = NULL;
	AUTO(launches_clear) struct launches launches = { 0 };
	AUTO(strings_clear) struct strings keys = { 0 };

	if (store_open(order->directory, &store) < 0)
		return SQLITE_CANTOPEN;
	int result = sql_execute(db, make_facts);
	FOREACH(source, &store->sources) {
		if (result != SQLITE_OK || !source_connect(store, source))
			continue;
		sql_collect(source->db, "SELECT DISTINCT launch FROM stored_incidents WHERE launch NOTNULL",
		            &keys);
		if (!text_equal(path_base_name(source->path), order->host_file))
			result = learn_from_other_file(source->db, db);
	}
	launches_set_keys(&launches, &keys);
	FOREACH(source, &store->sources)
		if (launches.keys.count > 0 && source_connect(store, source))
			launches_collect(&launches, source->db);
	launches_find_roots(&launches);
	FOREACH(member, &launches.members)
		if (result == SQLITE_OK && member->root && member->root != member)
			result = sql_change(db, "INSERT OR IGNORE INTO followers VALUES (?1, ?2)",
			                    (const char *[]){ member->id, member->root->id }, 2);
	return result;
}

int doomed_list_make(sqlite3 *db, const struct drop_order *order, struct doomed_list *list)
{
	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;

	/* The disk may be full. */
	int result = sql_execute(db, "PRAGMA temp_store = MEMORY");
	if (result == SQLITE_OK)
		result = learn_from_folder(db, order);
	if (result == SQLITE_OK)
		result = sql_execute(db, "BEGIN");
	if (result == SQLITE_OK)
		result = transaction_end(db, sql_execute(db, plan));
	if (result == SQLITE_OK)
		result = sql_prepare(db, "SELECT id, time, is_run FROM doomed ORDER BY time, turn", NULL, 0,
		                     &rows);
	if (result != SQLITE_OK)
		return result;

	while (sqlite3_step(rows) == SQLITE_ROW) {
		usec_t time = 0;
		if (sql_text(rows, 0) && sql_text(rows, 1) && timestamp_parse(sql_text(rows, 1), &time) == 0)
			*PUSH(list) = (struct doomed){ text_copy(sql_text(rows, 0)), time,
				                       sqlite3_column_int(rows, 2) };
	}
	result = sqlite3_reset(rows);
	return result == SQLITE_OK ? sql_execute(db, forget_plan) : result;
}
