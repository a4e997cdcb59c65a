/* spotter dump */
#include <spotter/render.h>

#include "live.h"

static const struct live_verb verb = {
	.name = "dump",
	.help = "Usage: spotter dump [OPTIONS] [RUN]\n\n"
		"Shows where every process of a live run is, and stores that as a snapshot. The run goes "
		"on.\n"
		"RUN is its name or the start of its ID, and may be left out if only one run is live.\n\n"
		"Options:\n"
		"      --full           Hide nothing: every thread, frame, file and module\n"
		"      --json           Print JSON\n",
	.options = "fj",
	.operands_max = 1,
};

static void print_snapshot(const struct incident *incident, const struct live_arguments *arguments,
                           bool not_stored)
{
	struct render_options options = render_options_for(STDOUT_FILENO);
	options.full = arguments->full;
	options.state_dir = arguments->state_dir;
	options.not_stored = not_stored;
	print_incident(incident, arguments->json, &options);
}

int verb_dump(int argc, char **argv)
{
	struct live_arguments arguments = { 0 };
	int status = live_parse(&verb, argc, argv, &arguments);
	if (status != PROCEED)
		return status;

	AUTO(live_runs_clear) struct live_runs runs = { 0 };
	if (!find_live_run(arguments.state_dir, arguments.operand_count > 0 ? arguments.operands[0] : NULL,
	                   &runs))
		return EXIT_FAILURE;

	AUTO(control_answer_clear) struct control_answer answer = { 0 };
	AUTO(incident_clear) struct incident incident = { 0 };
	const struct control_reply *reply = &answer.reply;
	if (control_ask(runs.items, CONTROL_DUMP, 0, &answer) < 0 || !answer.content ||
	    record_from_text(&incident_record, answer.content, answer.length, &incident) < 0) {
		say("cannot dump run %s: %s", runs.items->id,
		    reply->message[0] ? reply->message : "the snapshot was not finished; see `spotter list`");
		return EXIT_FAILURE;
	}
	print_snapshot(&incident, &arguments, reply->not_stored);
	fflush(stdout);
	if (reply->message[0])
		say("this snapshot %s: %s",
		    reply->not_stored ? "was not stored" : "is kept aside until the history can be written",
		    reply->message);
	return EXIT_SUCCESS;
}
