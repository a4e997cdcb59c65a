/* spotter metrics */
#include <spotter/metrics.h>
#include <spotter/store/upkeep.h>

#include "query.h"

/* node_exporter runs as another user. */
#define OUTPUT_MODE 0644

static const struct query_verb metrics_verb = {
	.name = "metrics",
	.usage = "[-o FILE] [OPTIONS]",
	.description = "Prints figures on the history and on this host's live runs, in Prometheus' text\n"
		       "format. For node_exporter's textfile collector, write a .prom file in its\n"
		       "folder.",
	.counts = true,
	.writes_file = true,
};

int verb_metrics(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	AUTO(draft_discard) struct draft draft = { 0 };

	int status = query_begin(&metrics_verb, argc, argv, &query);
	if (status != PROCEED)
		return status;
	bool to_file = query.output && !text_equal(query.output, "-");
	if (to_file && !query_begin_output(&query, &draft))
		return EXIT_FAILURE;

	AUTO(json_release) json_t *metrics = metrics_gather(query.store, &query.filter, query.state_dir);
	AUTO(free_string) char *text = query.json ? metrics_as_json(metrics) : metrics_as_text(metrics);
	if (!to_file) {
		fputs(text, stdout);
		return EXIT_SUCCESS;
	}
	int r = write_all(draft.fd, text, strlen(text));
	if (r >= 0)
		r = draft_publish(&draft, query.output, OUTPUT_MODE, true);
	if (r < 0)
		say_error(r, "cannot write %s", query.output);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
