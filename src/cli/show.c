/* spotter show */
#include <spotter/redact.h>
#include <spotter/render/markdown.h>

#include "query.h"

static const struct query_verb show = {
	.name = "show",
	.usage = "[OPTIONS] [ID]",
	.description = "Shows one incident on one screen: by default, the newest that the filters select.\n"
		       "Any unambiguous start of an ID will do. A run's ID shows its newest incident.",
	.operands_max = 1,
	.takes_full = true,
	.takes_markdown = true,
};

static void print_bug_report(const struct query *query, struct incident *incident)
{
	AUTO(run_clear) struct run run = { 0 };

	if (!incident->run || store_load_run(query->store, incident->run, &run) < 0)
		incident_add_gap(incident, "most versions: the run's own record is not in the history");
	incident_anonymise(incident, &run);
	AUTO(free_string) char *report = render_markdown(incident, &run, query->full);
	fputs(report, stdout);
}

int verb_show(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	AUTO(incident_clear) struct incident incident = { 0 };
	int status = query_begin(&show, argc, argv, &query);

	if (status == PROCEED && query.markdown && query.json)
		status = usage_error(show.name, "choose one of --markdown and --json");
	if (status == PROCEED)
		status = query_load_incident(&query, &incident);
	if (status != PROCEED)
		return status;

	const struct render_options options = query_render_options(&query);
	if (query.markdown)
		print_bug_report(&query, &incident);
	else
		print_incident(&incident, query.json, &options);
	return EXIT_SUCCESS;
}
