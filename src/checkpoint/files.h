/* The verdict on a single file. */
#pragma once

#include <spotter/checkpoint.h>

struct file_verdict {
	const char *format; /* NULL if neither its content nor its extension is a checkpoint's */
	enum checkpoint_state state;
	char *reason;
	struct maybe step; /* where the file itself says */
};

void file_verify(const char *path, struct file_verdict *ret);
void file_verdict_clear(struct file_verdict *verdict);

/* These check a file together with those that it names, which they add to `members`. */
void tensorflow_verify(const char *prefix, struct file_verdict *ret, struct strings *members);
void caffe_verify(const char *solver_state, struct file_verdict *ret, struct strings *members);
void distributed_verify(const char *folder, struct file_verdict *ret, struct strings *members);
