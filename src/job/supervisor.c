/* The event loop, and the handlers that feed it. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <spotter/capture.h>
#include <spotter/cluster.h>
#include <spotter/store.h>
#include <spotter/vitals.h>

#include "job.h"

#define HOLD_LIMIT (CAPTURE_TIME_MAX + 5 * SECOND)
/* Per turn of the loop, so that a storm of signals cannot starve the rest. */
#define SIGNALS_PER_TURN 64

bool job_due(struct job *job, usec_t time)
{
	if (time <= time_monotonic())
		return true;
	job->wake = earliest(job->wake, time);
	return false;
}

static void on_forked(void *context, struct traced_process *child)
{
	casualties_note_fork(context, process_facts(child)->starter);
}

static void on_executed(void *context, struct traced_process *process)
{
	job_watch_for_user(context, process_facts(process)->pid);
	terminal_on_exec(context, process);
	bystanders_on_exec(context, process);
}

static bool on_signalled(void *context, struct traced_process *process, siginfo_t *info)
{
	if (((struct job *)context)->options->attach)
		return true;
	if (!terminal_on_signal(context, process, info))
		return false;
	return !process_facts(process)->main || signals_at_main(context, process, info);
}

static void on_suspended(void *context, int signal)
{
	struct job *job = context;

	if (job->options->attach || (signal != 0 && job->attempt.debugged))
		return;
	job->attempt.suspension = signal;
	job->attempt.suspended_at = time_monotonic();
	if (signal == 0)
		stand_in_continue(&job->stand_in);
	else
		relay_flush(job->attempt.relay);
}

static void on_exiting(void *context, struct traced_process *process, pid_t tid)
{
	job_watch_for_user(context, tid);
	inventory_note_exit(context, process, tid);
}

static bool on_dying(void *context, struct traced_process *process)
{
	return casualty_dying(context, process);
}

static bool on_wants_debugger(void *context)
{
	return debugger_wants(context);
}

static void on_held(void *context, struct traced_process *process)
{
	struct casualty *casualty = process_facts(process)->user;

	if (casualty && casualty->wants_capture)
		casualty->held = process;
	else
		looks_note_held(context, process);
}

static void on_gone(void *context, struct traced_process *process, bool ended)
{
	struct job *job = context;
	const struct process_facts *facts = process_facts(process);

	if (ended)
		casualty_gone(job, process);
	if (facts->main && facts->pid == job->attempt.main_pid) {
		if (!job->attempt.main_lingers)
			job->attempt.wait_status = facts->wait_status;
		job->attempt.main_ended = true;
		job->attempt.main_ended_at = time_monotonic();
		job->attempt.main_lingers = false;
	}
}

static void on_child_ended(void *context, pid_t pid, int wait_status)
{
	struct job *job = context;

	relay_child_ended(job->attempt.relay, pid, wait_status);
	capture_worker_ended(job, pid);
	sampling_child_ended(job, pid);
	vitals_child_ended(job, pid);
	unit_child_ended(job, pid);
	inventory_child_ended(job, pid);
	survey_child_ended(job, pid);
	looks_child_ended(job, pid);
	watchdog_child_ended(job, pid);
	control_child_ended(job, pid);
	keeping_child_ended(job, pid);
	notify_child_ended(job, pid, wait_status);
	recorder_worker_ended(job, pid, wait_status);
}

static const struct tracer_events tracer_events = {
	.forked = on_forked,
	.executed = on_executed,
	.signalled = on_signalled,
	.suspended = on_suspended,
	.exiting = on_exiting,
	.dying = on_dying,
	.wants_debugger = on_wants_debugger,
	.held = on_held,
	.gone = on_gone,
	.child_ended = on_child_ended,
};

static int on_signals(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
	struct job *job = context;
	bool children_changed = false;
	siginfo_t info;

	for (int i = 0; i < SIGNALS_PER_TURN && signal_take(&info); i++) {
		children_changed |= info.si_signo == SIGCHLD;
		if (info.si_signo != SIGCHLD)
			signals_at_spotter(job, &info, false);
	}
	if (children_changed)
		tracer_dispatch(job->tracer, 0);
	return 0;
}

static int on_stand_in(sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
	struct job *job = context;
	siginfo_t info;

	ssize_t length = recv(fd, &info, sizeof(info), MSG_DONTWAIT);
	if (length == sizeof(info)) {
		signals_at_spotter(job, &info, true);
	} else if (length >= 0 || errno != EAGAIN) {
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
		close_fd(&job->stand_in.socket);
	}
	return 0;
}

