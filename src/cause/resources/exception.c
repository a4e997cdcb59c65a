/* python-exception: an exception that nothing caught. */
#include "internal.h"

#define MESSAGE_BYTES_MAX 100

static const struct {
	const char *pattern;
	const char *advice;
} remedies[] = {
	{ "ModuleNotFoundError:*", "Install that module for this very interpreter (python -m pip install), "
	                           "or activate the environment that has it." },
	{ "ImportError:*undefined symbol*",
	  "That extension was built for another version of a library: reinstall or rebuild it." },
	{ "ImportError:*cannot open shared object*",
	  "Install that library, or add its folder to LD_LIBRARY_PATH." },
	{ "ImportError:*", "Check that package's version, and that no file of yours has the same name." },
	{ "FileNotFoundError:*", "Check the path, and that its disk is mounted on this host." },
	{ "PermissionError:*", "Check the owner and mode of that path and of the folders above it." },
	{ "*PytorchStreamReader failed*", "The checkpoint is damaged or cut short: load an earlier one." },
	{ "*Error(s) in loading state_dict*",
	  "The checkpoint is of a different model: compare the keys and shapes that it lists." },
	{ "*Expected all tensors to be on the same device*",
	  "Move the model and each input to one device with .to(device)." },
	{ "*shapes cannot be multiplied*",
	  "Print the input's shape there, and compare it with what the layer expects." },
	{ "*stack expects each tensor to be equal size*",
	  "Samples differ in shape: resize or pad them, or give the loader a collate_fn." },
	{ "*Connection [rc]* by peer*", "The process at the other end went away first: look for its error." },
	{ "*collective operation timeout*", "Another rank stopped or fell behind: look for its error." },
	{ "*DataLoader worker*killed by signal*",
	  "The worker's death is the cause: num_workers=0 shows it in the main process." },
	{ "RecursionError:*",
	  "Look at the frames that repeat, for a call that never reaches its base case." },
	{ "UnicodeDecodeError:*", "Open that file in binary mode, or with its real encoding." },
};

static void add_remedy(const struct incident *incident, struct finding *finding)
{
	AUTO(strings_clear) struct strings words = incident_last_words(incident);

	FOREACH_ARRAY(remedy, remedies) {
		const char *line = last_words_find(&words, &remedy->pattern, 1);
		if (!line)
			continue;
		add_advice(finding, "%s", remedy->advice);
		if (text_after_prefix(line, "ModuleNotFoundError") && incident->process.executable)
			add_evidence(finding, "The interpreter was %s.", incident->process.executable);
		if (text_after_prefix(line, "FileNotFoundError") && !strstr(line, "'/") &&
		    incident->process.directory)
			add_evidence(finding, "Relative paths start from %s.", incident->process.directory);
		return;
	}
}

bool match_python_exception(const struct incident *incident, struct finding *finding)
{
	const struct exception *exception = incident->exception;

	if (!exception || !exception->type)
		return false;
	const struct frame *own = frames_first_users(failing_stack(incident));
	const char *message = exception->message ? exception->message : "";
	size_t length = strcspn(message, "\n");
	AUTO(free_string) char *place = own ? frame_describe(own) : NULL;

	/* A long message is on the screen already, and a cut one could show half of a secret. */
	length = length > MESSAGE_BYTES_MAX ? 0 : length;
	add_evidence(finding, "Its traceback ends the process's output%s%s.",
	             place ? ", and passes through " : "", place ? place : "");
	if (exception->origin)
		add_evidence(finding, "It was first raised in %s.", exception->origin);
	add_remedy(incident, finding);
	if (finding->advice.count == 0 && place)
		add_advice(finding, "Start at %s, the innermost line of your own code.", place);
	else if (finding->advice.count == 0)
		add_advice(finding, "Read the traceback from its last line upwards.");
	return conclude(finding, CONFIDENCE_CERTAIN, "Nothing caught %s%s%.*s%s", exception->type,
	                length ? ": " : "", (int)length, message, length ? "" : ".");
}
