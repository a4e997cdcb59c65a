/* Reading a process through /proc. `proc_dir` is a descriptor of /proc/PID or /proc/TID. */
#pragma once

#include <spotter/base.h>

int proc_open(pid_t pid);

/* Bit N-1 of a signal mask stands for signal N. */
struct proc_status {
	char name[16];
	char state;
	pid_t process; /* the thread group */
	pid_t parent;
	pid_t tracer;
	pid_t inner_pid; /* as its own PID namespace numbers it */
	uid_t uid;
	int threads;
	uint64_t pending;
	uint64_t blocked;
	uint64_t ignored;
	uint64_t caught;
};

static inline bool signal_in_mask(uint64_t mask, int signal)
{
	return signal >= 1 && signal <= 64 && (mask >> (signal - 1) & 1) != 0;
}

int proc_read_status(pid_t tid, struct proc_status *ret);
int proc_read_command(int proc_dir, struct strings *ret);
/* NAME=VALUE, as they were when the program started. */
int proc_read_environment(int proc_dir, struct strings *ret);
const char *environment_get(const struct strings *environment, const char *name);
