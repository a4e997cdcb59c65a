#include "select.h"

#define NO_LIMIT INT64_MAX

struct query {
	struct buffer sql;
	struct strings values;
	bool roots_only;
};

static void query_clear(struct query *query)
{
	buffer_clear(&query->sql);
	strings_clear(&query->values);
}

static void require(struct query *query, const char *comparison, const char *value)
{
	if (!value)
		return;
	buffer_addf(&query->sql, " AND %s ?", comparison);
	/* As the record's JSON spells it. */
	strings_take(&query->values, text_valid_utf8(value, strlen(value)));
}

/* A damaged summary passes, so that whoever loads it reports it. */
static void require_of_summary(struct query *query, const char *test, const char *value)
{
	if (!value)
		return;
	buffer_addf(&query->sql, " AND CASE WHEN json_valid(summary) THEN %s ELSE 1 END", test);
	strings_take(&query->values, text_valid_utf8(value, strlen(value)));
}

static void require_time(struct query *query, const char *comparison, struct maybe wall)
{
	AUTO(free_string) char *text = wall.known ? timestamp_format(MAX(wall.value, 0)) : NULL;
	require(query, comparison, text);
}

static void require_prefix(struct query *query, const char *column, const char *prefix)
{
	if (!prefix)
		return;
	buffer_addf(&query->sql, " AND %s >= ? AND %s < ?", column, column);
	strings_add(&query->values, prefix);
	strings_addf(&query->values, "%s\x7f", prefix);
}

static struct query query_build(const struct store_filter *filter)
{
	struct query query = { .roots_only = !filter->all };
	bool by_prefix = filter->id || filter->run || filter->group;
	AUTO(free_string) char *signal = filter->signal.known ? signal_name((int)filter->signal.value) : NULL;

	buffer_addf(&query.sql, "SELECT id, time, revision, launch, run FROM %s WHERE %s",
	            filter->cause ? "stored_causes CROSS JOIN stored_incidents USING (id, time)"
	                          : "stored_incidents",
	            filter->all ? "1" : "caused_by IS NULL");
	require(&query, "cause =", filter->cause);
	/* A unary plus keeps SQLite from an index that is in order but selects far more. */
	require(&query, by_prefix ? "+name =" : "name =", filter->name);
	require(&query, by_prefix ? "+host =" : "host =", filter->host);
	require(&query, by_prefix ? "+kind =" : "kind =",
	        filter->kind.known ? incident_kind_names[filter->kind.value] : NULL);
	require(&query, "fingerprint =", filter->fingerprint);
	require_time(&query, "time >=", filter->since);
	require_time(&query, "time <", filter->until);
	require_prefix(&query, "id", filter->id);
	require_prefix(&query, "run", filter->run);
	require_prefix(&query, "fingerprint", filter->group);
	require_of_summary(&query, "json_extract(summary, '$.signal.name') = ?", signal);
	require_of_summary(&query, SQL_JOB_IS("summary"), filter->job);
	buffer_addf(&query.sql, " ORDER BY %stime DESC, id DESC", by_prefix ? "+" : "");
	return query;
}

static void key_clear(struct key *key)
{
	free(key->id);
	free(key->time);
	free(key->launch);
	free(key->run);
}

void keys_clear(struct keys *keys)
{
	FOREACH(key, keys)
		key_clear(key);
	free(keys->items);
	launches_clear(&keys->launches);
	*keys = (struct keys){ 0 };
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct key *)a)->id, ((const struct key *)b)->id);
}

static int compare_ids_then_latest(const void *a, const void *b)
{
	const struct key *x = a;
	const struct key *y = b;
	int order = compare_ids(a, b);

	if (order == 0)
		order = (y->revision > x->revision) - (y->revision < x->revision);
	return order != 0 ? order : (x->source > y->source) - (x->source < y->source);
}

