/* The program that a process has just executed, as seen before its first instruction. */
#pragma once

#include <spotter/trace.h>

struct new_program {
	pid_t pid;
	int proc_dir;
	int memory;
	char *path;       /* as given to execve(), so a script's own; NULL if unknown */
	char *executable; /* with links resolved; NULL if unknown */
	uint64_t path_address;
	uint64_t headers;
	size_t header_count;
	uid_t effective_uid;
	gid_t effective_gid;
	bool secure; /* the kernel saw that it asks for a privilege, granted or not */
};

/* Fails where the program may be run but not read. Close it either way. */
int new_program_open(pid_t pid, struct new_program *ret);
void new_program_close(struct new_program *program);

/* Whether LeakSanitizer will run at its exit. That uses ptrace, and fails the program if it cannot. */
bool new_program_checks_leaks(const struct new_program *program);
/* Whether being traced cost it a setuid or setgid bit, or its file's capabilities. */
bool new_program_lost_privilege(const struct new_program *program);
/* Whether its path still leads to the same file, so that executing that again repeats what was done. */
bool new_program_is_repeatable(const struct new_program *program);
/* Whether no_new_privs leaves the process able to gain a privilege. */
bool process_may_gain_privilege(int proc_dir);

/* During `executed`: detaches the process, which executes the same again. On failure it stays traced. */
int tracer_detach_and_repeat_exec(struct tracer *tracer, struct traced_process *process,
                                  const struct new_program *program);
