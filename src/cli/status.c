/* spotter status */
#include <sys/utsname.h>

#include <spotter/control.h>
#include <spotter/render/live.h>

#include "query.h"

/* Enough for milliseconds, without the noise of binary fractions. */
#define SECONDS_DIGITS 12

static const struct query_verb verb = {
	.name = "status",
	.usage = "[OPTIONS]",
	.description = "Lists your live runs on this host: processes, step, last output and last\n"
		       "checkpoint. Root sees everybody's, unless it names a state folder. --kind and\n"
		       "the like select the runs that have had such an incident.",
	.takes_full = true,
	.full_help = "Every process, with its whole command",
	.lists_runs = true,
	.is_live = true,
	.has_legend = true,
};

static const char *start_of(const json_t *run)
{
	const char *started = json_string_value(json_object_get(run, "started"));

	return started ? started : "";
}

/* What can be told without asking the run. */
static bool may_match(const struct query *query, const struct live_run *run)
{
	const struct store_filter *filter = &query->filter;
	struct store_filter incidents = *filter;
	struct utsname system = { 0 };

	uname(&system);
	if ((filter->host && !text_equal(filter->host, system.nodename)) ||
	    (filter->run && !text_after_prefix(run->id, filter->run)))
		return false;
	incidents.run = run->id;
	incidents.all = true;
	incidents.since.known = incidents.until.known = false;
	return !store_filter_is_of_incidents(filter) || store_has_incident(query->store, &incidents);
}

static bool is_of_job(const json_t *scheduler, const char *job)
{
	const char *task = json_string_value(json_object_get(scheduler, "array_task"));
	const char *rest = task ? text_after_prefix(task, job) : NULL;

	return text_equal(json_string_value(json_object_get(scheduler, "job")), job) ||
	       (rest && (*rest == '\0' || *rest == '_'));
}

static bool matches(const struct store_filter *filter, const json_t *status)
{
	usec_t started = 0;

	timestamp_parse(start_of(status), &started);
	return (!filter->since.known || started >= filter->since.value) &&
	       (!filter->until.known || started < filter->until.value) &&
	       (!filter->job || is_of_job(json_object_get(status, "scheduler"), filter->job));
}

/* Keeps the list newest first. Returns false if the run is live but could not be described. */
static bool add_run(json_t *list, const struct store_filter *filter, const struct live_run *run)
{
	AUTO(control_answer_clear) struct control_answer answer = { 0 };
	int r = control_ask(run, CONTROL_STATUS, 0, &answer);
	AUTO(json_release) json_t *status = r == 0 ? control_answer_status(&answer) : NULL;
	size_t place = 0;

	if (r == -ECONNRESET)
		return true;
	if (!status) {
		say("run %s: %s", run->id, r < 0 ? answer.reply.message : "its processes could not be read");
		return false;
	}
	if (!matches(filter, status))
		return true;
	while (place < json_array_size(list) &&
	       strcmp(start_of(json_array_get(list, place)), start_of(status)) > 0)
		place++;
	json_array_insert(list, place, status);
	return true;
}

static void print_runs(const struct query *query, const json_t *list)
{
	struct render_options options = query_render_options(query);

	for (size_t i = 0; i < json_array_size(list); i++) {
		if (i > 0)
			putchar('\n');
		render_live_run(stdout, json_array_get(list, i), &options);
	}
}

int verb_status(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	int status = query_begin(&verb, argc, argv, &query);
	if (status != PROCEED)
		return status;

	AUTO(live_runs_clear) struct live_runs runs = { 0 };
	int r = live_runs_list(query.state_dir, query.filter.name, &runs);
	if (r < 0) {
		say_error(r, "cannot read /proc/net/unix, where live runs are found");
		return EXIT_FAILURE;
	}

	AUTO(json_release) json_t *list = json_array();
	bool whole = true;
	FOREACH(run, &runs)
		if (may_match(&query, run))
			whole &= add_run(list, &query.filter, run);
	while (query.filter.limit.known && (int64_t)json_array_size(list) > query.filter.limit.value)
		json_array_remove(list, json_array_size(list) - 1);
	if (query.json) {
		print_json(list, JSON_INDENT(2) | JSON_REAL_PRECISION(SECONDS_DIGITS));
		putchar('\n');
	} else if (json_array_size(list) > 0) {
		print_runs(&query, list);
	} else if (whole && !query.no_legend) {
		say("no live runs %s", query.filtered || query.limit_given ? "match" : "on this host");
		if (!query.filtered && !query.limit_given)
			fputs("To watch a job, start it as: spotter run python train.py\n", stderr);
	}
	return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
