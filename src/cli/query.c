/* The course of a query: its store, its pager and where its output goes. */
#include <locale.h>

#include <spotter/store/upkeep.h>

#include "query.h"

/* More than anybody pages through, and still quick to read. */
#define PAGED_SCREENS 50

static void note_time(const struct incident *incident, void *time)
{
	*(usec_t *)time = incident->time;
}

/* Figures on incidents and on runs must cover one period, so -n only says how far back that goes. */
static void limit_to_period(struct store *store, struct store_filter *filter)
{
	usec_t oldest = time_wall();

	if (store_each_incident(store, filter, STORE_SUMMARY, note_time, &oldest) ==
	    (size_t)filter->limit.value)
		filter->since = known(oldest);
	filter->limit.known = false;
}

int query_begin(const struct query_verb *verb, int argc, char **argv, struct query *query)
{
	query->verb = verb;
	int status = query_parse_arguments(verb, argc, argv, query);
	if (status != PROCEED)
		return status;

	/* Our text is UTF-8 in any locale, and tables must measure it as such. */
	setlocale(LC_CTYPE, "C.UTF-8");
	if (!verb->writes_file)
		pager_begin(&query->pager);
	if (verb->is_live && !store_filter_is_of_incidents(&query->filter))
		return PROCEED;
	int r = store_open(query->state_dir, &query->store);
	if (r < 0) {
		say_error(r, "cannot tell where the history is, so name it with --state-dir");
		return EXIT_FAILURE;
	}
	if (verb->counts && query->filter.limit.known)
		limit_to_period(query->store, &query->filter);
	return PROCEED;
}

void query_end(struct query *query)
{
	pager_end(&query->pager);
	if (!query->store)
		return;
	fflush(stdout);
	if (!query->json && !query->no_legend && !query->verb->counts && !query->verb->is_live &&
	    query->verb->operands_max == 0)
		query_say_what_the_cap_dropped(query);
	/* Only to a person: a timer would mail or log it every minute. */
	if (query->verb->writes_file && query->operand_count == 0 && isatty(STDERR_FILENO))
		query_say_how_to_begin(query);
	FOREACH(problem, store_problems(query->store))
		say("%s", *problem);
	store_close(&query->store);
}

struct render_options query_render_options(const struct query *query)
{
	struct render_options style = render_options_for(STDOUT_FILENO);

	style.full = query->full;
	style.no_legend = query->no_legend;
	style.state_dir = query->state_dir;
	return style;
}

size_t query_room(const struct query *query, size_t screenful)
{
	/* With no legend, nothing would say that some were left out. */
	if (query->json || query->limit_given || query->no_legend || !isatty(STDOUT_FILENO))
		return SIZE_MAX;
	return query->pager.terminal ? PAGED_SCREENS * screenful : screenful;
}

bool query_begin_output(const struct query *query, struct draft *ret)
{
	if (store_owns_file(query->store, query->output)) {
		say("cannot write %s: that name belongs to a host's history", query->output);
		return false;
	}
	int r = draft_begin(query->output, ret);
	if (r == -EEXIST)
		say("cannot write %s: it is not a regular file", query->output);
	else if (r < 0)
		say_error(r, "cannot write %s", query->output);
	return r >= 0;
}

int query_exit_status(const struct query *query, size_t found)
{
	return found == 0 && store_problems(query->store)->count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