static int compare_newest_first(const void *a, const void *b)
{
	int order = strcmp(((const struct key *)b)->time, ((const struct key *)a)->time);
	return order != 0 ? order : compare_ids(b, a);
}

static void keys_sort(struct keys *keys, int (*compare)(const void *, const void *))
{
	if (keys->count > 1)
		qsort(keys->items, keys->count, sizeof(*keys->items), compare);
}

/* Neighbours of one launch count as one where only roots are wanted, since they mostly have one. */
static bool count_as_one(const char *launch, const char *previous, bool by_launch)
{
	return by_launch && launch && text_equal(launch, previous);
}

/* Leaves the newest `limit` that are not outdated, in order. Returns whether there were that many. */
static bool keys_trim(struct keys *keys, int64_t limit, bool by_launch)
{
	size_t kept = 0;
	int64_t counted = 0;

	keys_sort(keys, compare_newest_first);
	FOREACH(key, keys) {
		if (!key->outdated)
			counted += kept == 0 ||
			           !count_as_one(key->launch, keys->items[kept - 1].launch, by_launch);
		if (key->outdated || counted > limit)
			key_clear(key);
		else
			keys->items[kept++] = *key;
	}
	keys->count = kept;
	return counted >= limit;
}

static int collect(struct source *source, const struct query *query, int64_t limit, struct keys *keys)
{
	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;
	int result = sql_prepare(source->db, query->sql.data, (const char *const *)query->values.items,
	                         query->values.count, &rows);
	if (result != SQLITE_OK)
		return result;

	const char *previous = NULL;
	for (int64_t counted = 0; (result = sqlite3_step(rows)) == SQLITE_ROW;) {
		if (!sql_text(rows, 0) || !sql_text(rows, 1))
			continue;
		counted += !count_as_one(sql_text(rows, 3), previous, query->roots_only);
		if (counted > limit)
			break;
		*PUSH(keys) = (struct key){
			.id = text_copy(sql_text(rows, 0)),
			.time = text_copy(sql_text(rows, 1)),
			.launch = text_copy(sql_text(rows, 3)),
			.run = text_copy(sql_text(rows, 4)),
			.revision = sqlite3_column_int64(rows, 2),
			.source = source,
		};
		previous = keys->items[keys->count - 1].launch;
	}
	return result;
}

/* Takes rows of id and revision. The keys are in order of id. */
static int mark_outdated_by(sqlite3_stmt *rows, struct keys *keys)
{
	int result = SQLITE_OK;

	while ((result = sqlite3_step(rows)) == SQLITE_ROW) {
		struct key wanted = { .id = (char *)sql_text(rows, 0) };
		struct key *key =
			wanted.id ? bsearch(&wanted, keys->items, keys->count, sizeof(wanted), compare_ids)
				  : NULL;
		if (key && sqlite3_column_int64(rows, 1) > key->revision)
			key->outdated = true;
	}
	return result;
}

/* The filter may have passed an old copy and not the latest. Walks the shorter of file and keys. */
static int mark_outdated(struct source *source, struct keys *keys)
{
	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;
	int64_t size = 0;

	int result = sql_integer(source->db, "SELECT max(rowid) FROM stored_incidents", &size);
	bool walk_file = size < (int64_t)keys->count;
	if (result == SQLITE_OK)
		result = sql_prepare(source->db,
		                     walk_file ? "SELECT id, revision FROM stored_incidents"
		                               : "SELECT id, revision FROM stored_incidents WHERE id = ?1",
		                     NULL, 0, &rows);
	if (result != SQLITE_OK)
		return result;
	if (walk_file)
		return mark_outdated_by(rows, keys);

	FOREACH(key, keys) {
		if (key->source == source)
			continue;
		sqlite3_reset(rows);
		sqlite3_bind_text(rows, 1, key->id, -1, SQLITE_STATIC);
		result = mark_outdated_by(rows, keys);
		if (result != SQLITE_DONE)
			break;
	}
	return result;
}

