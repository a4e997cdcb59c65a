/*
 * When to put the latest samples on disk, for a run that is killed together with its supervisor. One worker
 * at a time does that, takes in what such runs have left, and clears up at the end.
 */
#include <sys/mman.h>
#include <sys/socket.h>

#include <spotter/cluster.h>
#include <spotter/redact.h>
#include <spotter/resources.h>
#include <spotter/vitals.h>

#include "job.h"

/* The wait doubles from the one to the other, and starts again when memory moves. */
#define WRITE_INTERVAL_MIN (1 * SECOND)
#define WRITE_INTERVAL_MAX (30 * SECOND)
#define WORK_TIME_MAX (15 * SECOND)
#define CLOSING_TIME_MAX (5 * SECOND)
/* A worker in uninterruptible sleep outlives its deadline. */
#define OVERTIME (1 * SECOND)
#define NEWS_BYTES_MAX (16 * KIB)

struct vitals {
	pid_t worker;
	usec_t deadline;
	int news; /* a memfd of lines for the user, or -1 */
	/*
	 * The run's lock waits, unread, in this pair of sockets. So it lasts exactly as long as the
	 * supervisor, which never has to open or close a file on a server that may not answer.
	 */
	int pocket[2];
	char *incident_id; /* once there may be files */
	usec_t next_write;
	usec_t interval;
	bool urgent;
	bool closed;
	/* As of the last write */
	int64_t held;
	int64_t attempt;
	unsigned cancels;
};

/* Puts `fd` in, or with -1 takes a descriptor out. Returns the descriptor. */
static int pocket_transfer(int socket, int fd, int flags)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
		                  .cmsg_level = SOL_SOCKET,
		                  .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
		                  .msg_iovlen = 1,
		                  .msg_control = &control,
		                  .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	if ((fd >= 0 ? sendmsg(socket, &message, MSG_DONTWAIT)
	             : recvmsg(socket, &message, MSG_DONTWAIT | flags)) < 0)
		return -errno;
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static int claim_run(const struct job *job)
{
	const int *pocket = job->vitals->pocket;
	int claim = pocket_transfer(pocket[0], -1, MSG_PEEK);

	if (claim >= 0 && vitals_claim_holds(claim))
		return claim;
	if (claim >= 0)
		pocket_transfer(pocket[0], -1, 0);
	claim = vitals_claim(job->options->state_directory, job->run.id);
	return claim < 0 ? claim : pocket_transfer(pocket[1], claim, 0);
}

/* A job file's variables may be secrets that the output repeats. */
static void adopt_job_environment(const struct job *job)
{
	FOREACH(entry, &job->options->environment)
		putenv(*entry);
}

static void compose_last_incident(const struct job *job, struct incident *ret)
{
	AUTO(strings_clear) struct strings environment = { 0 };
	struct resource_facts facts = { .killed_with_spotter = true };

	for (char **entry = environ; *entry; entry++)
		strings_add(&environment, *entry);
	if (job->cancel.time != 0) {
		facts.outside_signal = signal_info_new(&job->cancel.signal);
		facts.outside_signal_time = wall_time_of(job->cancel.time);
	}
	const struct casualty casualty = {
		.id = job->vitals->incident_id,
		.death = { .kind = INCIDENT_KILLED, .main = true },
		.incident = { .kind = INCIDENT_KILLED,
		              .time = time_wall(),
		              .resources = &facts,
		              .process = { .pid = job->attempt.main_pid,
		                           .command = job->options->command,
		                           .directory = job->run.directory,
		                           .rank = rank_from_environment(&environment) } },
	};
	incident_compose(job, &casualty, ret);
	signal_info_free(&facts.outside_signal);
	ret->attempt_running = ret->progress.exact = false;
	incident_add_gap(ret, "the time, step and output are those of the last samples, not of the end");
	incident_redact(ret);
}

static int write_in_worker(void *context)
{
	const struct job *job = context;
	AUTO(incident_clear) struct incident incident = { 0 };

	close_other_fds(job->vitals->pocket, 2);
	ACT_AS(rights_for_history(job->options->state_directory, NULL));
	int claim = claim_run(job);
	if (claim < 0)
		return EXIT_FAILURE;
	adopt_job_environment(job);
	compose_last_incident(job, &incident);
	return vitals_write(job->options->state_directory, claim, &incident, job->vitals->urgent) < 0;
}

static int take_in_in_worker(void *context)
{
	const struct job *job = context;

	close_other_fds(&job->vitals->news, 1);
	ACT_AS(rights_for_history(job->options->state_directory, NULL));
	AUTO(strings_clear) struct strings lines = vitals_take_in_orphans(job->options->state_directory);
	FOREACH(line, &lines)
		write_all(job->vitals->news, *line, strlen(*line) + 1);
	return EXIT_SUCCESS;
}

static bool ended_badly(const struct job *job)
{
	return job->attempt.wait_status != 0 && !job->options->attach;
}

