/*
 * Passes the job's output on unchanged, and keeps its tail and its step.
 *
 * Each destination has a pump: a process of its own, which may block on a slow reader while the
 * supervisor does not, and which stays for as long as any background process still writes. Standard
 * output and error share a pump when they share a destination, which keeps their order. Output to a
 * regular file is not relayed at all; the pump only follows the file.
 */
#pragma once

#include <systemd/sd-event.h>

#include <spotter/base.h>

struct relay;

struct relay_step {
	bool found;
	int64_t step;
	usec_t time;         /* when it first came, by the monotonic clock */
	bool latest;         /* no output after it was passed over */
	bool never_buffered; /* it came on standard error alone */
	bool prompt;         /* steps seem to arrive as they are made */
};

/* Counts since the attempt began. */
struct relay_flow {
	uint64_t bytes;
	uint64_t news;   /* lines that were not a repeat, or the same warning with other numbers */
	uint64_t rounds; /* those of them that were an earlier line with other numbers, as from a loop */
	uint64_t repeated_complaints;
	bool writing;
	bool blocked; /* a pump is waiting for its reader */
};

/* One for each attempt. A stream that cannot be relayed is left as it is, with a gap. */
struct relay *relay_start(sd_event *loop, bool may_relay, const char *step_pattern);
void relay_free(struct relay **relay);

/* Leaves the pumps to themselves. Each ends once nothing writes to it. */
void relay_dismiss(struct relay *relay);
/* Until the caller has reaped them, and said so. */
bool relay_has_pumps(const struct relay *relay);
void relay_child_ended(struct relay *relay, pid_t pid, int wait_status);

/* What the job should get as descriptor 1 or 2, or -1 for spotter's own. */
int relay_job_fd(const struct relay *relay, int fd);
void relay_close_job_fds(struct relay *relay);

/* Asks the pumps to pass on all that the job has written so far. */
void relay_flush(struct relay *relay);
/* The same without the event loop, waiting so long for each pump. */
void relay_await_flush(struct relay *relay, usec_t wait);
bool relay_is_flushed(const struct relay *relay);

/* The last lines, oldest first. Returns whether they are all of the output. */
bool relay_tail(const struct relay *relay, size_t lines_max, struct strings *ret);
struct relay_step relay_step(const struct relay *relay);
struct relay_flow relay_flow(const struct relay *relay);
/* Why some output is unknown, or NULL. */
const char *relay_gap(const struct relay *relay);
/* Whether a reader went away, as `head` does. */
bool relay_reader_left(const struct relay *relay);
/* Whether standard error was left in the middle of a line, as a progress bar leaves it. */
bool relay_line_is_open(const struct relay *relay);

/* Terminals */

bool relay_has_terminal(const struct relay *relay);
void relay_copy_window_size(const struct relay *relay);
/* Whether `relayed` is a device that the relay made, in place of the device `real`. */
bool relay_stands_in_for(const struct relay *relay, dev_t relayed, dev_t real);
