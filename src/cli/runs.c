/* spotter runs */
#include <spotter/render_runs.h>
#include <spotter/run_cost.h>

#include "query.h"

/* The newest come first, and must not scroll away. */
#define TERMINAL_ROWS 20
#define CANDIDATES_SHOWN 5
/* Enough for any duration to the microsecond, and too few for a binary fraction's noise. */
#define SECONDS_DIGITS 15

static const struct query_verb runs = {
	.name = "runs",
	.usage = "[OPTIONS] [ID]",
	.description =
		"Lists runs, good and bad, newest first. A terminal gets the newest 20, unless -n\n"
		"says otherwise. With the ID of a run or an incident, shows each attempt of that run.\n"
		"LOST is the work after a failed attempt's checkpoint, plus the wait for the restart.\n"
		"SAVED is the work that was not repeated. Both need `spotter run --checkpoint`.",
	.operands_max = 1,
	.takes_full = true,
	.lists_runs = true,
};

struct listing {
	const struct query *query;
	struct render_options options;
	struct run_table *table; /* NULL for a page to each run */
	size_t room;
	size_t shown;
};

static void copy_incident(const struct incident *incident, void *to)
{
	record_copy(&incident_record, to, incident);
}

static bool find_incident(void *store, const char *id, struct incident *ret)
{
	const struct store_filter filter = { .id = id, .all = true, .limit = known(1) };
	return store_each_incident(store, &filter, STORE_SUMMARY, copy_incident, ret) > 0;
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

static void show_run(const struct run *run, void *context)
{
	struct listing *listing = context;
	const struct incident_finder incidents = { find_incident, listing->query->store };

	if (listing->shown == listing->room)
		return;
	if (listing->query->json) {
		AUTO(json_release) json_t *json = run_to_json(run);
		fputs(listing->shown == 0 ? "\n  " : ",\n  ", stdout);
		print_json(json, JSON_REAL_PRECISION(SECONDS_DIGITS));
	} else if (listing->table) {
		run_table_add(listing->table, run, incidents);
	} else {
		fputs(listing->shown == 0 ? "" : "\n\n", stdout);
		render_run(stdout, run, incidents, &listing->options);
	}
	listing->shown++;
}

static size_t show_runs(const struct query *query, struct store_filter filter)
{
	struct listing listing = { .query = query,
		                   .options = render_options_for(STDOUT_FILENO),
		                   .room = SIZE_MAX };
	bool as_table = !query->json && !query->full && query->operand_count == 0;
	AUTO(run_table_free) struct run_table *table = as_table ? run_table_new(&listing.options) : NULL;

	listing.table = table;
	if (!query->json && !query->limit_given && isatty(STDOUT_FILENO)) {
		listing.room = TERMINAL_ROWS;
		filter.limit = known(TERMINAL_ROWS + 1);
	}
	if (query->json)
		putchar('[');
	size_t found = store_each_run(query->store, &filter, (struct maybe){ 0 }, show_run, &listing);
	if (query->json)
		puts(found > 0 ? "\n]" : "]");
	else if (found == 0)
		query_say_nothing_found(query);
	else if (table)
		run_table_print(table, stdout);
	if (found > listing.shown)
		puts("There are older runs: add -n all to see them.");
	return found;
}

static void collect_run(const struct run *run, void *ids)
{
	strings_add(ids, run->id);
}

static void collect_run_of_incident(const struct incident *incident, void *ids)
{
	if (incident->run && !strings_contain(ids, incident->run))
		strings_add(ids, incident->run);
}

/* The whole ID of the one run that the prefix means. Otherwise it says why not, and returns NULL. */
static char *resolve_id(struct store *store, char *prefix)
{
	AUTO(strings_clear) struct strings ids = { 0 };
	const struct maybe limit = known(CANDIDATES_SHOWN);

	id_to_lower_case(prefix);
	store_each_run(store, &(struct store_filter){ .run = prefix, .limit = limit }, (struct maybe){ 0 },
	               collect_run, &ids);
	store_each_incident(store, &(struct store_filter){ .id = prefix, .all = true, .limit = limit },
	                    STORE_SUMMARY, collect_run_of_incident, &ids);
	if (ids.count == 1)
		return text_copy(ids.items[0]);

	AUTO(free_string) char *list = strings_join(&ids, ", ");
	if (ids.count == 0)
		say("no run or incident in %s has the ID '%s'", store_path(store), prefix);
	else
		say("the ID '%s' is ambiguous: it fits the runs %s", prefix, list);
	return NULL;
}

int verb_runs(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	int status = query_begin(&runs, argc, argv, &query);
	if (status != PROCEED)
		return status;

	/* "Nothing" is no answer when a part of the history could not be read. */
	if (query.operand_count == 0)
		return show_runs(&query, query.filter) == 0 && store_problems(query.store)->count > 0
		               ? EXIT_FAILURE
		               : EXIT_SUCCESS;
	if (query.operands[0][0] == '\0')
		return usage_error(runs.name, "the ID is empty");
	if (query.filtered)
		return usage_error(runs.name, "give an ID or filters, not both");
	AUTO(free_string) char *id = resolve_id(query.store, query.operands[0]);
	query.filtered = true;
	return id && show_runs(&query, (struct store_filter){ .run = id }) > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
