/* spotter runs */
#include <spotter/history/cost.h>
#include <spotter/render/runs.h>

#include "query.h"

/* The newest come first, and must not scroll away. */
#define TERMINAL_ROWS 20
/* Enough for any duration to the microsecond, and too few for a binary fraction's noise. */
#define SECONDS_DIGITS 15
/* A question goes to every host's file, so the incidents of many runs are asked for together. */
#define BATCH_SIZE 2048

static const struct query_verb runs = {
	.name = "runs",
	.usage = "[OPTIONS] [ID]",
	.description = "Lists runs, good and bad, newest first. With the ID of a run or an incident,\n"
		       "shows each attempt of that run. --kind and the like select the runs with such\n"
		       "an incident.\n\n"
		       "LOST is the work after a failed attempt's checkpoint, plus the wait for the\n"
		       "restart. SAVED is the work that was not repeated. Both need `run --checkpoint`.",
	.operands_max = 1,
	.takes_full = true,
	.full_help = "Show each attempt of each run",
	.has_legend = true,
	.lists_runs = true,
};

struct listing {
	const struct query *query;
	struct render_options options;
	struct run_table *table; /* NULL for a page to each run */
	size_t room;
	size_t shown;
	VECTOR(struct run) batch;
	struct strings incident_ids;       /* that the batch names */
	VECTOR(struct incident) incidents; /* of those, by id */
};

static void keep_incident(const struct incident *incident, void *context)
{
	struct listing *listing = context;
	record_copy(&incident_record, PUSH(&listing->incidents), incident);
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct incident *)a)->id, ((const struct incident *)b)->id);
}

static bool find_incident(void *context, const char *id, struct incident *ret)
{
	const struct listing *listing = context;
	const struct incident *found =
		listing->incidents.count == 0
			? NULL
			: bsearch(&(struct incident){ .id = (char *)id }, listing->incidents.items,
	                          listing->incidents.count, sizeof(*found), compare_ids);

	if (found)
		record_copy(&incident_record, ret, found);
	return found;
}

static void set_seconds(json_t *object, const char *key, struct maybe time)
{
	json_object_set_new(object, key, time.known ? json_real((double)time.value / SECOND) : json_null());
}

static void set_figures(json_t *object, struct maybe duration, struct run_cost cost)
{
	set_seconds(object, "seconds", duration);
	set_seconds(object, "seconds_lost", cost.time_lost);
	set_seconds(object, "seconds_saved", cost.time_saved);
	json_object_set_new(object, "steps_lost",
	                    cost.steps_lost.known ? json_integer(cost.steps_lost.value) : json_null());
}

/* Repeats a field of one attempt, which may be NULL, in the run's object. */
static void lift_field(json_t *json, const struct run *run, const struct attempt *attempt, const char *key)
{
	json_t *attempts = json_object_get(json, "attempts");
	json_t *from = attempt ? json_array_get(attempts, (size_t)(attempt - run->attempts.items)) : NULL;
	json_t *value = json_object_get(from, key);

	json_object_set(json, key, value ? value : json_null());
}

static json_t *run_to_json(const struct run *run)
{
	json_t *json = record_to_json(&run_record, run);
	struct run_latest latest = run_latest_attempts(run);

	json_object_del(json, "software");
	for (size_t i = 0; i < run->attempts.count; i++) {
		const struct attempt *attempt = &run->attempts.items[i];
		set_figures(json_array_get(json_object_get(json, "attempts"), i),
		            run_time_between(attempt->started, attempt->ended),
		            run_cost_of_attempt(run, attempt));
	}
	set_figures(json, run_time_between(run->started, run->ended), run_cost_total(run));
	lift_field(json, run, latest.with_step, "last_step");
	lift_field(json, run, latest.with_incident, "incident");
	lift_field(json, run, latest.with_incident, "cause");
	lift_field(json, run, latest.resumed, "resumed_from");
	return json;
}

static void show_run(struct listing *listing, const struct run *run)
{
	const struct incident_finder incidents = { find_incident, listing };

	if (listing->query->json) {
		AUTO(json_release) json_t *json = run_to_json(run);
		print_json_element(json, JSON_REAL_PRECISION(SECONDS_DIGITS), listing->shown);
	} else if (listing->table) {
		run_table_add(listing->table, run, incidents);
	} else {
		fputs(listing->shown == 0 ? "" : "\n\n", stdout);
		render_run(stdout, run, incidents, &listing->options);
	}
	listing->shown++;
}

static void show_batch(struct listing *listing)
{
	if (listing->incident_ids.count > 0)
		store_each_incident_among(listing->query->store, &listing->incident_ids, keep_incident,
		                          listing);
	SORT(&listing->incidents, compare_ids);
	FOREACH(run, &listing->batch) {
		show_run(listing, run);
		run_clear(run);
	}
	FOREACH(incident, &listing->incidents)
		incident_clear(incident);
	strings_clear(&listing->incident_ids);
	free(TAKE(listing->batch.items));
	free(TAKE(listing->incidents.items));
	listing->batch.count = listing->incidents.count = 0;
}

static void add_to_batch(const struct run *run, void *context)
{
	struct listing *listing = context;
	const struct attempt *in_table = run_latest_attempts(run).with_incident;

	if (listing->shown + listing->batch.count == listing->room)
		return;
	record_copy(&run_record, PUSH(&listing->batch), run);
	FOREACH(attempt, &run->attempts)
		if (attempt->incident && !listing->query->json && (!listing->table || attempt == in_table))
			strings_add(&listing->incident_ids, attempt->incident);
	if (listing->batch.count + listing->incident_ids.count >= BATCH_SIZE)
		show_batch(listing);
}

static size_t show_runs(const struct query *query, struct store_filter filter)
{
	struct listing listing = { .query = query,
		                   .options = query_render_options(query),
		                   .room = query_room(query, TERMINAL_ROWS) };
	bool as_table = !query->json && !query->full && query->operand_count == 0;
	AUTO(run_table_free) struct run_table *table = as_table ? run_table_new(&listing.options) : NULL;

	listing.table = table;
	listing.options.full = false; /* --full has chosen the pages, which still fit the terminal. */
	if (listing.room != SIZE_MAX)
		filter.limit = known((int64_t)listing.room + 1);
	size_t found = store_each_run(query->store, &filter, (struct maybe){ 0 }, add_to_batch, &listing);
	show_batch(&listing);
	if (query->json)
		print_json_array_end(listing.shown);
	else if (found == 0)
		query_say_nothing_found(query);
	else if (table)
		run_table_print(table, stdout);
	if (found > listing.shown)
		query_say_there_are_more("runs");
	return found;
}

int verb_runs(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	int status = query_begin(&runs, argc, argv, &query);
	if (status != PROCEED)
		return status;

	if (query.operand_count == 0)
		return query_exit_status(&query, show_runs(&query, query.filter));
	if (query.filtered)
		return usage_error(runs.name, "give an ID or filters, not both");

	AUTO(run_clear) struct run run = { 0 };
	AUTO(incident_clear) struct incident named = { 0 };
	status = query_load_run(&query, query.operands[0], &run, &named);
	if (status != PROCEED)
		return status;
	query.filtered = true;
	return show_runs(&query, (struct store_filter){ .run = run.id }) > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
