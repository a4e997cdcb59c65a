/* gpu-out-of-memory and gpu-fault. */
#include "internal.h"

bool match_gpu_out_of_memory(const struct incident *incident, struct finding *finding)
{
	AUTO(strings_clear) struct strings words = incident_last_words(incident);
	const char *line = gpu_memory_error_find(&words);

	if (!line)
		return false;
	quote_dying_line(finding, line);
	add_advice(finding,
	           "Lower the batch size or sequence length, and accumulate gradients to make up for it.");
	add_advice(finding,
	           "Use mixed precision or activation checkpointing, and evaluate without gradients.");
	add_advice(finding, "See with nvidia-smi whether another process holds part of the GPU.");
	return conclude(finding, dying_line_confidence(incident), "The GPU ran out of memory.");
}

bool match_gpu_fault(const struct incident *incident, struct finding *finding)
{
	static const struct {
		const char *opening;
		const char *advice[2];
	} verdicts[] = {
		[GPU_BLAME_UNKNOWN] = { "The GPU reported an error",
		                        { "Run again with CUDA_LAUNCH_BLOCKING=1, so that the error is "
		                          "raised where it happens.",
		                          "If it fails on one GPU only, have that GPU checked." } },
		[GPU_BLAME_PROGRAM] = { "The job's code failed on the GPU",
		                        { "Check labels against the number of classes, and token ids against "
		                          "the embedding's size.",
		                          "Run that batch with CUDA_LAUNCH_BLOCKING=1 or on the CPU: the "
		                          "line shown may be later than the bug." } },
		[GPU_BLAME_SETUP] = { "The GPU cannot be used as set up",
		                      { "Compare nvidia-smi and CUDA_VISIBLE_DEVICES with what the job and "
		                        "its CUDA build expect." } },
		[GPU_BLAME_HARDWARE] = { "The GPU's hardware failed",
		                         { "Resume from the last checkpoint, on another GPU if you can.",
		                           "Tell whoever runs this machine, with the output of nvidia-smi "
		                           "-q." } },
	};
	AUTO(strings_clear) struct strings words = incident_last_words(incident);
	struct gpu_diagnosis diagnosis = gpu_diagnose(incident, &words);

	if (!diagnosis.error)
		return false;
	if (diagnosis.line)
		quote_dying_line(finding, diagnosis.line);
	if (diagnosis.xid)
		add_evidence(finding, "The driver logged Xid %" PRId64 " for %s: %s", diagnosis.xid->number,
		             diagnosis.xid->names_process ? "this process" : "a GPU that it had open",
		             diagnosis.xid->line);
	FOREACH_ARRAY(advice, verdicts[diagnosis.error->blame].advice)
		if (*advice)
			add_advice(finding, "%s", *advice);
	bool tied = diagnosis.line || (diagnosis.xid && diagnosis.xid->names_process && !incident->exception);
	return conclude(finding, tied ? CONFIDENCE_LIKELY : CONFIDENCE_HINT, "%s: %s.",
	                verdicts[diagnosis.error->blame].opening, diagnosis.error->meaning);
}
