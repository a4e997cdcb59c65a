/* Decides how each stream is relayed, starts the pumps, and talks to them. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "channel.h"

/* A descriptor that spotter was started without is a close-on-exec placeholder. */
static bool is_open_for_job(int fd)
{
	int flags = fcntl(fd, F_GETFD);
	return flags >= 0 && !(flags & FD_CLOEXEC) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

static bool same_destination(void)
{
	struct stat out;
	struct stat error;

	if (!is_open_for_job(STDERR_FILENO) || fstat(STDOUT_FILENO, &out) < 0 ||
	    fstat(STDERR_FILENO, &error) < 0)
		return false;
	if (isatty(STDOUT_FILENO))
		return terminal_device(STDOUT_FILENO) == terminal_device(STDERR_FILENO);
	return out.st_dev == error.st_dev && out.st_ino == error.st_ino;
}

static int open_pipe(struct channel *channel)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	channel->source = ends[0];
	channel->job_fd = ends[1];
	return 0;
}

static int open_file(struct channel *channel, const struct stat *file)
{
	char path[32];
	bool appends = fcntl(channel->destination, F_GETFL) & O_APPEND;

	channel->file_start = appends ? file->st_size : lseek(channel->destination, 0, SEEK_CUR);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", channel->destination);
	channel->source = open(path, O_RDONLY | O_CLOEXEC);
	return channel->source < 0 ? -errno : 0;
}

static int open_source(struct channel *channel, bool may_relay)
{
	struct stat target;

	if (fstat(channel->destination, &target) < 0)
		return -errno;
	if (S_ISREG(target.st_mode)) {
		channel->kind = CHANNEL_FILE;
		return open_file(channel, &target);
	}
	if (!may_relay)
		return -ECANCELED;
	if (isatty(channel->destination)) {
		channel->kind = CHANNEL_TERMINAL;
		return terminal_open(channel);
	}

	/* Another device may fail in ways that a pipe cannot pass back. */
	bool null_device = S_ISCHR(target.st_mode) && target.st_rdev == makedev(1, 3);
	channel->kind = CHANNEL_PIPE;
	return S_ISFIFO(target.st_mode) || S_ISSOCK(target.st_mode) || null_device ? open_pipe(channel)
	                                                                           : -ENOTSUP;
}

static void forget_pump(struct channel *channel)
{
	channel->answers = sd_event_source_disable_unref(channel->answers);
	channel->flushes_pending = 0;
	close_fd(&channel->control);
	close_fd(&channel->source);
	close_fd(&channel->real_terminal);
}

static void channel_close(struct channel *channel)
{
	forget_pump(channel);
	close_fd(&channel->job_fd);
	if (channel->output)
		munmap(TAKE(channel->output), sizeof(*channel->output));
}

static int on_answer(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
	struct channel *channel = context;
	char answers[64];

	ssize_t count = recv(fd, answers, sizeof(answers), MSG_DONTWAIT);
	if (count > 0)
		channel->flushes_pending -= MIN(channel->flushes_pending, (unsigned)count);
	else if (count == 0 || errno != EAGAIN)
		forget_pump(channel);
	return 0;
}

static int start_pump(struct channel *channel, sd_event *loop, const char *step_pattern)
{
	int ends[2];
	void *shared = mmap(NULL, sizeof(*channel->output), PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return -errno;
	channel->output = shared;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	channel->control = ends[0];
	AUTO(close_fd) int pump_end = ends[1];

	channel->pump = fork();
	if (channel->pump < 0)
		return -errno;
	if (channel->pump == 0)
		pump_run(channel, pump_end, step_pattern);

	/* A pty's master is kept for its window size. */
	if (channel->kind != CHANNEL_TERMINAL)
		close_fd(&channel->source);
	if (channel->job_fd >= 0)
		fcntl(channel->job_fd, F_SETFL, fcntl(channel->destination, F_GETFL) & O_NONBLOCK);
	return sd_event_add_io(loop, &channel->answers, channel->control, EPOLLIN, on_answer, channel);
}

struct relay *relay_start(sd_event *loop, bool may_relay, const char *step_pattern)
{
	struct relay *relay = NEW(struct relay);

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (!is_open_for_job(fd))
			continue;
		bool both = fd == STDOUT_FILENO && same_destination();
		struct channel *channel = &relay->channels[relay->count];
		*channel = (struct channel){
			.destination = fd,
			.carries = { fd == STDOUT_FILENO, fd == STDERR_FILENO || both },
			.source = -1,
			.job_fd = -1,
			.control = -1,
			.real_terminal = -1,
		};

		int r = open_source(channel, may_relay);
		if (r >= 0)
			r = start_pump(channel, loop, step_pattern);
		if (r >= 0) {
			relay->count++;
		} else {
			channel_close(channel);
			text_replace(&relay->gap,
			             text_format("the job's output was not read: %s",
			                         r == -ECANCELED ? "--no-relay was given" : strerror(-r)));
		}
		if (both)
			break;
	}
	return relay;
}

void relay_free(struct relay **relay)
{
	if (!*relay)
		return;
	for (size_t i = 0; i < (*relay)->count; i++)
		channel_close(&(*relay)->channels[i]);
	free((*relay)->gap);
	free(TAKE(*relay));
}

void relay_dismiss(struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		forget_pump(channel);
}

bool relay_has_pumps(const struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		if (channel->pump > 0)
			return true;
	return false;
}

void relay_child_ended(struct relay *relay, pid_t pid, int wait_status)
{
	FOREACH_CHANNEL(channel, relay) {
		if (channel->pump != pid)
			continue;
		channel->pump = 0;
		if (wait_status != 0)
			text_replace(&relay->gap,
			             text_format("output may be missing: spotter's relay was killed%s",
			                         channel->kind == CHANNEL_FILE
			                                 ? ""
			                                 : ", which makes the job's writes fail"));
	}
}

int relay_job_fd(const struct relay *relay, int fd)
{
	FOREACH_CHANNEL(channel, relay)
		if (channel->carries[fd - STDOUT_FILENO])
			return channel->job_fd;
	return -1;
}

void relay_close_job_fds(struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		close_fd(&channel->job_fd);
}

void relay_flush(struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		if (channel->control >= 0 && send(channel->control, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1)
			channel->flushes_pending++;
}

void relay_await_flush(struct relay *relay, usec_t wait)
{
	relay_flush(relay);
	FOREACH_CHANNEL(channel, relay)
		while (channel->flushes_pending > 0 &&
		       poll(&(struct pollfd){ .fd = channel->control, .events = POLLIN }, 1,
		            (int)(wait / MILLISECOND)) > 0)
			on_answer(NULL, channel->control, 0, channel);
}

bool relay_is_flushed(const struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		if (channel->flushes_pending > 0)
			return false;
	return true;
}

const char *relay_gap(const struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		if (!relay->gap && channel->output->starved)
			return "the step may be missing or old: spotter ran out of memory to look for it";
	return relay->gap;
}

bool relay_reader_left(const struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		if (channel->output->reader_left)
			return true;
	return false;
}

bool relay_has_terminal(const struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		if (channel->kind == CHANNEL_TERMINAL)
			return true;
	return false;
}

void relay_copy_window_size(const struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay)
		if (channel->real_terminal >= 0)
			terminal_copy_size(channel);
}

bool relay_stands_in_for(const struct relay *relay, dev_t relayed, dev_t real)
{
	FOREACH_CHANNEL(channel, relay)
		if (channel->kind == CHANNEL_TERMINAL && channel->relayed_device == relayed &&
		    channel->real_device == real)
			return true;
	return false;
}
