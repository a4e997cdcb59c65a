/* The process that copies one stream to its destination, and records it on the way. */
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "channel.h"
#include "news.h"

/* Searching for the step is rationed, so that a flood of output is not slowed by it. */
#define SCAN_INTERVAL (100 * MILLISECOND)
#define SCAN_BYTES_MAX (128 * KIB)
/* Less than any C library or Python gathers before it writes. */
#define SMALL_BATCH_BYTES (3 * KIB)
#define FOLLOW_INTERVAL (1 * SECOND)
/* More than a pty holds. A flush must end even if a background process never stops writing. */
#define TERMINAL_BACKLOG_MAX (128 * KIB)
/* Input that nobody on the pty is waiting for is left alone, and looked at again. */
#define KEY_PAUSE (1 * MILLISECOND)
#define RAW_INPUT_PAUSE (10 * MILLISECOND)
#define LINE_INPUT_PAUSE (250 * MILLISECOND)

struct pump {
	struct channel *channel;
	struct record_of_output *output;
	int control;
	const char *step_pattern;
	struct step_reader *steps; /* made at the first output */
	struct news_reader news;
	uint64_t scanned;
	usec_t next_scan;     /* at the earliest */
	usec_t scan_deadline; /* while there is something to scan */
	off_t file_position;
	int keyboard;
	usec_t keyboard_paused_until;
};

static void scan(struct pump *pump)
{
	struct record_of_output *output = pump->output;
	uint64_t length = output->length;

	if (pump->scanned == length)
		return;
	/* Once the supervisor has gone, nobody wants the step. */
	if (pump->control < 0) {
		pump->scanned = length;
		return;
	}
	/* The pattern was checked with the options. */
	if (!pump->steps && step_reader_new(pump->step_pattern, &pump->steps, NULL) < 0)
		out_of_memory();
	bool small_batch = length - pump->scanned < SMALL_BATCH_BYTES;
	if (length - pump->scanned > SCAN_BYTES_MAX) {
		pump->scanned = length - SCAN_BYTES_MAX;
		step_reader_skip(pump->steps);
		output->skipped_since_step = true;
	}
	while (pump->scanned < length) {
		size_t start = pump->scanned % RING_BYTES;
		size_t piece = MIN(length - pump->scanned, RING_BYTES - start);
		step_reader_feed(pump->steps, output->ring + start, piece);
		news_reader_feed(&pump->news, output->ring + start, piece);
		pump->scanned += piece;
	}
	output->news = pump->news.news;
	output->rounds = pump->news.rounds;
	output->repeated_complaints = pump->news.repeated_complaints;

	struct step_reading reading = step_reader_result(pump->steps);
	usec_t now = time_monotonic();
	if (reading.found && (!output->step_found || reading.step != output->step)) {
		output->step = reading.step;
		output->step_time = now;
		output->small_step_batches = small_batch ? output->small_step_batches + 1 : 0;
		output->skipped_since_step = false;
		output->step_found = true;
	}
	output->step_strength = reading.strength;
	output->starved = false;
	pump->next_scan = now + SCAN_INTERVAL;
}

static jmp_buf scan_abandoned;

static void abandon_scan(void)
{
	longjmp(scan_abandoned, 1);
}

/* Nothing else in a pump allocates. Exiting for want of memory would break the job's pipe. */
static void scan_for_step(struct pump *pump)
{
	if (setjmp(scan_abandoned) == 0) {
		scan(pump);
		return;
	}
	pump->output->starved = pump->output->skipped_since_step = true;
	pump->next_scan = time_monotonic() + SCAN_INTERVAL;
}

static struct iovec free_span(const struct pump *pump)
{
	size_t start = pump->output->length % RING_BYTES;
	return (struct iovec){ pump->output->ring + start, MIN(CHUNK_BYTES, RING_BYTES - start) };
}

static void record(struct pump *pump, size_t length)
{
	struct record_of_output *output = pump->output;
	usec_t now = time_monotonic();

	pump->scan_deadline = earliest(pump->scan_deadline, now + SCAN_INTERVAL);
	output->marks[output->marks_made % MARKS] = (struct mark){ output->length + length, now };
	output->marks_made++;
	output->length += length;
}

/* Exiting closes the source, so that the job's next write fails as it would have. */
static _Noreturn void finish(struct pump *pump, bool reader_left)
{
	pump->output->reader_left = reader_left;
	close(pump->channel->source);
	scan_for_step(pump);
	_exit(EXIT_SUCCESS);
}

