/* Starting the job's main process under the tracer. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <spotter/base/rights.h>

#include "tracer.h"

static _Noreturn void report_failure(int channel, int error, bool in_directory)
{
	struct spawn_failure failure = { .error = error, .in_directory = in_directory };
	write_all(channel, &failure, sizeof(failure));
	_exit(EXIT_FAILURE);
}

static _Noreturn void become_job(const struct spawn_request *request, pid_t supervisor, int channel)
{
	bool untraced = false;

	set_out_of_memory_handler(NULL);
	/* Nothing of the job may run before the tracer has had its chance. */
	if (read(channel, &untraced, sizeof(untraced)) != sizeof(untraced))
		_exit(EXIT_FAILURE);
	/* In place of PTRACE_O_EXITKILL. A requeued job must not find this one still writing checkpoints. */
	if (untraced && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != supervisor)
		_exit(EXIT_FAILURE);

	for (int i = 0; i < 2; i++)
		if (request->output[i] >= 0)
			dup2(request->output[i], STDOUT_FILENO + i);
	int r = request->directory ? rights_enter_folder(request->directory) : 0;
	if (r < 0)
		report_failure(channel, r, true);
	FOREACH(entry, request->environment)
		putenv(*entry);
	if (request->ignore_sigchld)
		signal(SIGCHLD, SIG_IGN);
	sigprocmask(SIG_SETMASK, &request->mask, NULL);

	execvp(request->arguments[0], request->arguments);
	report_failure(channel, -errno, false);
}

pid_t tracer_spawn(struct tracer *tracer, const struct spawn_request *request, int *ret_refusal)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	AUTO(close_fd) int ours = ends[0];
	AUTO(close_fd) int theirs = ends[1];

	tracer->spawner = getpid();
	pid_t pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0) {
		close_fd(&ours);
		become_job(request, tracer->spawner, theirs);
	}

	*ret_refusal = (int)trace_request(PTRACE_SEIZE, pid, 0, TRACE_OPTIONS | PTRACE_O_EXITKILL);
	tracer->untraced = *ret_refusal < 0;
	/* Without ptrace, only adopting the orphans keeps them in sight. */
	if (tracer->untraced)
		prctl(PR_SET_CHILD_SUBREAPER, 1);

	process_add(tracer, NULL, pid)->process->facts.main = true;
	tracer->main_pid = pid;
	tracer->trace_files = request->trace_files;
	tracer->main_suspended = tracer->main_detached = tracer->ends_latecomers = false;
	tracer->spawn_waits = true;
	close_fd(&tracer->spawn_report);
	tracer->spawn_report = take_fd(&ours);
	return pid;
}

void tracer_start_spawned(struct tracer *tracer)
{
	if (tracer->spawn_waits)
		write_all(tracer->spawn_report, &tracer->untraced, sizeof(tracer->untraced));
	tracer->spawn_waits = false;
}

struct spawn_failure tracer_spawn_failure(struct tracer *tracer)
{
	struct spawn_failure failure = { 0 };
	if (recv(tracer->spawn_report, &failure, sizeof(failure), MSG_DONTWAIT | MSG_PEEK) != sizeof(failure))
		return (struct spawn_failure){ 0 };
	return failure;
}

/* The exec closes the other end. */
bool tracer_spawn_succeeded(struct tracer *tracer)
{
	char first = 0;
	return tracer->attached || recv(tracer->spawn_report, &first, 1, MSG_DONTWAIT | MSG_PEEK) == 0;
}
