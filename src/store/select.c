#include "select.h"
#include "lookup.h"
#include "search.h"

#define NO_LIMIT INT64_MAX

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

	return compare_ids(a, b) ?: COMPARE(y->revision, x->revision) ?: COMPARE(x->source, y->source);
}

static int compare_newest_first(const void *a, const void *b)
{
	int order = strcmp(((const struct key *)b)->time, ((const struct key *)a)->time);
	return order != 0 ? order : compare_ids(b, a);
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

	SORT(keys, compare_newest_first);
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

struct collection {
	struct keys *keys;
	struct source *source;
};

static void add_key(sqlite3_stmt *row, void *context)
{
	struct collection *collection = context;

	if (sql_text(row, KEY_ID) && sql_text(row, KEY_TIME))
		*PUSH(collection->keys) = (struct key){
			.id = text_copy(sql_text(row, KEY_ID)),
			.time = text_copy(sql_text(row, KEY_TIME)),
			.launch = text_copy(sql_text(row, KEY_LAUNCH)),
			.run = text_copy(sql_text(row, KEY_RUN)),
			.revision = sqlite3_column_int64(row, KEY_REVISION),
			.source = collection->source,
		};
}

/* The first `enough` keys, if not 0, are in order and reach the limit, so whatever is older is not needed. */
static int collect(struct source *source, const struct search *search, int64_t limit, size_t enough,
                   struct keys *keys)
{
	struct collection collection = { keys, source };
	if (search->ids)
		return lookup_rows(source->db, &(struct lookup){ search->table, INCIDENT_KEY_COLUMNS,
		                                                 search->ids, add_key, &collection });

	AUTO(sql_finalize) sqlite3_stmt *rows = NULL;
	int result = sql_prepare(source->db, search->sql.data, (const char *const *)search->values.items,
	                         search->values.count, &rows);
	if (result != SQLITE_OK)
		return result;

	AUTO(free_string) char *previous = NULL;
	for (int64_t counted = 0; (result = sqlite3_step(rows)) == SQLITE_ROW;) {
		const char *launch = sql_text(rows, KEY_LAUNCH);
		const char *time = sql_text(rows, KEY_TIME);

		if (!sql_text(rows, KEY_ID) || !time)
			continue;
		counted += !count_as_one(launch, previous, search->roots_only);
		if (counted > limit)
			break;
		add_key(rows, &collection);
		text_replace(&previous, text_copy(launch));
		/* This one stays, for it ends the last launch's stretch of neighbours. */
		const struct key *last = enough > 0 ? &keys->items[enough - 1] : NULL;
		if (last && strcmp(time, last->time) < 0 &&
		    !count_as_one(launch, last->launch, search->roots_only))
			break;
	}
	return result;
}

/* Leaves one copy of each of the newest `limit`. Returns whether there were that many. */
static bool keys_narrow(struct keys *keys, int64_t limit, bool by_launch)
{
	SORT(keys, compare_ids_then_latest);
	for (size_t i = 1; i < keys->count; i++)
		keys->items[i].outdated = text_equal(keys->items[i].id, keys->items[i - 1].id);
	return keys_trim(keys, limit, by_launch);
}

static bool collect_from_all(struct store *store, const struct search *search, int64_t limit,
                             struct keys *keys)
{
	size_t enough = 0;
	size_t narrowed = 0;

	FOREACH(source, &store->sources) {
		if ((int64_t)(keys->count / 2) > limit && keys->count / 2 > narrowed) {
			enough = keys_narrow(keys, limit, search->roots_only) ? keys->count : 0;
			narrowed = keys->count;
		}
		if (source_connect(store, source))
			source_check(store, source, collect(source, search, limit, enough, keys));
	}
	return keys_narrow(keys, limit, search->roots_only);
}

/* The keys are in order of id. */
static void note_revision(sqlite3_stmt *row, void *context)
{
	const struct keys *keys = context;
	const struct key wanted = { .id = (char *)sql_text(row, 0) };
	struct key *key = bsearch(&wanted, keys->items, keys->count, sizeof(wanted), compare_ids);

	if (key && sqlite3_column_int64(row, 1) > key->revision)
		key->outdated = true;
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
static bool select_up_to(struct store *store, const struct search *search, int64_t limit, struct keys *keys)
{
	bool more = collect_from_all(store, search, limit, keys);
	struct strings ids = { 0 };
	/* The filter may have passed an old copy and not the latest. */
	const struct lookup revisions = { search->table, "id, revision", &ids, note_revision, keys };

	ask_for_launches(keys);
	SORT(keys, compare_ids);
	FOREACH(key, keys)
		*PUSH(&ids) = key->id;
	FOREACH(source, &store->sources) {
		if (store->sources.count > 1 && keys->count > 0 && source_connect(store, source))
			source_check(store, source, lookup_rows(source->db, &revisions));
		if (keys->launches.keys.count > 0 && source_connect(store, source))
			source_check(store, source, launches_collect(&keys->launches, source->db));
	}
	free((void *)ids.items);
	launches_find_roots(&keys->launches);
	if (search->roots_only)
		mark_consequences(keys);
	return more;
}

/* Asks for more while too many turn out to be outdated. */
static struct keys select_newest(struct store *store, const struct search *search, int64_t wanted)
{
	for (int64_t limit = wanted;; limit *= 2) {
		struct keys keys = { 0 };
		bool more = select_up_to(store, search, limit, &keys);

		keys_trim(&keys, wanted, false);
		if (!more || (int64_t)keys.count >= wanted)
			return keys;
		keys_clear(&keys);
	}
}

/* Reads records one at a time, so that a long search never keeps a writer waiting. */
static void mark_mismatches(struct store *store, const struct store_filter *filter, int64_t wanted,
                            struct keys *keys)
{
	FOREACH(key, keys) {
		key->outdated = wanted == 0 || !key_matches(store, key, filter);
		wanted -= !key->outdated;
	}
}

bool store_filter_is_of_incidents(const struct store_filter *filter)
{
	return filter->kind.known || filter->id || filter->cause || filter->fingerprint || filter->group ||
	       filter->signal.known || filter->module || filter->text;
}

/* The one fingerprint that begins so, if there is only one: its index gives the members in order. */
static char *only_fingerprint(struct store *store, const char *prefix)
{
	static const char sql[] =
		"SELECT (SELECT min(fingerprint) FROM stored_incidents WHERE fingerprint BETWEEN ?1 AND ?2),"
		" (SELECT max(fingerprint) FROM stored_incidents WHERE fingerprint BETWEEN ?1 AND ?2)";
	AUTO(free_string) char *beyond = text_format("%s\x7f", prefix);
	AUTO(free_string) char *only = NULL;

	FOREACH(source, &store->sources) {
		AUTO(sql_finalize) sqlite3_stmt *ends = NULL;
		if (!source_connect(store, source))
			continue;
		if (sql_prepare(source->db, sql, (const char *[]){ prefix, beyond }, 2, &ends) != SQLITE_OK ||
		    sqlite3_step(ends) != SQLITE_ROW)
			return NULL;
		if (!only)
			only = text_copy(sql_text(ends, 0));
		if (sql_text(ends, 0) &&
		    !(text_equal(only, sql_text(ends, 0)) && text_equal(only, sql_text(ends, 1))))
			return NULL;
	}
	return TAKE(only);
}

static int64_t limit_of(const struct store_filter *filter)
{
	return filter->limit.known ? filter->limit.value : NO_LIMIT;
}

struct keys keys_select(struct store *store, const struct store_filter *filter)
{
	AUTO(free_string)
	char *whole = filter->group && !filter->fingerprint ? only_fingerprint(store, filter->group) : NULL;
	struct store_filter exact = *filter;

	if (whole) {
		exact.fingerprint = whole;
		exact.group = NULL;
	}
	AUTO(search_clear) struct search search = search_for_incidents(&exact);
	if (!filter->module && !filter->text)
		return select_newest(store, &search, limit_of(filter));

	/* All at once, since a second round would read its records again. */
	struct keys keys = select_newest(store, &search, NO_LIMIT);
	mark_mismatches(store, filter, limit_of(filter), &keys);
	keys_trim(&keys, NO_LIMIT, false);
	return keys;
}

struct keys keys_select_among(struct store *store, const struct strings *sorted_ids)
{
	return select_newest(store, &(struct search){ .table = "stored_incidents", .ids = sorted_ids },
	                     NO_LIMIT);
}

/* Sorted. The times, the host and the job are the run's to pass. */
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
	strings_sort(&runs);
	return runs;
}

struct keys keys_select_runs(struct store *store, const struct store_filter *filter, struct maybe outcome)
{
	AUTO(search_clear) struct search search = search_for_runs(filter, outcome);
	if (!store_filter_is_of_incidents(filter))
		return select_newest(store, &search, limit_of(filter));

	AUTO(strings_clear) struct strings wanted = runs_with_incident(store, *filter);
	struct keys keys = select_newest(store, &search, NO_LIMIT);
	FOREACH(key, &keys)
		key->outdated = !sorted_strings_contain(&wanted, key->id);
	keys_trim(&keys, limit_of(filter), false);
	return keys;
}

struct strings store_words(struct store *store, enum store_word kind)
{
	static const char *const queries[] = {
		[STORE_NAMES] = "SELECT name FROM stored_runs UNION SELECT name FROM stored_incidents",
		[STORE_HOSTS] = "SELECT host FROM stored_runs UNION SELECT host FROM stored_incidents",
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