static void write_termination_log(const struct job *job)
{
	const struct casualty *root = job->attempt.root;
	int error = tracer_spawn_failure(job->tracer).error;
	AUTO(incident_clear) struct incident incident = { 0 };
	AUTO(free_string)
	char *reason = error < 0 ? text_format("Could not start %s: %s", job->options->command.items[0],
	                                       strerror(-error))
	                         : NULL;

	adopt_job_environment(job);
	if (root) {
		incident_finish(job, root, &incident);
		attempt_note_incident(current_attempt(job), &incident);
	}
	termination_log_failure(&job->run, root ? &incident : NULL, reason);
}

static int close_in_worker(void *context)
{
	const struct job *job = context;

	if (ended_badly(job) && termination_log_is_wanted())
		write_termination_log(job);
	if (job->vitals->incident_id) {
		ACT_AS(rights_for_history(job->options->state_directory, NULL));
		/* NFS keeps a removed file, under another name, until it is closed. */
		int claim = pocket_transfer(job->vitals->pocket[0], -1, 0);
		vitals_remove(job->options->state_directory, job->run.id);
		close_fd(&claim);
	}
	return EXIT_SUCCESS;
}

static void start_worker(struct job *job, int (*work)(void *context), usec_t time)
{
	pid_t worker =
		worker_start(HELPER_NAME_PREFIX "vitals", (struct worker_limits){ .time = time }, work, job);

	job->vitals->worker = MAX(worker, 0);
	job->vitals->deadline = time_monotonic() + time + OVERTIME;
}

/* A quarter of the way to the limit, or well back from it. */
static bool memory_has_moved(int64_t written, struct resource_gauge now)
{
	int64_t limit = now.limit.value;
	int64_t rise = now.used.value - written;

	return now.used.known && (rise > MAX((limit - written) / 4, limit / 100) ||
	                          (written > limit - limit / 10 && -rise > limit / 10));
}

static void write_if_due(struct job *job)
{
	struct vitals *vitals = job->vitals;
	struct resource_gauge memory = sampling_memory(job);
	int64_t attempt = current_attempt(job)->number;
	usec_t now = time_monotonic();

	if (now < job->attempt.started + WRITE_INTERVAL_MIN)
		return;
	vitals->urgent = vitals->attempt == attempt &&
	                 (memory_has_moved(vitals->held, memory) || vitals->cancels != job->cancel.count);
	if (vitals->urgent || vitals->attempt != attempt)
		vitals->interval = WRITE_INTERVAL_MIN;
	else if (now < vitals->next_write)
		return;
	if (!vitals->incident_id) {
		if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, vitals->pocket) < 0)
			return;
		vitals->incident_id = id_generate();
	}
	vitals->held = memory.used.value;
	vitals->attempt = attempt;
	vitals->cancels = job->cancel.count;
	vitals->next_write = now + vitals->interval;
	vitals->interval = MIN(2 * vitals->interval, WRITE_INTERVAL_MAX);
	sampling_take(job);
	start_worker(job, write_in_worker, WORK_TIME_MAX);
}

/* It rides on the status tick and on the sampling. A job that spotter attached to would outlive it. */
void vitals_advance(struct job *job)
{
	bool wanted = job->options->state_directory && !job->options->attach;

	if (!job->vitals) {
		job->vitals = NEW(struct vitals);
		job->vitals->news = wanted ? memfd_create("news", MFD_CLOEXEC) : -1;
		if (job->vitals->news >= 0)
			start_worker(job, take_in_in_worker, WORK_TIME_MAX);
	}
	if (wanted && job->vitals->worker == 0 && job->attempt.phase <= PHASE_CLEARING &&
	    (!job->attempt.main_ended || job->cancel.time != 0))
		write_if_due(job);
}

void vitals_child_ended(struct job *job, pid_t pid)
{
	struct vitals *vitals = job->vitals;
	AUTO(free_string) char *news = NULL;
	size_t length = 0;

	if (!vitals || pid != vitals->worker)
		return;
	vitals->worker = 0;
	if (vitals->news >= 0 && lseek(vitals->news, 0, SEEK_SET) == 0 &&
	    read_fd(vitals->news, NEWS_BYTES_MAX, &news, &length) == 0)
		for (const char *line = news; line < news + length; line += strlen(line) + 1)
			job_say(job, "%s", line);
	close_fd(&vitals->news);
}

void vitals_close_now(struct job *job)
{
	if (job->vitals && !job->vitals->closed)
		close_in_worker(job);
}

bool vitals_settle(struct job *job)
{
	struct vitals *vitals = job->vitals;

	if (vitals->worker != 0 && !job_due(job, vitals->deadline))
		return false;
	if (vitals->closed || (!vitals->incident_id && !ended_badly(job)))
		return true;
	vitals->closed = true;
	start_worker(job, close_in_worker, CLOSING_TIME_MAX);
	return vitals->worker == 0 || job_due(job, vitals->deadline);
}
