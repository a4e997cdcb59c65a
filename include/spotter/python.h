/*
 * The Python frames of a stopped process, and their places among its native frames.
 *
 * Locate the interpreter, read it, place each thread's frames, then add values and source text if they are
 * wanted. Reading needs only memory and a `python_location`. The heap may be corrupt: every walk is bounded,
 * and what cannot be read is left out and said to be. No code runs in the job.
 */
#pragma once

#include <spotter/native.h>
#include <spotter/pyobject.h>

/* Plain numbers, so that it can be kept with a recording. An address is 0 where there is none. */
struct python_location {
	struct python_version version; /* all 0 if it cannot be told */
	int micro;
	bool prerelease;  /* an alpha or beta, whose structures are not yet fixed */
	uint64_t runtime; /* _PyRuntime, from 3.7 */
	struct native_symbol evaluator;

	/* Variables that the runtime took over in 3.7 */
	uint64_t interpreters;
	uint64_t current_thread;
	uint64_t initialized;
};

/* -ENOENT if the process has no CPython. Of several copies, it takes one that is running. */
int python_locate(struct native *native, struct memory *memory, struct python_location *ret);

struct python_frame {
	struct frame frame;
	uint64_t address;
	uint64_t code;
	uint64_t entry; /* from 3.11: an address within the native frame that evaluates it */
};

/* A thread has one of these for each interpreter that it has entered. */
struct python_thread {
	uint64_t address;
	uint64_t pthread;
	uint64_t native_id; /* from 3.11; as the process numbers it, and maybe from before a fork */
	bool holds_gil;
	VECTOR(struct python_frame) frames; /* innermost first */
	const char *damage;                 /* why frames are missing, or NULL */
};

struct python {
	struct interpreter state; /* but for gil_holder, which a thread's holds_gil gives */
	bool running;             /* false before it starts and once it has been finalised */
	VECTOR(struct python_thread) threads;
	struct strings gaps;
	struct python_reader *reader;
};

/* Borrows `memory`. Never NULL: a version that is not known gives no threads, and a gap. */
struct python *python_read(struct memory *memory, const struct python_location *location);
void python_free(struct python **python);
/* Fills the frame's locals with at most `limit` values, and returns how many. */
size_t python_read_values(struct python *python, struct python_frame *frame, size_t limit);

/* One thread's Python frames among its native ones */

struct python_place {
	struct python_frame *frame;
	size_t before; /* the index of the native frame that follows it, or their count */
	bool replaces; /* that native frame */
};

struct python_stack {
	VECTOR(struct python_place) places; /* innermost first */
	const struct frame *in_handler;     /* the innermost of those left out for being a signal handler's */
	const char *damage;
	bool holds_gil;
};

struct python_native_thread {
	const struct registers *registers;  /* NULL if it did not stop */
	pid_t inner_tid;                    /* needed only then */
	const struct native_stack *stack;   /* may be NULL */
	const struct native_stack *handler; /* frames entered since `stack` was interrupted; may be NULL */
};

void python_place(struct python *python, struct native *native, const struct python_native_thread *thread,
                  struct python_stack *ret);
/* Appends the frames of both kinds, innermost first. Either stack may be NULL. Reads no memory. */
void python_merge(const struct python_stack *python, struct native *native, const struct native_stack *stack,
                  struct frames *frames);

/* Gives every frame its line's text, from files not changed since `started`. May wait for a file server. */
void python_read_source(struct python *python, int proc_dir, usec_t started);
