/* spotter doctor */
#include <spotter/render/checks.h>

#include "live.h"

static const struct live_verb verb = {
	.name = "doctor",
	.help = "Usage: spotter doctor [OPTIONS]\n\n"
		"Tries what spotter needs from this host, and says how to fix what does not work.\n"
		"Run it where the job runs: as its user, in its container or allocation.\n"
		"The exit status is 1 only if something essential fails.\n\n"
		"Options:\n"
		"      --json           Print JSON\n",
	.options = "j",
};

int verb_doctor(int argc, char **argv)
{
	struct live_arguments arguments = { 0 };
	int status = live_parse(&verb, argc, argv, &arguments);
	if (status != PROCEED)
		return status;

	AUTO(checks_clear) struct checks checks = { 0 };
	doctor_check_host(arguments.state_dir, &checks);
	if (arguments.json) {
		AUTO(json_release) json_t *json = checks_to_json(&checks);
		print_json_document(json);
	} else {
		struct render_options options = render_options_for(STDOUT_FILENO);
		render_host_checks(stdout, &checks, &options);
	}
	return checks_count(&checks, CHECK_FAILED) > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
