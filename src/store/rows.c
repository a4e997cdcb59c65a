/* Records into rows. */
#include <inttypes.h>

#include <spotter/cluster/failure.h>

#include "internal.h"

#define SUMMARY_FRAMES 16

static void keep_first(json_t *array, size_t count)
{
	while (json_array_size(array) > count)
		json_array_remove(array, json_array_size(array) - 1);
}

static void reduce_to_summary(json_t *incident)
{
	static const char *const bulky[] = { "modules", "files", "output", "environment" };
	json_t *threads = json_object_get(incident, "threads");
	json_t *other = NULL;
	size_t index = 0;

	FOREACH_ARRAY(key, bulky)
		json_object_del(incident, *key);
	keep_first(threads, 1);
	keep_first(json_object_get(json_array_get(threads, 0), "frames"), SUMMARY_FRAMES);
	json_object_del(json_array_get(threads, 0), "registers");
	json_array_foreach(json_object_get(incident, "others"), index, other) {
		json_object_del(other, "threads");
		json_object_del(other, "files");
	}
}

static int put_causes(sqlite3 *db, const struct incident *incident, const char *time)
{
	const char *id = incident->id;
	int result = sql_change(db, "DELETE FROM stored_causes WHERE id = ?1", &id, 1);

	FOREACH(finding, &incident->findings) {
		const char *values[] = { id, finding->id, time };
		if (result == SQLITE_OK && finding->id)
			result = sql_change(db, "INSERT OR IGNORE INTO stored_causes VALUES (?1, ?2, ?3)",
			                    values, COUNT(values));
	}
	return result;
}

static char *number_or_null(struct maybe number)
{
	return number.known ? text_format("%" PRId64, number.value) : NULL;
}

/* All that it takes to find a launch's root, so that no reader parses a thousand records for one line. */
static int put_launch(sqlite3 *db, const struct incident *incident)
{
	const struct launch *launch = incident->launch;
	AUTO(strings_clear) struct strings values = { 0 };

	if (!launch || !launch->key)
		return SQLITE_OK;
	strings_add(&values, incident->id);
	strings_add(&values, launch->key);
	strings_addf(&values, "%d", launch->key_reused);
	strings_take(&values, number_or_null(launch->rank));
	strings_addf(&values, "%d", (int)launch_standing(incident));
	strings_take(&values, launch_describe_death(incident));
	strings_addf(&values, "%" PRId64, incident->attempt_started);
	strings_addf(&values, "%" PRId64, incident->process.pid);
	strings_take(&values, number_or_null(incident->process.rank));
	return sql_change(
		db,
		"UPDATE stored_incidents SET launch = ?2, launch_reused = ?3, launch_rank = ?4,"
		" standing = ?5, death = ?6, attempt_started = ?7, pid = ?8, rank = ?9 WHERE id = ?1",
		(const char *const *)values.items, values.count);
}

int rows_put_incident(sqlite3 *db, const char *text)
{
	AUTO(json_release) json_t *json = json_loads(text, 0, NULL);
	AUTO(incident_clear) struct incident incident = { 0 };
	if (record_from_json(&incident_record, json, &incident) < 0 || !incident.id)
		return RESULT_BAD_RECORD;

	reduce_to_summary(json);
	AUTO(free_string) char *summary = json_dumps(json, JSON_COMPACT);
	AUTO(free_string) char *revision = text_format("%" PRId64, incident.revision);
	AUTO(free_string) char *time = timestamp_format(incident.time);
	const char *row[] = { incident.id,
		              revision,
		              time,
		              incident.run,
		              incident.name,
		              incident.host,
		              incident_kind_names[incident.kind],
		              incident.fingerprint,
		              incident.caused_by,
		              summary };
	int result =
		sql_change(db,
	                   "INSERT OR REPLACE INTO stored_incidents"
	                   " (id, revision, time, run, name, host, kind, fingerprint, caused_by, summary)"
	                   " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 WHERE NOT EXISTS"
	                   " (SELECT 1 FROM stored_incidents WHERE id = ?1 AND revision > ?2)",
	                   row, COUNT(row));
	if (result != SQLITE_OK || sqlite3_changes(db) == 0)
		return result;

	const char *whole[] = { incident.id, text };
	result = sql_change(db, "INSERT OR REPLACE INTO stored_records VALUES (?1, ?2)", whole, COUNT(whole));
	if (result == SQLITE_OK)
		result = put_launch(db, &incident);
	return result == SQLITE_OK ? put_causes(db, &incident, time) : result;
}