/* Returns how many bytes were taken from the source. */
static size_t copy_chunk(struct pump *pump)
{
	bool packets = pump->channel->kind == CHANNEL_TERMINAL;
	uint8_t packet_kind = TIOCPKT_DATA;
	struct iovec spans[] = { { &packet_kind, packets }, free_span(pump) };

	ssize_t length = readv(pump->channel->source, spans, COUNT(spans));
	if (length < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (length <= 0)
		finish(pump, false);
	if (packet_kind & TIOCPKT_IOCTL)
		terminal_mirror_modes(pump->channel);

	size_t data = (size_t)length - packets;
	if (data > 0) {
		record(pump, data);
		pump->output->writing_since = time_monotonic();
		int r = write_all(pump->channel->destination, spans[1].iov_base, data);
		pump->output->writing_since = 0;
		if (r < 0)
			finish(pump, true);
	}
	return (size_t)length;
}

static void follow_file(struct pump *pump)
{
	struct stat file;

	if (fstat(pump->channel->source, &file) < 0)
		return;
	/* It was rotated by truncation. */
	if (file.st_size < pump->file_position)
		pump->file_position = 0;
	pump->file_position = MAX(pump->file_position, file.st_size - (off_t)RING_READABLE);

	while (pump->file_position < file.st_size) {
		struct iovec span = free_span(pump);
		ssize_t length =
			pread(pump->channel->source, span.iov_base, span.iov_len, pump->file_position);
		if (length <= 0)
			return;
		pump->file_position += length;
		record(pump, (size_t)length);
	}
}

static void flush(struct pump *pump)
{
	int backlog = TERMINAL_BACKLOG_MAX;

	if (pump->channel->kind == CHANNEL_FILE) {
		follow_file(pump);
		return;
	}
	if (pump->channel->kind == CHANNEL_PIPE)
		ioctl(pump->channel->source, FIONREAD, &backlog);
	for (size_t copied = 1; backlog > 0 && copied > 0; backlog -= (int)copied)
		copied = copy_chunk(pump);
}

static void serve_control(struct pump *pump)
{
	char request = 0;

	if (read(pump->control, &request, 1) == 1) {
		flush(pump);
		scan_for_step(pump);
		send(pump->control, &request, 1, MSG_NOSIGNAL);
		return;
	}

	/* The supervisor has gone. Background processes may still write. */
	if (pump->channel->kind == CHANNEL_FILE)
		_exit(EXIT_SUCCESS);
	close_fd(&pump->control);
	close_fd(&pump->keyboard);
}

static void serve_keyboard(struct pump *pump, short events)
{
	usec_t pause = pump->channel->modes.c_lflag & ICANON ? LINE_INPUT_PAUSE : RAW_INPUT_PAUSE;

	if (events != POLLIN)
		close_fd(&pump->keyboard);
	else if (terminal_forward_input(pump->channel, pump->keyboard))
		pause = KEY_PAUSE;
	pump->keyboard_paused_until = time_monotonic() + pause;
}

/* Waking up costs more than a scan, so the end of a line is the best moment for one. */
static void scan_if_due(struct pump *pump, usec_t now)
{
	const struct record_of_output *output = pump->output;
	bool line_ended = output->ring[(output->length + RING_BYTES - 1) % RING_BYTES] == '\n';

	if (now >= pump->scan_deadline || (line_ended && now >= pump->next_scan)) {
		scan_for_step(pump);
		pump->scan_deadline = pump->scanned == output->length ? 0 : pump->next_scan;
	}
}

static void wait_and_serve(struct pump *pump)
{
	bool relayed = pump->channel->kind != CHANNEL_FILE;
	usec_t now = time_monotonic();
	usec_t wake = relayed ? 0 : now + FOLLOW_INTERVAL;
	bool keyboard_paused = pump->keyboard_paused_until > now;

	if (pump->scan_deadline != 0)
		scan_if_due(pump, now);
	wake = earliest(wake, pump->scan_deadline);
	if (keyboard_paused)
		wake = earliest(wake, pump->keyboard_paused_until);

	struct pollfd fds[] = {
		{ .fd = relayed ? pump->channel->source : -1, .events = POLLIN },
		{ .fd = relayed ? pump->channel->destination : -1 }, /* only for a reader that leaves */
		{ .fd = pump->control, .events = POLLIN },
		{ .fd = keyboard_paused ? -1 : pump->keyboard, .events = POLLIN },
	};
	if (poll(fds, COUNT(fds), wake ? (int)((wake - now) / MILLISECOND) + 1 : -1) < 0)
		return;

	if (!relayed)
		follow_file(pump);
	if (fds[0].revents)
		copy_chunk(pump);
	if (fds[1].revents)
		finish(pump, true);
	if (fds[3].revents)
		serve_keyboard(pump, fds[3].revents);
	if (fds[2].revents)
		serve_control(pump);
}

void pump_run(struct channel *channel, int control, const char *step_pattern)
{
	struct pump pump = {
		.channel = channel,
		.output = channel->output,
		.control = control,
		.file_position = channel->file_start,
		.keyboard = -1,
		.step_pattern = step_pattern,
	};

	prctl(PR_SET_NAME, HELPER_NAME_PREFIX "relay");
	set_out_of_memory_handler(abandon_scan);
	/* Holding any other descriptor would keep its reader from seeing the end. */
	close_other_fds((int[]){ channel->source, control }, 2);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != channel->destination)
			replace_fd_with_null(fd);

	fcntl(channel->source, F_SETFL, O_NONBLOCK);
	if (channel->kind == CHANNEL_TERMINAL)
		pump.keyboard = terminal_open_keyboard(channel);
	for (;;)
		wait_and_serve(&pump);
}
