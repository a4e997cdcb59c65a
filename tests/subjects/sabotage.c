/*
 * A library to preload into spotter, which makes one of its calls go wrong. The job does not inherit it.
 *
 * A call is named "PROCESS FUNCTION SITE TURN": the site is a hash of the callers, and the turn counts the
 * calls from that site in that process.
 *
 *   SABOTAGE_LOG    The file that gets the name of every call, or only of the chosen one and its process id.
 *   SABOTAGE_CALL   The chosen call. It goes wrong once, if the log is empty.
 *   SABOTAGE_HOW    fail. exhaust: from then on, all that process's allocations fail.
 *                   crash. stop: the process stops, as if it hung.
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define FRAMES 6 /* two of this library, and four callers */
#define SITES 65536

#define REAL(function)                                      \
	({                                                  \
		static __typeof__(&(function)) real;        \
		if (!real)                                  \
			real = dlsym(RTLD_NEXT, #function); \
		real;                                       \
	})

enum kind {
	ALLOCATION,
	READ
};

static const char *log_path, *chosen, *how;
static __thread bool busy __attribute__((tls_model("initial-exec")));
static pid_t owner;
static bool exhausted;
static unsigned turns[SITES];

__attribute__((constructor)) static void begin(void)
{
	void *frame;

	if (strcmp(program_invocation_short_name, "spotter") != 0)
		return;
	backtrace(&frame, 1); /* The first one loads a library. */
	chosen = getenv("SABOTAGE_CALL");
	how = getenv("SABOTAGE_HOW");
	log_path = getenv("SABOTAGE_LOG");
	unsetenv("LD_PRELOAD");
}

static void note(const char *call)
{
	char line[128];
	int fd = (int)syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CREAT, 0644);
	int length = snprintf(line, sizeof(line), "%s %d\n", call, owner);

	syscall(SYS_write, fd, line, length);
	syscall(SYS_close, fd);
}

static bool may_be_chosen(const char *call)
{
	return !chosen || strncmp(chosen, call, strlen(call)) == 0;
}

__attribute__((noinline)) static bool goes_wrong(enum kind kind, const char *function)
{
	char process[16], call[96];
	void *frames[FRAMES] = { 0 };
	uint32_t site = 0;
	struct stat log;

	if (!log_path || busy)
		return false;
	if (owner != getpid()) {
		owner = getpid();
		exhausted = false;
		memset(turns, 0, sizeof(turns));
	}
	if (exhausted)
		return kind == ALLOCATION;
	prctl(PR_GET_NAME, process);
	int length = snprintf(call, sizeof(call), "%s %s ", process, function);
	if (!may_be_chosen(call))
		return false;

	busy = true;
	backtrace(frames, FRAMES);
	busy = false;
	/* Only the place in the page is the same in every run. */
	for (int i = 0; i < FRAMES; i++)
		site = site * 4099 + (uint32_t)((uintptr_t)frames[i] & 0xfff);
	unsigned turn = ++turns[site % SITES];
	snprintf(call + length, sizeof(call) - (size_t)length, "%08x %u", site, turn);
	if (chosen ? strcmp(chosen, call) != 0 : kind == ALLOCATION && turn > 1)
		return false;
	if (chosen && (stat(log_path, &log) < 0 || log.st_size > 0))
		return false;
	note(call);
	if (!chosen)
		return false;

	if (strcmp(how, "crash") == 0)
		*(volatile int *)(uintptr_t)8 = 0;
	if (strcmp(how, "stop") == 0) {
		raise(SIGSTOP);
		return false;
	}
	exhausted = strcmp(how, "exhaust") == 0;
	return true;
}

#define ALLOCATE(function, failure, ...) \
	(goes_wrong(ALLOCATION, #function) ? (errno = ENOMEM, failure) : REAL(function)(__VA_ARGS__))
#define READ_IF(remote, function, ...) \
	((remote) && goes_wrong(READ, #function) ? (errno = EIO, -1) : REAL(function)(__VA_ARGS__))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
void *malloc(size_t size)
{
	return ALLOCATE(malloc, NULL, size);
}

void *calloc(size_t count, size_t size)
{
	return ALLOCATE(calloc, NULL, count, size);
}

void *realloc(void *memory, size_t size)
{
	return ALLOCATE(realloc, NULL, memory, size);
}

void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	return ALLOCATE(mmap, MAP_FAILED, address, length, protection, flags, fd, offset);
}

int memfd_create(const char *name, unsigned flags)
{
	return ALLOCATE(memfd_create, -1, name, flags);
}

pid_t fork(void)
{
	return ALLOCATE(fork, -1);
}

static bool is_in_proc(int fd)
{
	char link[32], path[8];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return log_path && readlink(link, path, sizeof(path)) == sizeof(path) &&
	       memcmp(path, "/proc/", 6) == 0;
}

ssize_t read(int fd, void *bytes, size_t length)
{
	return READ_IF(is_in_proc(fd), read, fd, bytes, length);
}

ssize_t pread(int fd, void *bytes, size_t length, off_t offset)
{
	return READ_IF(is_in_proc(fd), pread, fd, bytes, length, offset);
}

ssize_t readlinkat(int folder, const char *path, char *target, size_t length)
{
	return READ_IF(is_in_proc(folder), readlinkat, folder, path, target, length);
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count, unsigned long flags)
{
	return READ_IF(true, process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