int rows_put_run(sqlite3 *db, const char *text)
{
	AUTO(run_clear) struct run run = { 0 };
	AUTO(json_release) json_t *json = json_loads(text, 0, NULL);
	AUTO(free_string) char *software = NULL;
	if (record_from_json(&run_record, json, &run) < 0 || !run.id)
		return RESULT_BAD_RECORD;
	int result = runs_put_software(db, json, &software);
	if (result != SQLITE_OK)
		return result;
	AUTO(free_string) char *slim = software ? json_dumps(json, JSON_COMPACT) : text_copy(text);

	AUTO(free_string) char *revision = text_format("%" PRId64, run.revision);
	AUTO(free_string) char *started = timestamp_format(run.started);
	AUTO(free_string) char *pid = text_format("%" PRId64, run.pid);
	const char *row[] = { run.id,      revision, run.name, started, outcome_names[run.outcome],
		              run.boot_id, pid,      slim,     software };
	return sql_change(db,
	                  "INSERT INTO stored_runs (id, revision, name, started, outcome, boot_id, pid, "
	                  "record, software)"
	                  " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (id) DO UPDATE"
	                  " SET revision = ?2, name = ?3, started = ?4, outcome = ?5, boot_id = ?6, pid = ?7,"
	                  " record = ?8, software = ?9 WHERE revision <= ?2",
	                  row, COUNT(row));
}

int rows_note_supervisor(sqlite3 *db, const struct run *run, const char *host_file)
{
	AUTO(free_string) char *pid_namespace = host_pid_namespace();
	AUTO(free_string) char *start = text_format("%" PRId64, host_process_start(run->pid));
	const char *values[] = { run->id, host_file, pid_namespace, start };

	return sql_change(
		db, "UPDATE stored_runs SET host_file = ?2, pid_namespace = ?3, pid_start = ?4 WHERE id = ?1",
		values, COUNT(values));
}

struct supervisor rows_supervisor(sqlite3_stmt *statement, int first_column)
{
	return (struct supervisor){
		.host_file = sql_text(statement, first_column),
		.boot_id = sql_text(statement, first_column + 1),
		.pid_namespace = sql_text(statement, first_column + 2),
		.pid = sqlite3_column_int64(statement, first_column + 3),
		.start = sqlite3_column_int64(statement, first_column + 4),
	};
}

/* The revision stays, so a last word from the supervisor, should one turn up, still wins. */
static int mark_interrupted(sqlite3 *db, const char *id)
{
	return sql_change(
		db,
		"UPDATE stored_runs SET outcome = 'interrupted', record ="
		" replace(record, '\"outcome\":\"running\"', '\"outcome\":\"interrupted\"') WHERE id = ?1",
		&id, 1);
}

int rows_mark_interrupted(sqlite3 *db, const char *host_file)
{
	AUTO(sql_finalize) sqlite3_stmt *running = NULL;
	AUTO(strings_clear) struct strings gone = { 0 };

	int result = sql_prepare(
		db, "SELECT id, " SUPERVISOR_COLUMNS " FROM stored_runs WHERE outcome = 'running'", NULL, 0,
		&running);
	if (result != SQLITE_OK)
		return result;
	while ((result = sqlite3_step(running)) == SQLITE_ROW) {
		struct supervisor supervisor = rows_supervisor(running, 1);
		if (supervisor_is_gone(&supervisor, host_file))
			strings_add(&gone, sql_text(running, 0));
	}
	if (result == SQLITE_DONE)
		result = SQLITE_OK;
	FOREACH(id, &gone)
		if (result == SQLITE_OK)
			result = mark_interrupted(db, *id);
	return result;
}