static void ask_for_launches(struct keys *keys)
{
	struct strings wanted = { 0 };

	FOREACH(key, keys)
		if (key->launch && (key == keys->items || !text_equal(key->launch, key[-1].launch)))
			strings_add(&wanted, key->launch);
	launches_set_keys(&keys->launches, &wanted);
}

static void mark_consequences(struct keys *keys)
{
	FOREACH(key, keys) {
		const struct launch_member *member = launches_find(&keys->launches, key->id);
		key->outdated |= member && member->root != member;
	}
}

/* Returns whether the limit may have cut some off. */
static bool select_up_to(struct store *store, const struct query *query, int64_t limit, struct keys *keys)
{
	FOREACH(source, &store->sources)
		if (source_connect(store, source))
			source_check(store, source, collect(source, query, limit, keys));

	keys_sort(keys, compare_ids_then_latest);
	for (size_t i = 1; i < keys->count; i++)
		keys->items[i].outdated = text_equal(keys->items[i].id, keys->items[i - 1].id);
	bool more = keys_trim(keys, limit, query->roots_only);
	ask_for_launches(keys);

	keys_sort(keys, compare_ids);
	FOREACH(source, &store->sources) {
		if (store->sources.count > 1 && keys->count > 0 && source_connect(store, source))
			source_check(store, source, mark_outdated(source, keys));
		if (keys->count > 0 && source_connect(store, source))
			source_check(store, source, launches_collect(&keys->launches, source->db));
	}
	launches_find_roots(&keys->launches);
	if (query->roots_only)
		mark_consequences(keys);
	return more;
}

/* Reads records one at a time, so that a long search never keeps a writer waiting. */
static void mark_mismatches(struct store *store, const struct store_filter *filter, int64_t wanted,
                            struct keys *keys)
{
	keys_sort(keys, compare_newest_first);
	FOREACH(key, keys) {
		key->outdated = key->outdated || wanted == 0 || !key_matches(store, key, filter);
		wanted -= !key->outdated;
	}
}

bool store_filter_is_of_incidents(const struct store_filter *filter)
{
	return filter->kind.known || filter->id || filter->cause || filter->fingerprint || filter->group ||
	       filter->signal.known || filter->module || filter->text;
}

struct keys keys_select(struct store *store, const struct store_filter *filter)
{
	AUTO(query_clear) struct query query = query_build(filter);
	int64_t wanted = filter->limit.known ? filter->limit.value : NO_LIMIT;
	bool reads_records = filter->module || filter->text;

	/* A second round would read its records again. */
	for (int64_t limit = reads_records ? NO_LIMIT : wanted;; limit *= 2) {
		struct keys keys = { 0 };
		bool more = select_up_to(store, &query, limit, &keys);

		if (reads_records)
			mark_mismatches(store, filter, wanted, &keys);
		keys_trim(&keys, wanted, false);
		if (!more || (int64_t)keys.count >= wanted)
			return keys;
		keys_clear(&keys);
	}
}

struct strings store_words(struct store *store, enum store_word kind)
{
	static const char *const queries[] = {
		[STORE_NAMES] = "SELECT name FROM stored_runs UNION SELECT name FROM stored_incidents",
		[STORE_HOSTS] =
			("SELECT json_extract(record, '$.host') FROM stored_runs WHERE json_valid(record)"
		         " UNION SELECT host FROM stored_incidents"),
		[STORE_CAUSES] = "SELECT DISTINCT cause FROM stored_causes",
	};
	struct strings words = { 0 };

	FOREACH(source, &store->sources) {
		AUTO(sql_finalize) sqlite3_stmt *rows = NULL;
		if (!source_connect(store, source) ||
		    sql_prepare(source->db, queries[kind], NULL, 0, &rows) != SQLITE_OK)
			continue;
		while (sqlite3_step(rows) == SQLITE_ROW)
			if (sql_text(rows, 0))
				strings_add(&words, sql_text(rows, 0));
	}
	return words;
}
