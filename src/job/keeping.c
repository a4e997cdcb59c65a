/* Runs the keeper of --keep beside each attempt, and passes on what it has to say. */
#include <limits.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <spotter/keep.h>

#include "job.h"

#define KEEPER_NICENESS 10
#define KEEPER_MEMORY_MAX (1024 * MIB)
/* The last of the best-effort class. In the idle class, a job that reads all the time would starve it. */
#define KEEPER_IO_PRIORITY (2 << 13 | 7)
#define IO_PRIORITY_OF_PROCESS 1
#define FIRST_COPY_WAIT (1 * SECOND)
#define LAST_COPY_WAIT (10 * SECOND)
#define TIDYING_WAIT (1 * SECOND)

struct keeping {
	usec_t attempt_started; /* each attempt has its own keeper */
	pid_t keeper;
	int link;
	int far_end;
	sd_event_source *source;
	usec_t asked_to_finish;
	unsigned cancels_before;
	usec_t asked_to_abandon;
	struct strings said; /* in the whole run */
};

static int keep_in_worker(void *context)
{
	const struct job *job = context;
	int link = job->keeping->far_end;

	keep_only_fds(&link, 1);
	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), KEEPER_NICENESS));
	syscall(SYS_ioprio_set, IO_PRIORITY_OF_PROCESS, 0, KEEPER_IO_PRIORITY);
	if ((job->user.user != 0 ? worker_enter_checkpoints(job, link) : worker_enter_folder(job)) < 0)
		return EXIT_FAILURE;
	keeper_run(&job->options->checkpoints, (size_t)job->options->keep, link);
	return EXIT_SUCCESS;
}

static int on_lines(sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
	struct job *job = context;
	char line[2 * PATH_MAX];
	ssize_t length;

	/* A keeper that ends with a message unread resets the link, but its lines are still there. */
	while ((length = recv(fd, line, sizeof(line) - 1, MSG_DONTWAIT)) > 0 ||
	       (length < 0 && errno == ECONNRESET)) {
		line[MAX(length, 0)] = '\0';
		if (line[0] && !strings_contain(&job->keeping->said, line)) {
			strings_add(&job->keeping->said, line);
			job_say(job, "%s", line);
		}
	}
	if (length == 0 || errno != EAGAIN)
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
	return 0;
}

static void forget_keeper(struct job *job)
{
	struct keeping *keeping = job->keeping;

	if (keeping->source)
		on_lines(keeping->source, keeping->link, 0, job);
	keeping->source = sd_event_source_unref(keeping->source);
	close_fd(&keeping->link);
	keeping->keeper = 0;
}

static int start_keeper(struct job *job)
{
	static const struct worker_limits limits = { .memory = KEEPER_MEMORY_MAX };
	struct keeping *keeping = job->keeping;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	keeping->link = ends[0];
	keeping->far_end = ends[1];
	keeping->asked_to_finish = keeping->asked_to_abandon = 0;

	int r = sd_event_add_io(job->loop, &keeping->source, keeping->link, EPOLLIN, on_lines, job);
	if (r >= 0)
		r = keeping->keeper = worker_start(HELPER_NAME_PREFIX "keeper", limits, keep_in_worker, job);
	close_fd(&keeping->far_end);
	if (r < 0)
		forget_keeper(job);
	return r;
}

void keeping_advance(struct job *job)
{
	if (job->options->keep <= 0 || job->attempt.phase != PHASE_RUNNING || job->attempt.started == 0)
		return;
	/* The rank that chose the checkpoint keeps the copies for all. */
	if (job->run.launch && job->run.launch->checkpoint_chosen_by.known)
		return;
	if (!job->keeping)
		job->keeping = NEW(struct keeping);
	if (job->keeping->attempt_started == job->attempt.started || job->keeping->keeper > 0)
		return;
	job->keeping->attempt_started = job->attempt.started;

	int r = start_keeper(job);
	if (r < 0)
		job_say(job, "cannot keep copies of checkpoints: %s", strerror(-r));
	/* Before the job is spawned, its checkpoint gets a head start. The keeper speaks once it has looked.
	 */
	if (r >= 0 && job->attempt.main_pid == 0)
		poll(&(struct pollfd){ .fd = job->keeping->link, .events = POLLIN }, 1,
		     FIRST_COPY_WAIT / MILLISECOND);
}

/* Its keeper knows only what was known when it began. */
void keeping_note_user(struct job *job)
{
	if (!job->keeping || job->keeping->keeper <= 0 || job->keeping->asked_to_finish != 0)
		return;
	kill(job->keeping->keeper, SIGKILL);
	forget_keeper(job);
	start_keeper(job);
}

void keeping_child_ended(struct job *job, pid_t pid)
{
	if (!job->keeping || pid != job->keeping->keeper)
		return;
	forget_keeper(job);
	if (job->keeping->asked_to_finish == 0 && job->attempt.phase == PHASE_RUNNING &&
	    !job->attempt.main_ended)
		job_say(job,
		        "the process that keeps copies of checkpoints has ended; this attempt gets no more");
}

bool keeping_settle(struct job *job)
{
	struct keeping *keeping = job->keeping;

	if (!keeping || keeping->keeper <= 0)
		return true;
	if (keeping->asked_to_finish == 0) {
		keeping->asked_to_finish = time_monotonic();
		keeping->cancels_before = job->cancel.count;
		send(keeping->link, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	}

	bool impatient = job->stand_in.socket < 0 || job->cancel.count > keeping->cancels_before;
	if (keeping->asked_to_abandon == 0) {
		if (!impatient && !job_due(job, keeping->asked_to_finish + LAST_COPY_WAIT))
			return false;
		keeping->asked_to_abandon = time_monotonic();
		shutdown(keeping->link, SHUT_WR);
	}
	if (!job_due(job, keeping->asked_to_abandon + TIDYING_WAIT))
		return false;
	kill(keeping->keeper, SIGKILL);
	forget_keeper(job);
	return true;
}
