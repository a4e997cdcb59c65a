/* Tells a failure to load a checkpoint from a failure of the training that follows it. */
#include <spotter/policy.h>

static bool is_loader(const struct frame *frame)
{
	static const char *const functions[] = {
		"load_state_dict",          "*load*checkpoint*",   "*load*ckpt*",
		"*restore*checkpoint*",     "*resume*checkpoint*", "_load_optimizer_and_scheduler",
		"_load_rng_state",          "load_state",          "load_weights",
		"restore_training_state",   "restore_model",       "caffe::*Solver<*>::Restore*",
		"*tensorflow::Restore*Op*",
	};
	static const char *const files[] = { "*/torch/serialization.py", "*/safetensors/*",
		                             "*/training/saver.py" };

	if (text_matches_any(frame->function, functions, COUNT(functions)))
		return true;
	if (!frame->function || !frame->file ||
	    (!strstr(frame->function, "load") && !strstr(frame->function, "restore")))
		return false;
	return text_matches_any(frame->file, files, COUNT(files));
}

static bool mentions(const char *text, const struct checkpoint *checkpoint)
{
	return text && checkpoint->path && strstr(text, path_base_name(checkpoint->path));
}

/* Deserialising, which a job does for its data too. */
static bool is_unpickling(const struct incident *incident)
{
	static const char *const types[] = { "*UnpicklingError", "EOFError", "*BadZipFile",
		                             "*SafetensorError", "*DataLossError" };

	return incident->exception && text_matches_any(incident->exception->type, types, COUNT(types));
}

bool failed_while_loading(const struct incident *incident, const struct checkpoint *checkpoint)
{
	const struct maybe step = incident->progress.step;

	/* Having made a step, it had loaded. */
	if (step.known && (!checkpoint->step.known || step.value > checkpoint->step.value))
		return false;
	FOREACH(finding, &incident->findings)
		if (text_equal(finding->id, "data-pipeline") && !mentions(finding->summary, checkpoint))
			return false;
	if (is_unpickling(incident) ||
	    (incident->exception && mentions(incident->exception->message, checkpoint)))
		return true;

	FOREACH(file, &incident->files)
		if (!file->writing && file->descriptor.known && incident->kind == INCIDENT_CRASH &&
		    mentions(file->path, checkpoint))
			return true;
	for (size_t i = 0; incident->threads.count > 0 && i < incident->threads.items[0].frames.count; i++)
		if (is_loader(&incident->threads.items[0].frames.items[i]))
			return true;

	/* A plain exit, whose last words name the file. A line on having resumed from it is no complaint. */
	const char *last_line =
		incident->output.count > 0 ? incident->output.items[incident->output.count - 1] : NULL;
	static const char *const complaints[] = { "error",   "fail",    "cannot", "could not",
		                                  "corrupt", "invalid", "bad " };
	FOREACH_ARRAY(word, complaints)
		if (mentions(last_line, checkpoint) && strcasestr(last_line, *word))
			return true;
	return false;
}
