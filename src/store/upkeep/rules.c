/*
 * Which records of this host's file may go. The first and latest of a group are those of this file, which
 * errs towards keeping: the first in the whole folder is also the first in its own file.
 */
#include <inttypes.h>

#include "../launches.h"
#include "internal.h"

/* What only the whole folder can tell. */
static const char make_facts[] =
	"CREATE TEMP TABLE followers (id TEXT PRIMARY KEY, root TEXT);" /* within a launch */
	"CREATE TEMP TABLE abroad (id TEXT PRIMARY KEY, time TEXT, fingerprint TEXT);"
	"CREATE TEMP TABLE needed_runs (id TEXT PRIMARY KEY)";

/* Only what is older than the horizon is looked at, and the rest is asked through indexes. */
static const char make_horizon[] =
	"CREATE TEMP TABLE horizon AS SELECT min("
	" coalesce((SELECT time FROM stored_incidents ORDER BY time LIMIT 1 OFFSET ?1), 'never'),"
	" coalesce((SELECT started FROM stored_runs ORDER BY started LIMIT 1 OFFSET ?1), 'never'))";

static const char *const plan[] = {
	"CREATE TEMP TABLE members AS SELECT id, run, time, fingerprint, coalesce(caused_by, root) AS root"
	" FROM stored_incidents LEFT JOIN followers USING (id) WHERE time <= (SELECT * FROM horizon);"
	"CREATE UNIQUE INDEX temp.members_by_id ON members (id);"
	"CREATE TEMP VIEW roots AS SELECT id, time, fingerprint FROM stored_incidents"
	" WHERE caused_by ISNULL AND id NOT IN (SELECT id FROM followers);"
	"CREATE TEMP TABLE ends (id TEXT PRIMARY KEY);"
	"CREATE TEMP TABLE families AS SELECT DISTINCT fingerprint AS family FROM members;"
	"INSERT OR IGNORE INTO ends SELECT id FROM (SELECT"
	" (SELECT id FROM roots WHERE fingerprint IS family ORDER BY time, id LIMIT 1) AS id FROM families"
	" UNION SELECT (SELECT id FROM roots WHERE fingerprint IS family ORDER BY time DESC, id DESC LIMIT 1)"
	" FROM families) WHERE id NOTNULL",

	/* A root that another host keeps has its consequences kept here. */
	"DELETE FROM abroad WHERE id IN (SELECT id FROM followers);"
	"INSERT OR IGNORE INTO ends SELECT id FROM (SELECT id, min(time) FROM abroad GROUP BY fingerprint"
	" UNION ALL SELECT id, max(time) FROM abroad GROUP BY fingerprint)",

	/* A root waits for its consequences on other hosts, or one of them would pass for the root. */
	"INSERT OR IGNORE INTO ends SELECT root FROM followers WHERE root IN (SELECT id FROM members)"
	" AND id NOT IN (SELECT id FROM members)",

	/* A failure that straddles the horizon waits whole. */
	"INSERT OR IGNORE INTO ends SELECT root FROM members WHERE root NOT IN (SELECT id FROM members)"
	" AND root IN (SELECT id FROM stored_incidents);"
	"INSERT OR IGNORE INTO ends SELECT caused_by FROM (SELECT caused_by FROM stored_incidents"
	" WHERE time > (SELECT * FROM horizon) ORDER BY time LIMIT 256) WHERE caused_by NOTNULL",

	/* A consequence shares its root's fate and time. */
	"CREATE TEMP TABLE fates AS SELECT m.id, m.run, coalesce(r.time, m.time) AS time,"
	" r.id ISNULL AS is_root, coalesce(m.root, m.id) IN ends AS kept"
	" FROM members m LEFT JOIN members r ON r.id = m.root;"
	"CREATE INDEX temp.fates_by_run ON fates (run)",

	/* A run is as old as its end, and goes after the last of its incidents. */
	"CREATE TEMP TABLE doomed AS SELECT id, time, is_root AS turn, 0 AS is_run FROM fates WHERE NOT kept"
	" UNION ALL SELECT id, max(started, coalesce((SELECT max(time) FROM fates WHERE run = r.id), ''),"
	"  coalesce(CASE WHEN json_valid(record) THEN json_extract(record, '$.ended') END, '')), 2, 1"
	" FROM stored_runs r WHERE started <= (SELECT * FROM horizon) AND outcome IS NOT 'running'"
	" AND id NOT IN needed_runs AND NOT EXISTS (SELECT 1 FROM fates WHERE run = r.id AND kept)"
	" AND (outcome IS NOT 'succeeded' OR EXISTS (SELECT 1 FROM stored_runs"
	"  WHERE name IS r.name AND outcome = 'succeeded' AND started > r.started));"
	"DELETE FROM doomed WHERE time > (SELECT * FROM horizon)",
};

static const char forget_plan[] =
	"DROP VIEW temp.roots; DROP TABLE temp.followers; DROP TABLE temp.abroad; DROP TABLE temp.ends;"
	"DROP TABLE temp.needed_runs; DROP TABLE temp.members; DROP TABLE temp.families;"
	"DROP TABLE temp.fates; DROP TABLE temp.doomed; DROP TABLE temp.horizon";

static int run_plan(sqlite3 *db, const struct drop_order *order, struct doomed_list *list)
{
	AUTO(free_string) char *reach = text_format("%" PRId64, order->reach > 0 ? order->reach : INT32_MAX);
	int64_t whole = 0;

	int result = sql_change(db, make_horizon, (const char *[]){ reach }, 1);
	if (result == SQLITE_OK)
		result = sql_integer(db, "SELECT (SELECT * FROM horizon) = 'never'", &whole);
	list->whole = whole;
	FOREACH_ARRAY(step, plan)
		if (result == SQLITE_OK)
			result = sql_execute(db, *step);
	return result;
}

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
		if (order->deadline != 0 && time_monotonic() > order->deadline + OVERTIME)
			return SQLITE_INTERRUPT;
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
		result = transaction_end(db, run_plan(db, order, list));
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
