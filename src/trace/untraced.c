/* Finds what is left of a job that could not be traced, among the descendants of the supervisor. */
#include <spotter/proc.h>

#include "tracer.h"

#define ANCESTORS_MAX 256

static bool belongs_to_job(const struct tracer *tracer, pid_t pid)
{
	struct proc_status status;

	for (int depth = 0; depth < ANCESTORS_MAX && proc_read_status(pid, &status) == 0; depth++) {
		if (depth == 0 && status.state == 'Z')
			return false;
		if (status.parent == tracer->spawner)
			return !text_after_prefix(status.name, HELPER_NAME_PREFIX);
		pid = status.parent;
	}
	return false;
}

/* How a starter ended was not seen, so every new session gets the benefit of the doubt. */
struct pids untraced_survivors(const struct tracer *tracer, bool with_daemons)
{
	struct pids pids = { 0 };
	AUTO(close_directory) DIR *all = opendir("/proc");

	for (pid_t pid; (pid = proc_next_id(all));)
		if ((with_daemons || getsid(pid) == tracer->session) && belongs_to_job(tracer, pid))
			*PUSH(&pids) = pid;
	return pids;
}
