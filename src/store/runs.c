/* Choosing runs, and the bulk of their software, which is kept once for all runs that share it. */
#include <inttypes.h>

#include "select.h"
#include "upkeep/internal.h"

struct run_key {
	char *id;
	char *started;
};

struct run_keys {
	struct run_key *items;
	size_t count;
};

int runs_put_software(sqlite3 *db, json_t *run, char **ret_hash)
{
	static const char *const bulky[] = { "libraries", "packages", "cpu_features", "environment" };
	json_t *software = json_object_get(run, "software");
	AUTO(json_release) json_t *bulk = json_object();

	if (!json_is_object(software))
		return SQLITE_OK;
	FOREACH_ARRAY(key, bulky) {
		json_object_set(bulk, *key, json_object_get(software, *key));
		json_object_del(software, *key);
	}
	AUTO(free_string) char *text = json_dumps(bulk, JSON_COMPACT);
	if (!text)
		return SQLITE_NOMEM;
	*ret_hash = text_format("%016" PRIx64 "-%zx", store_hash_text(STORE_HASH_START, text), strlen(text));
	const char *row[] = { *ret_hash, text };
	return sql_change(db, "INSERT OR IGNORE INTO stored_software VALUES (?1, ?2)", row, COUNT(row));
}

char *runs_join_software(const char *run_text, const char *bulk_text)
{
	AUTO(json_release) json_t *run = run_text && bulk_text ? json_loads(run_text, 0, NULL) : NULL;
	AUTO(json_release) json_t *bulk = run ? json_loads(bulk_text, 0, NULL) : NULL;

	if (!bulk || json_object_update(json_object_get(run, "software"), bulk) < 0)
		return text_copy(run_text);
	return json_dumps(run, JSON_COMPACT);
}

static int collect(sqlite3 *db, const struct store_filter *filter, struct maybe outcome,
                   struct run_keys *keys)
{
	AUTO(free_string)
	char *since = filter->since.known ? timestamp_format(MAX(filter->since.value, 0)) : NULL;
	AUTO(free_string)
	char *until = filter->until.known ? timestamp_format(MAX(filter->until.value, 0)) : NULL;
	AUTO(free_string)
	char *name = filter->name ? text_valid_utf8(filter->name, strlen(filter->name)) : NULL;
	AUTO(free_string) char *beyond = filter->run ? text_format("%s\x7f", filter->run) : NULL;
	const struct {
		const char *test;
		const char *value;
	} conditions[] = {
		{ "id >= ?", filter->run },
		{ "id < ?", beyond },
		{ "name = ?", name },
		{ "outcome = ?", outcome.known ? outcome_names[outcome.value] : NULL },
		{ "started >= ?", since },
		{ "started < ?", until },
		{ "json_extract(record, '$.host') = ?", filter->host },
		{ SQL_JOB_IS("record"), filter->job },
	};
	AUTO(buffer_clear) struct buffer sql = { 0 };
	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;
	const char *values[COUNT(conditions)] = { 0 };
	size_t count = 0;

	buffer_add_text(&sql, "SELECT id, started FROM stored_runs WHERE id NOTNULL AND started NOTNULL");
	FOREACH_ARRAY(condition, conditions)
		if (condition->value) {
			buffer_addf(&sql, " AND %s", condition->test);
			values[count++] = condition->value;
		}
	buffer_addf(&sql, " ORDER BY %sstarted DESC LIMIT %" PRId64, filter->run ? "+" : "",
	            filter->limit.known && !store_filter_is_of_incidents(filter) ? filter->limit.value : -1);
	int result = sql_prepare(db, sql.data, values, count, &rows);
	if (result != SQLITE_OK)
		return result;
	while ((result = sqlite3_step(rows)) == SQLITE_ROW)
		*PUSH(keys) = (struct run_key){ text_copy(sql_text(rows, 0)), text_copy(sql_text(rows, 1)) };
	return result;
}

static int compare_newest_first(const void *a, const void *b)
{
	const struct run_key *x = a;
	const struct run_key *y = b;
	int order = strcmp(y->started, x->started);

	return order != 0 ? order : strcmp(y->id, x->id);
}

/* Sorted. The times and the host are the run's to pass. */
static struct strings runs_with_incident(struct store *store, struct store_filter filter)
{
	struct strings runs = { 0 };

	filter.since.known = filter.until.known = filter.limit.known = false;
	filter.host = filter.job = NULL;
	filter.all = true;
	AUTO(keys_clear) struct keys keys = keys_select(store, &filter);
	FOREACH(key, &keys)
		if (key->run)
			strings_add(&runs, key->run);
	ids_sort(&runs);
	return runs;
}

size_t store_each_run(struct store *store, const struct store_filter *filter, struct maybe outcome,
                      void (*visit)(const struct run *run, void *context), void *context)
{
	struct run_keys keys = { 0 };
	size_t visited = 0;
	bool by_incident = store_filter_is_of_incidents(filter);
	AUTO(strings_clear)
	struct strings wanted = by_incident ? runs_with_incident(store, *filter) : (struct strings){ 0 };

	FOREACH(source, &store->sources)
		if (source_connect(store, source))
			source_check(store, source, collect(source->db, filter, outcome, &keys));
	if (keys.count > 1)
		qsort(keys.items, keys.count, sizeof(*keys.items), compare_newest_first);
	FOREACH(key, &keys) {
		AUTO(run_clear) struct run run = { 0 };
		if (filter->limit.known && (int64_t)visited >= filter->limit.value)
			break;
		if ((key > keys.items && text_equal(key->id, key[-1].id)) ||
		    (by_incident && !ids_contain(&wanted, key->id)) ||
		    runs_load(store, key->id, STORE_SUMMARY, &run) < 0 ||
		    (outcome.known && run.outcome != outcome.value))
			continue;
		visit(&run, context);
		visited++;
	}
	FOREACH(key, &keys) {
		free(key->id);
		free(key->started);
	}
	free(keys.items);
	return visited;
}
