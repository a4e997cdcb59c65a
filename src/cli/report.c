/* spotter report */
#include <fcntl.h>

#include <spotter/redact.h>
#include <spotter/render/page.h>
#include <spotter/store/upkeep.h>

#include "query.h"

static const struct query_verb report = {
	.name = "report",
	.usage = "[OPTIONS] [ID] -o FILE",
	.description =
		"Writes one HTML page that needs no network: on the incident with this ID, or else on\n"
		"all of the history that the filters select. With -o -, it goes to standard output.",
	.operands_max = 1,
	.counts = true,
	.writes_file = true,
	.takes_anonymous = true,
};

static int write_page(struct query *query, FILE *out)
{
	AUTO(incident_clear) struct incident incident = { 0 };
	AUTO(run_clear) struct run run = { 0 };

	if (query->operand_count == 0) {
		report_history(query, out);
		return EXIT_SUCCESS;
	}
	int status = query_load_incident(query, &incident);
	if (status != PROCEED)
		return status;
	if (incident.run)
		store_load_run(query->store, incident.run, &run);
	if (query->anonymous)
		incident_anonymise(&incident, &run);
	render_incident_page(out, &incident, run.software);
	return EXIT_SUCCESS;
}

static void print_result(const char *path, int64_t bytes)
{
	AUTO(json_release)
	json_t *json = json_pack("{so sI}", "path", json_of_text(path), "bytes", (json_int_t)bytes);

	print_json_document(json);
}

static int write_to_file(struct query *query)
{
	AUTO(draft_discard) struct draft draft = { 0 };
	if (!query_begin_output(query, &draft))
		return EXIT_FAILURE;

	AUTO(close_file) FILE *out = fdopen(fcntl(draft.fd, F_DUPFD_CLOEXEC, 0), "w");
	int status = out ? write_page(query, out) : EXIT_SUCCESS;
	if (status != EXIT_SUCCESS)
		return status;
	/* It is as private as the history. */
	int r = !out || fflush(out) != 0 || ferror(out) ? -(errno ? errno : EIO)
	                                                : draft_publish(&draft, query->output, 0600, true);
	if (r < 0) {
		say_error(r, "cannot write %s", query->output);
		return EXIT_FAILURE;
	}
	if (query->json)
		print_result(query->output, ftello(out));
	return EXIT_SUCCESS;
}

int verb_report(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	int status = query_begin(&report, argc, argv, &query);
	if (status != PROCEED)
		return status;

	if (!query.output)
		return usage_error(report.name, "name the file to write, with -o FILE");
	if (query.anonymous && query.operand_count == 0)
		return usage_error(report.name,
		                   "--anonymous is for the page of one incident, so give its ID");
	if (query.json && text_equal(query.output, "-"))
		return usage_error(report.name,
		                   "--json describes the file that was written, so name one with -o FILE");
	if (text_equal(query.output, "-"))
		return write_page(&query, stdout);
	return write_to_file(&query);
}
