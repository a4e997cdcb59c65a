/*
 * Native stacks of a stopped process, from saved registers and its memory, and the names of their frames.
 *
 * Unwind every thread first, then look up symbols and, if wanted, source lines: each lookup serves all
 * the addresses met so far in one pass. This parses the job's files, so call it in a worker.
 */
#pragma once

#include <spotter/machine.h>
#include <spotter/model.h>
#include <spotter/proc.h>

#define NATIVE_REGISTERS_MAX 17

/* By DWARF number. In a frame that made a call, only those that a callee must preserve are meaningful. */
struct native_registers {
	uint64_t values[NATIVE_REGISTERS_MAX];
};

struct native_frame {
	uint64_t pc;
	uint64_t sp;  /* the frame's own variables lie from here... */
	uint64_t cfa; /* ...up to here, its caller's stack pointer; 0 in the last frame */
	struct native_registers registers;
	bool interrupted;     /* pc is the next instruction to run, not a return address */
	bool signal_return;   /* the trampoline between a handler and the frame that it interrupted */
	bool guessed;         /* found without unwind information, so frames before it may be missing */
	size_t omitted_after; /* frames left out between this one and the next */
};

struct native_stack {
	VECTOR(struct native_frame) frames; /* innermost first */
	char *cut_short;                    /* why it does not reach the thread's entry point, or NULL */
};

struct native;

/* Borrows its arguments. `tid` is any thread that has not ended, and `proc_dir` its folder. */
struct native *native_new(pid_t tid, int proc_dir, struct memory *memory, const struct mappings *mappings);
void native_free(struct native **native);

/* Every program and library that is loaded, with its build id. */
void native_list_modules(const struct native *native, struct modules *ret);
bool native_mapping_is_module(const struct native *native, const struct mapping *mapping);

void native_unwind(struct native *native, const struct registers *registers, struct native_stack *ret);
void native_stack_clear(struct native_stack *stack);

/* Whether the thread of `stack` is in the handler of a signal that arrived at `interrupted`. */
bool native_is_handling(struct native *native, const struct native_stack *stack,
                        const struct registers *interrupted);
/* Whether a thread is at the instruction and stack depth where a signal once found it. */
bool native_is_still_at(const struct registers *now, const struct registers *interrupted);
/* Whether the thread's last act was to send a signal or to end the process. */
bool native_is_signalling_or_exiting(const struct registers *registers);

void native_find_symbols(struct native *native);
void native_find_source_lines(struct native *native);
/* Appends what has been found out about one frame: the calls inlined into it, then the frame itself. */
void native_describe(struct native *native, const struct native_frame *frame, struct frames *frames);

/* A C++ or Rust name as its source spells it, less the compiler's suffixes; any other as it is. */
char *native_demangle(const char *symbol);
