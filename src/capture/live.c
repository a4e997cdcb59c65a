/*
 * What is read from a paused process, and in which order.
 *
 * The first list needs the pause. Its last section ends the pause and runs the second list in workers of
 * its own, so that a retry there starts from what was read, and never reads stacks that have moved on.
 */
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <spotter/sections.h>

#include "internal.h"

/* What the first list keeps for writing a result of its own, should the second fail. */
#define FALLBACK_TIME (4 * SECOND)

struct live {
	struct capture capture;
	usec_t deadline;
	bool *resumed; /* shared by all tries */
	bool written;  /* by the second list */
};

static const struct capture_section while_paused[] = {
	{ { "the process's program, folder and limits", 3 * SECOND }, capture_process },
	{ { "the command and environment", 3 * SECOND }, capture_command },
	{ { "the memory map", 3 * SECOND }, capture_mappings },
	{ { "the loaded libraries and the stacks", 6 * SECOND }, capture_modules },
	{ { "what the threads wait for", 2 * SECOND }, capture_waits },
	{ { "the native stacks", 10 * SECOND }, capture_stacks },
	{ { "the Python frames", 6 * SECOND }, capture_python_frames },
	{ { "the values of Python variables", 4 * SECOND }, capture_python_values },
	{ { "the names of the threads", 3 * SECOND }, capture_thread_names },
	{ { "the open and mapped files", 3 * SECOND }, capture_files },
	{ { "the names and source lines of the frames", CAPTURE_TIME_MAX }, NULL },
};

/* Of memory, these read only the loader's tables, which stay as they are. */
static const struct capture_section once_resumed[] = {
	{ { "the sizes of the files", 2 * SECOND }, capture_file_sizes },
	{ { "whether a file that is waited for is a FIFO", 2 * SECOND }, capture_wait_fifos },
	{ { "the peers of the sockets", 2 * SECOND }, capture_wait_peers },
	{ { "the names of native functions", 8 * SECOND }, capture_symbols },
	{ { "the text of Python source lines", 3 * SECOND }, capture_python_source },
	{ { "source lines and inlined calls", 8 * SECOND }, capture_source_lines },
};

static void run_once_resumed(size_t index, void *capture)
{
	capture_run(capture, once_resumed[index].run);
}

static void resume(struct live *live)
{
	int fd = live->capture.target->resume_fd;

	if (!*live->resumed && fd >= 0)
		eventfd_write(fd, 1);
	*live->resumed = true;
}

static void resume_and_go_on(struct live *live)
{
	const struct section_plan plan = {
		.rows = once_resumed,
		.row_size = sizeof(once_resumed[0]),
		.count = COUNT(once_resumed),
		.time = live->deadline - FALLBACK_TIME - time_monotonic(),
		.memory = CAPTURE_MEMORY_MAX,
		.run = run_once_resumed,
		.finish = capture_finish,
	};

	resume(live);
	int r = plan.time > 0 ? sections_run(&plan, &live->capture) : -ETIMEDOUT;
	live->written = r == 0;
	if (r < 0)
		incident_add_gap(&live->capture.incident,
		                 "Could not read the names and source lines of the frames: %s.",
		                 strerror(-r));
}

static void run_while_paused(size_t index, void *state)
{
	struct live *live = state;

	if (*live->resumed)
		incident_add_gap(&live->capture.incident, "Could not read the stacks: the first try failed, "
		                                          "and the process had gone on by then.");
	else if (while_paused[index].run)
		capture_run(&live->capture, while_paused[index].run);
	else
		resume_and_go_on(live);
}

static int finish(void *state, const struct strings *losses)
{
	AUTO(incident_clear) struct incident incident = { 0 };
	struct live *live = state;
	int fd = live->capture.result_fd;

	resume(live);
	if (!live->written)
		return capture_finish(&live->capture, losses);
	if (losses->count == 0)
		return 0;
	int r = record_unpack(&incident_record, fd, &incident);
	if (r < 0)
		return r;
	strings_add_all(&incident.gaps, losses);
	return record_pack(&incident_record, &incident, fd);
}

int capture_live_to_fd(const struct capture_target *target, int result_fd)
{
	static const struct section_plan plan = {
		.rows = while_paused,
		.row_size = sizeof(while_paused[0]),
		.count = COUNT(while_paused),
		.time = CAPTURE_TIME_MAX - SECOND,
		.memory = CAPTURE_MEMORY_MAX,
		.run = run_while_paused,
		.finish = finish,
	};
	struct live live = {
		.capture = { .target = target, .result_fd = result_fd, .blame_settled = true },
		.deadline = time_monotonic() + plan.time,
		.resumed =
			mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
	};

	if (live.resumed == MAP_FAILED)
		return -errno;
	int r = sections_run(&plan, &live);
	munmap(live.resumed, sizeof(bool));
	return r;
}
