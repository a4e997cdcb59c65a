/* Reading a process through /proc. `proc_dir` is a descriptor of /proc/PID or /proc/TID. */
#pragma once

#include <spotter/base/rights.h>

int proc_open(pid_t pid);
/* The next process in /proc, or thread in a task folder, or 0. `folder` may be NULL. */
pid_t proc_next_id(DIR *folder);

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
/* By its real ids, which no setuid program changes. `ret_raised`, or NULL: whether it has others too. */
int proc_read_rights(pid_t tid, struct rights *ret, bool *ret_raised);
/* Far cheaper. 0 if it has gone. */
uid_t proc_effective_user(pid_t tid);
/* Whether it came from fork, and has run no other program since. */
bool proc_is_fork(pid_t pid);
/* When its program was started, by the wall clock: for a fork that has not run another, its parent's. */
int proc_read_program_start(pid_t pid, usec_t *ret);
int proc_read_command(int proc_dir, struct strings *ret);
/* NAME=VALUE, as they were when the program started. */
int proc_read_environment(int proc_dir, struct strings *ret);
const char *environment_get(const struct strings *environment, const char *name);

/* Soft limits, by their RLIMIT_ names in lower case. */
int proc_read_limits(int proc_dir, void (*visit)(const char *name, const char *value, void *context),
                     void *context);

/* The values of kernel.yama.ptrace_scope, by who may be traced. A kernel without Yama reads as off. */
enum yama_scope {
	YAMA_OFF,
	YAMA_DESCENDANTS,
	YAMA_ADMIN_ONLY,
	YAMA_NOBODY,
};

enum yama_scope proc_yama_scope(void);
/* Whether it keeps this user from tracing a process that is no descendant. */
bool proc_yama_forbids_attaching(void);

/* Mappings */

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	ino_t inode; /* 0 where no file is behind it */
	bool readable;
	bool writable;
	bool executable;
	bool shared;
	bool deleted;
	char *path; /* or a name such as [stack], or empty */
};

/* In order of address. */
struct mappings {
	struct mapping *items;
	size_t count;
};

int proc_read_mappings(int proc_dir, struct mappings *ret);
void mappings_parse(const char *text, struct mappings *ret);
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
void mappings_clear(struct mappings *mappings);

static inline bool mappings_share_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode != 0 && a->inode == b->inode && a->device == b->device;
}

/* Whether the process has its own copy of any page in a range of a private mapping: 1, 0 or an error. */
int proc_has_written_pages(int proc_dir, uint64_t start, uint64_t end);

/* Descriptors */

struct descriptor {
	int number;
	char *path;
	int64_t position;
	bool writing;
	bool deleted;
};

struct descriptors {
	struct descriptor *items;
	size_t count;
	bool incomplete; /* some could not be read, or there were too many */
};

/* Those of regular files, in order of number. It asks no file server anything. */
int proc_read_open_files(int proc_dir, struct descriptors *ret);
void descriptors_clear(struct descriptors *descriptors);
bool proc_descriptor_is_terminal(int proc_dir, int number);

/* The connected Internet sockets of the process's network namespace */

struct socket_peer {
	uint64_t inode;
	char *address; /* 10.0.0.2:29500, [::1]:29500 */
};

struct socket_peers {
	struct socket_peer *items;
	size_t count;
};

void proc_read_socket_peers(int proc_dir, struct socket_peers *ret);
void socket_peers_clear(struct socket_peers *peers);

/* The memory of a process that is stopped, read through a cache. */

struct memory;

/* Borrows `fd`, a /proc/PID/mem. With -1, every read fails. */
struct memory *memory_new(int fd);
/* Memory of any other origin, such as a recording. `read` gives all that is asked for, or -EFAULT. */
typedef int memory_reader(void *context, uint64_t address, void *ret, size_t length);
struct memory *memory_new_from(memory_reader *read, void *context);
void memory_free(struct memory **memory);
/* Whether a read has failed that, by the mappings, should not have. They are borrowed. */
void memory_expect(struct memory *memory, const struct mappings *mappings);
bool memory_has_holes(const struct memory *memory);
/* All of it, or -EFAULT. */
int memory_read(struct memory *memory, uint64_t address, void *ret, size_t length);
int memory_read_word(struct memory *memory, uint64_t address, uint64_t *ret);
/* NULL unless it ends within `limit` bytes. */
char *memory_read_string(struct memory *memory, uint64_t address, size_t limit);
/* Whether the kernel has taken back a killed process's memory, which may then read as zeros. */
bool proc_memory_was_reaped(int proc_dir, int memory_fd);
