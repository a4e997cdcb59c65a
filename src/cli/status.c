/* spotter status */
#include <spotter/render_live.h>

#include "live.h"

/* Enough for milliseconds, without the noise of binary fractions. */
#define SECONDS_DIGITS 12

static const struct live_verb verb = {
	.name = "status",
	.help = "Usage: spotter status [OPTIONS]\n\n"
		"Lists your live runs on this host: processes, step, last output and last checkpoint.\n"
		"Root sees everybody's, unless it names a state folder.\n\n"
		"Options:\n"
		"      --full           Every process, with its whole command\n"
		"      --json           Print JSON\n"
		"      --name NAME      Of the job with this name\n",
	.options = "fjn",
};

static const char *start_of(const json_t *run)
{
	const char *started = json_string_value(json_object_get(run, "started"));

	return started ? started : "";
}

/* Keeps the list newest first. Returns false if the run is live but could not be described. */
static bool add_run(json_t *list, const struct live_run *run)
{
	AUTO(control_answer_clear) struct control_answer answer = { 0 };
	int r = control_ask(run, CONTROL_STATUS, 0, &answer);
	json_t *status = r == 0 ? control_answer_status(&answer) : NULL;
	size_t place = 0;

	if (r == -ECONNRESET)
		return true;
	if (!status) {
		say("run %s: %s", run->id, r < 0 ? answer.reply.message : "its processes could not be read");
		return false;
	}
	while (place < json_array_size(list) &&
	       strcmp(start_of(json_array_get(list, place)), start_of(status)) > 0)
		place++;
	json_array_insert_new(list, place, status);
	return true;
}

static void print_runs(const json_t *list, bool full)
{
	struct render_options options = render_options_for(STDOUT_FILENO);

	options.full = full;
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (i > 0)
			putchar('\n');
		render_live_run(stdout, json_array_get(list, i), &options);
	}
}

int verb_status(int argc, char **argv)
{
	struct live_arguments arguments = { 0 };
	int status = live_parse(&verb, argc, argv, &arguments);
	if (status != PROCEED)
		return status;

	AUTO(live_runs_clear) struct live_runs runs = { 0 };
	int r = live_runs_list(arguments.state_dir, arguments.name, &runs);
	if (r < 0) {
		say_error(r, "cannot read /proc/net/unix, where live runs are found");
		return EXIT_FAILURE;
	}

	AUTO(json_release) json_t *list = json_array();
	bool whole = true;
	FOREACH(run, &runs)
		whole &= add_run(list, run);
	if (arguments.json) {
		print_json(list, JSON_INDENT(2) | JSON_REAL_PRECISION(SECONDS_DIGITS));
		putchar('\n');
	} else if (json_array_size(list) > 0) {
		print_runs(list, arguments.full);
	} else if (whole) {
		say("no live runs %s", arguments.name ? "match" : "on this host");
	}
	return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
