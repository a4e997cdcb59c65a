/* The bulk of a run's software, which is kept once for all runs that share it. */
#include <inttypes.h>

#include "internal.h"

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
