/* What is read from a dying process, and in which order. */
#include <spotter/sections.h>

#include "internal.h"

/* Memory comes early: the kernel takes it from a victim of the OOM killer about two seconds after the kill.
 */
static const struct capture_section sections[] = {
	{ { "the process's program, folder and limits", 3 * SECOND }, capture_process },
	{ { "the command and environment", 3 * SECOND }, capture_command },
	{ { "the memory map", 3 * SECOND }, capture_mappings },
	{ { "the loaded libraries and the stacks", 6 * SECOND }, capture_modules },
	{ { "the native stacks", 10 * SECOND }, capture_stacks },
	{ { "the Python frames", 6 * SECOND }, capture_python_frames },
	{ { "the values of Python variables", 4 * SECOND }, capture_python_values },
	{ { "whether the memory was still intact", 2 * SECOND }, capture_check_memory },
	{ { "the names of the threads", 3 * SECOND }, capture_thread_names },
	{ { "the open and mapped files", 3 * SECOND }, capture_files },
	{ { "the sizes of the files", 2 * SECOND }, capture_file_sizes },
	{ { "the faulting instruction and its address", 2 * SECOND }, capture_fault },
	{ { "the paths and data that the failing frames hold", 2 * SECOND }, capture_held_values },
	{ { "whether those paths exist", 2 * SECOND }, capture_check_paths },
	{ { "the free space behind the faulting file", 2 * SECOND }, capture_fault_file_system },
	{ { "whether a library was overwritten", 2 * SECOND }, capture_overwritten },
	{ { "the names of native functions", 8 * SECOND }, capture_symbols },
	{ { "the text of Python source lines", 3 * SECOND }, capture_python_source },
	{ { "source lines and inlined calls", 8 * SECOND }, capture_source_lines },
};

static void run_section(size_t index, void *capture)
{
	capture_run(capture, sections[index].run);
}

/* Reads nothing more from the process, so it cannot be held up. */
int capture_finish(void *state, const struct strings *losses)
{
	struct capture *capture = state;
	struct incident *incident = &capture->incident;

	incident->schema_version = INCIDENT_SCHEMA_VERSION;
	incident->process.pid = capture->target->pid;
	capture_settle_blame(capture);
	if (capture->target->live)
		incident->kind = INCIDENT_SNAPSHOT;
	else
		capture_describe_ending(capture);
	capture_list_threads(capture);
	if (capture->memory && memory_has_holes(capture->memory))
		incident_add_gap(incident, "Some of the process's memory could not be read, so frames, names "
		                           "or values may be missing.");
	strings_add_all(&incident->gaps, losses);

	return record_pack(&incident_record, incident, capture->result_fd);
}

int capture_to_fd(const struct capture_target *target, int result_fd)
{
	static const struct section_plan plan = {
		.rows = sections,
		.row_size = sizeof(sections[0]),
		.count = COUNT(sections),
		.time = CAPTURE_TIME_MAX - SECOND,
		.memory = CAPTURE_MEMORY_MAX,
		.run = run_section,
		.finish = capture_finish,
	};
	/* Only the workers fill this in, and their memory goes with them. */
	struct capture capture = { .target = target, .result_fd = result_fd };

	return target->live ? capture_live_to_fd(target, result_fd) : sections_run(&plan, &capture);
}
