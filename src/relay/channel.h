/* One destination of the job's output, as its pump and the supervisor both see it. */
#pragma once

#include <stdatomic.h>
#include <termios.h>

#include <spotter/progress.h>
#include <spotter/relay.h>

#define RING_BYTES (512 * KIB)
/* The most that a pump reads at once, and so how much of the ring may be changing. */
#define CHUNK_BYTES (64 * KIB)
#define RING_READABLE (RING_BYTES - CHUNK_BYTES)
#define MARKS 512

enum channel_kind {
	CHANNEL_PIPE,
	CHANNEL_TERMINAL,
	CHANNEL_FILE,
};

/* When the output reached a length. Marks put the lines of two channels in order. */
struct mark {
	uint64_t length;
	usec_t time;
};

/* Shared memory, which only the pump writes. */
struct record_of_output {
	_Atomic uint64_t length;
	_Atomic uint64_t marks_made;
	atomic_bool reader_left;
	atomic_bool starved; /* the last search for the step ran out of memory */
	atomic_bool step_found;
	atomic_bool skipped_since_step;
	_Atomic int64_t step;
	_Atomic usec_t step_time;
	atomic_int step_strength;
	atomic_uint small_step_batches; /* in a row: new steps that came with less than a buffer of output */
	_Atomic uint64_t news;
	_Atomic uint64_t rounds;
	_Atomic uint64_t repeated_complaints;
	_Atomic usec_t writing_since; /* 0 between writes */
	struct mark marks[MARKS];
	char ring[RING_BYTES];
};

struct channel {
	enum channel_kind kind;
	int destination; /* 1 or 2 */
	bool carries[2]; /* standard output, standard error */
	int source;      /* the pipe's read end, or the pty's master */
	int job_fd;
	pid_t pump;
	int control; /* a byte to the pump asks for a flush, and a byte back says that it is done */
	unsigned flushes_pending;
	sd_event_source *answers;
	off_t file_start;
	int real_terminal;
	dev_t real_device;
	dev_t relayed_device;
	struct termios modes; /* of the pty, as far as the real terminal has been told */
	struct record_of_output *output;
};

struct relay {
	struct channel channels[2];
	size_t count;
	char *gap;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared. */
#define FOREACH_CHANNEL(item, relay)                                     \
	for (__typeof__((relay)->channels[0]) *item = (relay)->channels; \
	     (item) < (relay)->channels + (relay)->count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* pump.c */
_Noreturn void pump_run(struct channel *channel, int control, const char *step_pattern);

/* terminal.c */
int terminal_open(struct channel *channel);
dev_t terminal_device(int fd);
void terminal_copy_size(const struct channel *channel);
void terminal_mirror_modes(struct channel *channel);
int terminal_open_keyboard(const struct channel *channel);
/* Returns whether somebody was waiting on the pty for it. */
bool terminal_forward_input(const struct channel *channel, int keyboard);
