/* What a live thread is about, as far as its stack tells. */
#include <spotter/frames.h>

#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static bool matches(const char *text, const char *const *patterns)
{
	return text_matches_any(text, patterns, SIZE_MAX);
}

static bool is_live_python(const struct frame *frame)
{
	return frame->kind == FRAME_PYTHON && !frame->inherited;
}

/* A pattern is "file:function". Only calls made since the user's code last ran count. */
static bool is_in_library_call(const struct frames *frames, const char *const *patterns)
{
	FOREACH(frame, frames) {
		if (!is_live_python(frame))
			continue;
		if (frame_is_users(frame))
			return false;
		AUTO(free_string)
		char *call = text_format("%s:%s", frame_library_file(frame),
		                         frame->function ? frame->function : "");
		if (matches(call, patterns))
			return true;
	}
	return false;
}

static const char *module_name(const struct frame *frame)
{
	return frame->kind == FRAME_NATIVE && frame->module ? path_base_name(frame->module) : NULL;
}

bool frames_are_in_collective(const struct frames *frames)
{
	FOREACH(frame, frames) {
		if (frame->kind == FRAME_PYTHON)
			break;
		AUTO(free_string) char *name = frame_name(frame);
		if (matches(name, PATTERNS("c10d::*", "gloo::*", "nccl[A-Z]*", "pnccl*", "MPI_*", "PMPI_*",
		                           "horovod::*")) &&
		    !matches(name, PATTERNS("*MPI_File_*")))
			return true;
		if (matches(module_name(frame),
		            PATTERNS("lib[nr]ccl.so*", "libmpi.so*", "libmpich.so*", "libgloo*")))
			return true;
	}
	return is_in_library_call(frames,
	                          PATTERNS("torch/distributed/distributed_c10d.py:*",
	                                   "torch/distributed/rendezvous.py:*", "horovod/*/mpi_ops.py:*"));
}

bool frames_are_launching(const struct frames *frames)
{
	return is_in_library_call(
		frames, PATTERNS("torch/distributed/elastic/agent/*", "torch/distributed/launcher/*",
	                         "torch/multiprocessing/spawn.py:join", "deepspeed/launcher/*",
	                         "accelerate/commands/*", "horovod/runner/launch.py:*"));
}

bool frames_wait_for_workers(const struct frames *frames)
{
	return is_in_library_call(frames,
	                          PATTERNS("torch/utils/data/dataloader.py:_try_get_data",
	                                   "torch/utils/data/dataloader.py:_shutdown_workers",
	                                   "multiprocessing/pool.py:wait", "multiprocessing/pool.py:next",
	                                   "multiprocessing/process.py:join", "multiprocessing/queues.py:get",
	                                   "concurrent/futures/_base.py:*", "joblib/parallel.py:*retrieve",
	                                   "subprocess.py:*"));
}

bool frames_wait_for_threads(const struct frames *frames)
{
	return is_in_library_call(frames,
	                          PATTERNS("threading.py:join", "threading.py:_shutdown", "queue.py:get",
	                                   "queue.py:join", "concurrent/futures/_base.py:*",
	                                   "multiprocessing/pool.py:wait"));
}

bool frames_wait_for_work(const struct frames *frames)
{
	return is_in_library_call(frames, PATTERNS("multiprocessing/queues.py:get",
	                                           "multiprocessing/connection.py:recv*",
	                                           "multiprocessing/connection.py:accept",
	                                           "multiprocessing/managers.py:serve_*",
	                                           "joblib/externals/loky/backend/queues.py:get"));
}

bool frames_are_housekeeping(const struct frames *frames)
{
	const struct frame *innermost = frames_first_python(frames);

	return innermost && matches(frame_library_file(innermost),
	                            PATTERNS("*/resource_tracker.py", "*/semaphore_tracker.py",
	                                     "torch/_inductor/compile_worker/*"));
}

bool frame_is_wait_loop(const struct frame *frame)
{
	return matches(frame_library_file(frame),
	               PATTERNS("threading.py", "queue.py", "selectors.py", "subprocess.py", "socket.py",
	                        "ssl.py", "multiprocessing/*", "concurrent/futures/*",
	                        "torch/utils/data/dataloader.py", "torch/distributed/distributed_c10d.py",
	                        "filelock/*")) ||
	       matches(module_name(frame), PATTERNS("libcuda.so*", "libamdhip*", "lib[gi]omp*", "libomp*"));
}

const struct frame *frames_place(const struct frames *frames)
{
	const struct frame *frame = frames_first_users(frames);

	/* `python -c` starts every spawned worker, and says nothing about it. */
	if (!frame || (text_equal(frame->file, "<string>") && text_equal(frame->function, "<module>")))
		frame = frames_first_python(frames);
	if (!frame)
		frame = frames_first_own(frames);
	return frame || frames->count == 0 ? frame : frames->items;
}
