/* Rows into records. No lock is held while a caller looks at one, so a pager never blocks a writer. */
#include "match.h"
#include "select.h"

/* Leaves `row` on the row with that id, if there is one. */
static bool find_row(struct store *store, struct source *source, const char *sql, const char *id,
                     sqlite3_stmt **row)
{
	sqlite3 *db = source_connect(store, source);
	if (!db)
		return false;

	int result = sql_reuse(db, sql, &id, 1, row);
	if (result == SQLITE_OK)
		result = sqlite3_step(*row);
	source_check(store, source, result);
	return result == SQLITE_ROW;
}

static bool parse_row(struct store *store, const struct source *source, const char *id, const char *text,
                      const struct record_type *type, void *record)
{
	if (text && record_from_text(type, text, strlen(text), record) >= 0)
		return true;

	AUTO(free_string) char *reason = sql_explain(NULL, RESULT_BAD_RECORD);
	strings_addf(&store->problems, "cannot read %s in %s: %s", id, source->path, reason);
	return false;
}

static char *load_text(struct store *store, const struct key *key, enum store_detail detail)
{
	AUTO(sql_reset) sqlite3_stmt *row = NULL;
	const char *sql = detail == STORE_WHOLE ? "SELECT record FROM stored_records WHERE id = ?1"
	                                        : "SELECT summary FROM stored_incidents WHERE id = ?1";

	return find_row(store, key->source, sql, key->id, &row) ? text_copy(sql_text(row, 0) ?: "") : NULL;
}

bool key_matches(struct store *store, const struct key *key, const struct store_filter *filter)
{
	AUTO(incident_clear) struct incident incident = { 0 };
	AUTO(free_string) char *text = load_text(store, key, STORE_WHOLE);

	if (!text || (filter->module && !match_is_possible(text, filter->module)))
		return false;
	/* Text that is put together from several fields comes from those that the summary has. */
	if (!filter->module && !match_is_possible(text, filter->text))
		text_replace(&text, load_text(store, key, STORE_SUMMARY));
	return text && parse_row(store, key->source, key->id, text, &incident_record, &incident) &&
	       (!filter->module || match_module(&incident, filter->module)) &&
	       (!filter->text || match_text(&incident, filter));
}

static bool load_incident(struct store *store, const struct keys *keys, const struct key *key,
                          enum store_detail detail, struct incident *ret)
{
	AUTO(free_string) char *text = load_text(store, key, detail);

	if (!text || !parse_row(store, key->source, key->id, text, &incident_record, ret))
		return false;
	text_replace(&ret->id, text_copy(key->id)); /* Callers rely on it, whatever was done to the file. */

	const struct launch_member *member = launches_find(&keys->launches, key->id);
	if (member)
		launch_complete_incident(member, ret);
	return true;
}

static size_t visit_incidents(struct store *store, const struct keys *keys, enum store_detail detail,
                              void (*visit)(const struct incident *incident, void *context), void *context)
{
	size_t visited = 0;

	FOREACH(key, keys) {
		AUTO(incident_clear) struct incident incident = { 0 };
		if (load_incident(store, keys, key, detail, &incident)) {
			visit(&incident, context);
			visited++;
		}
	}
	return visited;
}

size_t store_each_incident(struct store *store, const struct store_filter *filter, enum store_detail detail,
                           void (*visit)(const struct incident *incident, void *context), void *context)
{
	AUTO(keys_clear) struct keys keys = keys_select(store, filter);
	return visit_incidents(store, &keys, detail, visit, context);
}

void store_each_incident_among(struct store *store, struct strings *ids,
                               void (*visit)(const struct incident *incident, void *context), void *context)
{
	strings_sort(ids);
	AUTO(keys_clear) struct keys keys = keys_select_among(store, ids);
	visit_incidents(store, &keys, STORE_SUMMARY, visit, context);
}

bool store_has_incident(struct store *store, const struct store_filter *filter)
{
	struct store_filter first = *filter;

	first.limit = known(1);
	AUTO(keys_clear) struct keys keys = keys_select(store, &first);
	return keys.count > 0;
}

int store_load_incident(struct store *store, const char *id, struct incident *ret)
{
	AUTO(keys_clear)
	struct keys keys = keys_select(store, &(struct store_filter){ .id = id, .all = true });

	FOREACH(key, &keys)
		if (text_equal(key->id, id))
			return load_incident(store, &keys, key, STORE_WHOLE, ret) ? 0 : -EBADMSG;
	return -ENOENT;
}

static void interrupt_if_abandoned(struct run *run, const struct source *source, sqlite3_stmt *row)
{
	if (run->outcome != OUTCOME_RUNNING)
		return;
	AUTO(free_string) char *host_file = host_file_name(source->directory);
	struct supervisor supervisor = rows_supervisor(row, 1);
	if (!supervisor_is_gone(&supervisor, host_file))
		return;

	run->outcome = OUTCOME_INTERRUPTED;
	FOREACH(attempt, &run->attempts)
		if (attempt->outcome == OUTCOME_RUNNING)
			attempt->outcome = OUTCOME_INTERRUPTED;
}

static bool load_run(struct store *store, struct source *source, const char *id, enum store_detail detail,
                     struct run *ret)
{
	AUTO(sql_reset) sqlite3_stmt *row = NULL;
	AUTO(sql_reset) sqlite3_stmt *bulk = NULL;

	if (!find_row(store, source,
	              "SELECT record, " SUPERVISOR_COLUMNS ", software FROM stored_runs WHERE id = ?1", id,
	              &row))
		return false;
	const char *hash = sql_text(row, sqlite3_column_count(row) - 1);
	bool whole =
		detail == STORE_WHOLE && hash &&
		find_row(store, source, "SELECT record FROM stored_software WHERE hash = ?1", hash, &bulk);
	AUTO(free_string) char *text = runs_join_software(sql_text(row, 0), whole ? sql_text(bulk, 0) : NULL);
	if (!parse_row(store, source, id, text, &run_record, ret))
		return false;
	interrupt_if_abandoned(ret, source, row);
	return true;
}

int store_load_run(struct store *store, const char *id, struct run *ret)
{
	bool found = false;

	FOREACH(source, &store->sources) {
		AUTO(run_clear) struct run run = { 0 };

		if (!load_run(store, source, id, STORE_WHOLE, &run) ||
		    (found && run.revision <= ret->revision))
			continue;
		run_clear(ret);
		record_copy(&run_record, ret, &run);
		found = true;
	}
	return found ? 0 : -ENOENT;
}

size_t store_each_run(struct store *store, const struct store_filter *filter, struct maybe outcome,
                      void (*visit)(const struct run *run, void *context), void *context)
{
	AUTO(keys_clear) struct keys keys = keys_select_runs(store, filter, outcome);
	size_t visited = 0;

	FOREACH(key, &keys) {
		AUTO(run_clear) struct run run = { 0 };

		if (load_run(store, key->source, key->id, STORE_SUMMARY, &run) &&
		    (!outcome.known || run.outcome == outcome.value)) {
			visit(&run, context);
			visited++;
		}
	}
	return visited;
}