void job_release_descriptors(struct job *job)
{
	FOREACH(fd, &job->inherited.descriptors)
		close(*fd);
	job->inherited.descriptors.count = 0;
	replace_fd_with_null(STDIN_FILENO);
	replace_fd_with_null(STDOUT_FILENO);
}

static void describe_run(struct job *job)
{
	char host[HOST_NAME_MAX + 1] = "";
	struct run *run = &job->run;

	gethostname(host, sizeof(host) - 1);
	*run = (struct run){
		.id = id_generate(),
		.name = text_copy(job->options->name),
		.host = text_copy(host),
		.scheduler = scheduler_from_environment(),
		.launch = launch_from_environment(&job->options->command),
		.directory = job->options->directory ? text_copy(job->options->directory) : getcwd(NULL, 0),
		.pid = job->stand_in.pid,
		.started = time_wall(),
		.checkpoints_watched = job->options->checkpoints.count > 0,
	};
	strings_add_all(&run->command, &job->options->command);
	if (read_file_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &run->boot_id, NULL) == 0)
		run->boot_id[strcspn(run->boot_id, "\n")] = '\0';
}

static int open_loop(struct job *job)
{
	sigset_t child;
	sigset_t others;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigfillset(&others);
	sigdelset(&others, SIGCHLD);
	job->stops = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
	int signals = job->stops < 0 ? -1 : signalfd(-1, &others, SFD_CLOEXEC | SFD_NONBLOCK);
	int r = signals < 0 ? -errno : sd_event_new(&job->loop);
	if (r >= 0)
		r = job->loop_fd = sd_event_get_fd(job->loop);
	if (r >= 0)
		r = sd_event_add_io(job->loop, NULL, signals, EPOLLIN, on_signals, job);
	if (r >= 0)
		r = sd_event_add_io(job->loop, NULL, job->stand_in.socket, EPOLLIN, on_stand_in, job);
	return r;
}

/* A thread of the job waits at each stop, so stops bypass sd-event, whose turn takes longer than they do. */
static void serve_next_event(struct job *job)
{
	struct pollfd fds[] = { { .fd = job->loop_fd, .events = POLLIN },
		                { .fd = job->stops, .events = POLLIN } };
	usec_t wait = MAX(job->wake - time_monotonic(), 0);
	struct signalfd_siginfo stop;

	ppoll(fds, COUNT(fds), job->wake ? &(struct timespec){ wait / SECOND, wait % SECOND * 1000 } : NULL,
	      NULL);
	if (fds[0].revents)
		sd_event_run(job->loop, 0);
	if (fds[1].revents && read(job->stops, &stop, sizeof(stop)) == sizeof(stop))
		tracer_dispatch(job->tracer, (pid_t)stop.ssi_pid);
}

static _Noreturn void end_unstarted(const struct job *job, int wait_status)
{
	if (wait_status == W_EXITCODE(EXIT_CANNOT_START, 0))
		termination_log_refusal(said_so_far());
	stand_in_order(&job->stand_in, (struct order){ .kind = ORDER_EXIT, .wait_status = wait_status });
	_exit(EXIT_FAILURE);
}

void supervisor_run(const struct job_options *options, job_reporter report,
                    const struct inheritance *inherited, const struct stand_in_link *link)
{
	struct job *job = NEW(struct job);

	prctl(PR_SET_NAME, HELPER_NAME_PREFIX "supervisor");
	*job = (struct job){
		.options = options,
		.report = report,
		.inherited = *inherited,
		.stand_in = *link,
		.tracer = tracer_new(&tracer_events, job, HOLD_LIMIT),
		.recorder.message = -1,
		.terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC),
	};
	coast_when_out_of_memory(job);
	store_give_up_on_stalls();

	int r = open_loop(job);
	if (r < 0) {
		say_error(r, "cannot start the supervisor");
		end_unstarted(job, W_EXITCODE(EXIT_CANNOT_START, 0));
	}
	describe_run(job);
	int cancel = job->run.checkpoints_watched ? survey_before_first_attempt(job) : 0;
	if (cancel != 0)
		end_unstarted(job, W_EXITCODE(0, cancel));
	if (!restart_plan_first(job))
		end_unstarted(job, W_EXITCODE(EXIT_CANNOT_START, 0));
	if (options->attach && !attach_to_job(job))
		end_unstarted(job, W_EXITCODE(EXIT_FAILURE, 0));
	attempt_start(job);

	for (;;) {
		job->wake = tracer_run_timers(job->tracer, time_monotonic());
		attempt_advance(job);
		serve_next_event(job);
	}
}
