/* What a frame is, and which frames of a stack deserve a line. */
#pragma once

#include <spotter/model.h>

/* The shortened name, or NULL where no symbol covers the frame. */
char *frame_name(const struct frame *frame);
/* "rle_decode (librle.so)", or "librle.so +0x11a4". */
char *frame_describe(const struct frame *frame);
bool frame_is_system(const struct frame *frame); /* the C and C++ runtimes */
bool frame_is_interpreter(const struct frame *frame);
bool frames_equal(const struct frames *a, const struct frames *b);

/* Where a stack begins for a reader: at abort(), say, not in the calls by which it raises its signal. */
size_t frames_start(const struct frames *frames);
/* The innermost frame outside the runtimes, or NULL. */
const struct frame *frames_first_own(const struct frames *frames);
/* The frame of the shared library that called exit(), or NULL if the program itself did. */
const struct frame *frames_exit_caller(const struct frames *frames, const char *executable);
bool frames_are_waiting(const struct frames *frames);

/* One line of a folded stack: a frame, or a note that stands for several. */
struct row {
	const struct frame *frame;
	char *note;
	size_t frame_count;
};

struct rows {
	struct row *items;
	size_t count;
};

/* At most `room` rows. */
struct rows stack_fold(const struct frames *frames, size_t room);
void rows_clear(struct rows *rows);
bool frame_equal(const struct frame *a, const struct frame *b);
