/* The files have no statistics, so a unary plus keeps SQLite from an index that would select far more. */
#include "search.h"

void search_clear(struct search *search)
{
	buffer_clear(&search->sql);
	strings_clear(&search->values);
}

/* As the record's JSON spells it. */
static void add_value(struct search *search, const char *value)
{
	strings_take(&search->values, text_valid_utf8(value, strlen(value)));
}

static void require(struct search *search, bool by_index, const char *comparison, const char *value)
{
	if (!value)
		return;
	buffer_addf(&search->sql, " AND %s%s ?", by_index ? "" : "+", comparison);
	add_value(search, value);
}

static void require_period(struct search *search, bool by_index, const char *column,
                           const struct store_filter *filter)
{
	const struct {
		const char *operator;
		struct maybe wall;
	} ends[] = { { ">=", filter->since }, { "<", filter->until } };

	FOREACH_ARRAY(end, ends) {
		if (!end->wall.known)
			continue;
		AUTO(free_string) char *comparison = text_format("%s %s", column, end->operator);
		AUTO(free_string) char *time = timestamp_format(MAX(end->wall.value, 0));
		require(search, by_index, comparison, time);
	}
}

static void require_prefix(struct search *search, const char *column, const char *prefix)
{
	if (!prefix)
		return;
	buffer_addf(&search->sql, " AND %s >= ? AND %s < ?", column, column);
	strings_add(&search->values, prefix);
	strings_addf(&search->values, "%s\x7f", prefix);
}

/* The job, its task of an array, or that array. */
static void require_job(struct search *search, const char *job)
{
	if (!job)
		return;
	buffer_add_text(&search->sql, " AND (job = :job OR array_task = :job"
	                              " OR array_task > :job || '_' AND array_task < :job || '_~')");
	add_value(search, job);
}

/* Most files have one host, so its index narrows nothing. But a file without the host need not be searched.
 */
static void order_newest_first(struct search *search, bool by_index, const char *column, const char *host)
{
	buffer_addf(&search->sql, " ORDER BY %s%s DESC, id DESC", by_index ? "" : "+", column);
	if (!host)
		return;
	buffer_addf(&search->sql, " LIMIT coalesce((SELECT -1 FROM %s WHERE host = ?), 0)", search->table);
	add_value(search, host);
}

struct search search_for_incidents(const struct store_filter *filter)
{
	struct search search = { .table = "stored_incidents", .roots_only = !filter->all };
	/* These select few, but not in order. */
	bool in_order = !filter->id && !filter->run && !filter->group && !filter->job;
	bool broad = in_order && !filter->fingerprint;
	AUTO(free_string) char *signal = filter->signal.known ? signal_name((int)filter->signal.value) : NULL;

	buffer_addf(&search.sql, "SELECT " INCIDENT_KEY_COLUMNS " FROM %s WHERE %s",
	            !filter->cause ? "stored_incidents"
	            : in_order     ? "stored_causes CROSS JOIN stored_incidents USING (id, time)"
	                           : "stored_incidents CROSS JOIN stored_causes USING (id, time)",
	            filter->all ? "1" : "caused_by IS NULL");
	require(&search, true, "cause =", filter->cause);
	require(&search, broad, "name =", filter->name);
	require(&search, broad && !filter->name && !filter->kind.known && !signal, "host =", filter->host);
	require(&search, broad,
	        "kind =", filter->kind.known ? incident_kind_names[filter->kind.value] : NULL);
	require(&search, broad, "signal =", signal);
	require(&search, in_order, "fingerprint =", filter->fingerprint);
	require_period(&search, in_order, "time", filter);
	require_prefix(&search, "id", filter->id);
	require_prefix(&search, "run", filter->run);
	require_prefix(&search, "fingerprint", filter->group);
	require_job(&search, filter->job);
	order_newest_first(&search, in_order, "time", filter->host);
	return search;
}

struct search search_for_runs(const struct store_filter *filter, struct maybe outcome)
{
	struct search search = { .table = "stored_runs" };
	bool in_order = !filter->run && !filter->job;

	buffer_add_text(&search.sql, "SELECT id, started, revision, NULL, NULL FROM stored_runs WHERE 1");
	require(&search, in_order, "name =", filter->name);
	require(&search, in_order && !filter->name, "host =", filter->host);
	require(&search, in_order && filter->name,
	        "outcome =", outcome.known ? outcome_names[outcome.value] : NULL);
	require_period(&search, in_order, "started", filter);
	require_prefix(&search, "id", filter->run);
	require_job(&search, filter->job);
	order_newest_first(&search, in_order, "started", filter->host);
	return search;
}
