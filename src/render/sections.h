/*
 * The parts of the report, which report.c arranges. Each draws on an empty screen, in at most `room`
 * lines, and draws nothing if it has nothing to say.
 */
#pragma once

#include <spotter/frames.h>

#include "screen.h"

#define NO_SYMBOL "(no symbol)"

struct report {
	const struct incident *incident;
	const struct render_options *options;
};

typedef void section_function(struct screen *screen, const struct report *report, size_t room);

section_function draw_headline, draw_failure;                       /* section_failure.c */
section_function draw_cause, draw_further_findings, draw_advice;    /* section_findings.c */
section_function draw_process, draw_thread, draw_signal, draw_when; /* section_process.c */
section_function draw_recurrence;                                   /* recurrence.c */
section_function draw_wait, draw_groups;                            /* section_live.c */
section_function draw_stack;                                        /* section_stack.c */
section_function draw_interpreter, draw_main_thread, draw_related_exceptions,
	draw_all_exceptions;                        /* section_python.c */
section_function draw_data, draw_all_data;          /* section_data.c */
section_function draw_changes;                      /* section_changes.c */
section_function draw_all_resources;                /* section_resources.c */
section_function draw_other_threads;                /* section_threads.c */
section_function draw_fault_file, draw_open_files;  /* section_files.c */
section_function draw_others, draw_consequences;    /* section_aftermath.c */
section_function draw_output, draw_gaps, draw_more; /* section_closing.c */
section_function draw_all_threads, draw_fault, draw_registers, draw_opens, draw_all_files, draw_modules,
	draw_setting, draw_environment, draw_other_processes; /* section_full.c */

/* Of a hang or a snapshot: its line in a list, its first sentence, and its second or NULL. */
bool incident_is_live(const struct incident *incident);
char *live_summary(const struct incident *incident);
char *live_opening(const struct incident *incident);
char *live_suspect(const struct incident *incident);
/* "waits to open a.bin, in openat()", or NULL. */
char *describe_wait(const struct thread *thread, const char *directory);

const char *finding_label(const struct finding *finding); /* "Likely cause" */
/* The finding that stands in for the plain words on the signal or exception, and is not said again. */
const struct finding *finding_told_as_failure(const struct incident *incident);
/* Whether a finding says what the signal means, so that the general meaning would only distract. */
bool findings_explain_signal(const struct incident *incident);
/* Whether the failing thread's stack says anything about the failure. */
bool stack_matters(const struct incident *incident);
/* "train.py:14" or "librle.so +0x11a4", and the same with whole paths and addresses, led by two spaces. */
char *frame_short_place(const struct frame *frame, size_t width);
char *frame_whole_place(const struct frame *frame);
/* Every frame, with whole names and paths. */
void draw_whole_stack(struct screen *screen, const struct thread *thread);
/* "train.bin, at byte 1024 of 9000", with the path cut to leave the whole within `width`. */
char *describe_file(const struct data_file *file, const char *directory, size_t width);
/* The main thread, where it has Python frames and the failing thread has none; else NULL. */
const struct thread *main_thread_shown_apart(const struct incident *incident);
/* "ValueError: bad batch", with the message's first line or all of them. */
char *describe_exception(const struct exception *exception, bool whole);
const char *exception_lead(const struct exception *related); /* what follows "Raised": "while handling" */
/* "index = 417, path = 'a/b'", in at most `room` lines. */
struct strings locals_lines(const struct pairs *locals, size_t width, size_t room);

/* Threads that were doing the same. */
struct thread_group {
	char *activity; /* "waiting in Condition.wait (threading.py:327)" */
	VECTOR(const struct thread *) members;
	bool main;
	bool waiting;
};

struct thread_groups {
	struct thread_group *items; /* the main thread's first, then the largest */
	size_t count;
};

/* Of the threads from `first` on. `left_out` may be NULL. */
struct thread_groups group_threads(const struct threads *threads, size_t first, const struct thread *left_out,
                                   int64_t pid, size_t width);
void thread_groups_clear(struct thread_groups *groups);
