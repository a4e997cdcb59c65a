/*
 * What the supervisor does once an allocation has failed. Exiting would kill the job, so it gives up all but
 * keeping the job moving, with no more allocations. Memory is likely to be back when the job has ended, and
 * a worker then records that.
 */
#include <sys/socket.h>

#include "job.h"

#define SIGNAL_POLL (100 * MILLISECOND)

static struct job *the_job;

static void tell(const char *line)
{
	write_all(STDERR_FILENO, line, strlen(line));
}

static bool take_pending(int signal, usec_t wait)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, signal);
	return sigtimedwait(&only, NULL, &(struct timespec){ .tv_nsec = wait * 1000 }) > 0;
}

/* A signal that the supervisor got too went to the whole group, and so to the job. */
static void forward_signals(const struct job *job)
{
	siginfo_t info;
	ssize_t length = 0;

	while ((length = recv(job->stand_in.socket, &info, sizeof(info), MSG_DONTWAIT)) == sizeof(info)) {
		if (job->options->attach && signal_cancels(info.si_signo))
			_exit(EXIT_SUCCESS);
		if (!job->options->attach && !take_pending(info.si_signo, 0))
			kill(job->attempt.main_pid, info.si_signo);
	}
	/* spotter was killed, and the kernel ends the job with its tracer. */
	if (length == 0)
		_exit(EXIT_FAILURE);
}

static int record_ending(void *context)
{
	struct job *job = context;
	struct attempt_state *attempt = &job->attempt;
	struct traced_process *process = tracer_find(job->tracer, attempt->main_pid);

	job->starved = true;
	if (process && !casualty_of_main(job)) {
		process_facts(process)->wait_status = attempt->wait_status;
		process_facts(process)->readable_tid = 0;
		process_facts(process)->noted = false;
		casualty_gone(job, process);
	}
	FOREACH(casualty, &attempt->casualties)
		(*casualty)->wants_capture = false;
	if (attempt->phase == PHASE_RUNNING)
		attempt->outcome = attempt->wait_status == 0 ? OUTCOME_SUCCEEDED : OUTCOME_FAILED;
	if (attempt->phase < PHASE_RECORDING)
		outcome_conclude(job);
	outcome_end_run(job, attempt->outcome);
	recorder_finish_now(job);
	vitals_close_now(job);
	return EXIT_SUCCESS;
}

static _Noreturn void leave(struct job *job, int wait_status)
{
	relay_dismiss(job->attempt.relay);
	job_release_descriptors(job);
	replace_fd_with_null(STDERR_FILENO);
	stand_in_order(
		&job->stand_in,
		(struct order){ .kind = ORDER_EXIT, .wait_status = wait_status, .supervisor_lingers = true });
	/* What the job left running would die with its tracer. */
	while (tracer_coast(job->tracer, &wait_status) >= 0)
		take_pending(SIGCHLD, SIGNAL_POLL);
	_exit(EXIT_SUCCESS);
}

static void coast(void)
{
	struct job *job = the_job;
	struct attempt_state *attempt = &job->attempt;

	if (attempt->main_pid <= 0) {
		tell(NO_MEMORY_TO_START);
		stand_in_order(&job->stand_in,
		               (struct order){ .kind = ORDER_EXIT,
		                               .wait_status = W_EXITCODE(EXIT_CANNOT_START, 0) });
		_exit(EXIT_SUCCESS);
	}
	tell(attempt->main_ended ? "spotter: out of memory\n"
	                         : "spotter: out of memory; the job goes on, unsupervised\n");
	relay_close_job_fds(attempt->relay);
	tracer_start_spawned(job->tracer);
	while (!attempt->main_ended && tracer_coast(job->tracer, &attempt->wait_status) == 0) {
		take_pending(SIGCHLD, SIGNAL_POLL);
		forward_signals(job);
	}
	attempt->main_ended = true;
	attempt->main_ended_at = time_monotonic();
	relay_await_flush(attempt->relay, FLUSH_WAIT);
	recorder_await_workers(job);

	pid_t worker = worker_start(HELPER_NAME_PREFIX "store", (struct worker_limits){ .time = MINUTE },
	                            record_ending, job);
	if (worker < 0 || worker_wait(worker) != 0)
		tell("spotter: still out of memory; how the job ended may not be recorded\n");
	leave(job, job->options->attach ? 0 : attempt->wait_status);
}

void coast_when_out_of_memory(struct job *job)
{
	the_job = job;
	set_out_of_memory_handler(coast);
}
