/* spotter show */
#include <spotter/render.h>

#include "query.h"

#define CANDIDATES_SHOWN 5

static const struct query_verb show = {
	.name = "show",
	.usage = "[OPTIONS] [ID]",
	.description = "Shows one incident on one screen: by default, the newest that the filters select.\n"
		       "Any unambiguous start of an ID will do. A run's ID shows its newest incident.",
	.operands_max = 1,
	.takes_full = true,
};

static void collect_id(const struct incident *incident, void *ids)
{
	strings_add(ids, incident->id);
}

static void collect_run(const struct incident *incident, void *runs)
{
	if (incident->run && !strings_contain(runs, incident->run))
		strings_add(runs, incident->run);
}

static void show_incident(const struct incident *incident, void *context)
{
	const struct query *query = context;
	struct render_options options = render_options_for(STDOUT_FILENO);

	options.full = query->full;
	options.state_dir = query->state_dir;
	print_incident(incident, query->json, &options);
}

static size_t show_newest(struct query *query, struct store_filter filter)
{
	filter.limit = known(1);
	return store_each_incident(query->store, &filter, STORE_WHOLE, show_incident, query);
}

static int refuse_ambiguous(const char *prefix, const struct strings *ids)
{
	const struct strings shown = { .items = ids->items, .count = MIN(ids->count, CANDIDATES_SHOWN) };
	AUTO(free_string) char *list = strings_join(&shown, ", ");

	say("the ID '%s' is ambiguous: it begins %s%s", prefix, list,
	    ids->count > shown.count ? " and more" : "");
	return EXIT_FAILURE;
}

static int show_by_run(struct query *query, const char *prefix)
{
	AUTO(strings_clear) struct strings runs = { 0 };
	struct store_filter filter = query->filter;

	filter.run = prefix;
	filter.limit.known = false;
	filter.all = true;
	if (!query->filter.run)
		store_each_incident(query->store, &filter, STORE_SUMMARY, collect_run, &runs);
	if (runs.count > 1)
		return refuse_ambiguous(prefix, &runs);
	/* The run of a rank that only followed another has no root. */
	struct store_filter roots = filter;
	roots.all = query->filter.all;
	if (runs.count == 1 && (show_newest(query, roots) > 0 || show_newest(query, filter) > 0))
		return EXIT_SUCCESS;
	say("no incident in %s has the ID '%s'%s", store_path(query->store), prefix,
	    query->filtered ? " and matches the filters" : "");
	return EXIT_FAILURE;
}

static int show_by_id(struct query *query, char *prefix)
{
	AUTO(strings_clear) struct strings ids = { 0 };
	struct store_filter filter = query->filter;

	id_to_lower_case(prefix);
	filter.id = prefix;
	filter.all = true;
	filter.limit = known(CANDIDATES_SHOWN + 1);
	store_each_incident(query->store, &filter, STORE_SUMMARY, collect_id, &ids);
	if (ids.count > 1)
		return refuse_ambiguous(prefix, &ids);
	if (ids.count == 0)
		return show_by_run(query, prefix);
	return show_newest(query, filter) > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int verb_show(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	int status = query_begin(&show, argc, argv, &query);
	if (status != PROCEED)
		return status;

	if (query.operand_count > 0 && query.operands[0][0] == '\0')
		return usage_error(show.name, "the ID is empty");
	if (query.operand_count > 0)
		return show_by_id(&query, query.operands[0]);
	if (show_newest(&query, query.filter) > 0)
		return EXIT_SUCCESS;
	query_say_nothing_found(&query);
	return EXIT_FAILURE;
}
