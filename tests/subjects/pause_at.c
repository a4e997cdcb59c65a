/*
 * A library to preload into spotter, which holds one of its processes at a chosen moment.
 *
 *   PAUSE_FOLDER   Gets a file for each name of a process, with a byte for each system call that it has made.
 *   PAUSE_AT       "NAME N": before that call, the process makes the file `paused`, and waits to lock `lock`.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Not <unistd.h>, whose prototypes the wrappers below would contradict. */
long syscall(long number, ...);

static const char *folder, *chosen;

/* AddressSanitizer makes calls before this, when little of the C library works. */
__attribute__((constructor)) static void begin(void)
{
	folder = getenv("PAUSE_FOLDER");
	chosen = getenv("PAUSE_AT");
}

static long open_in_folder(const char *name)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
}

static void count_call(void)
{
	char name[16], moment[48];

	if (!folder || prctl(PR_GET_NAME, name) < 0 || strncmp(name, "spot", 4) != 0)
		return;
	long tally = open_in_folder(name);
	syscall(SYS_write, tally, ".", 1L);
	snprintf(moment, sizeof(moment), "%s %ld", name, syscall(SYS_lseek, tally, 0L, SEEK_CUR));
	syscall(SYS_close, tally);
	if (!chosen || strcmp(chosen, moment) != 0)
		return;

	long lock = open_in_folder("lock");
	syscall(SYS_close, open_in_folder("paused"));
	syscall(SYS_flock, lock, LOCK_EX);
	syscall(SYS_close, lock);
}

/* All of their arguments are passed in integer registers. */
#define COUNTED(function)                                             \
	long function(long a, long b, long c, long d, long e, long f) \
	{                                                             \
		static __typeof__(&(function)) real;                  \
		int error = errno;                                    \
		if (!real)                                            \
			real = dlsym(RTLD_NEXT, #function);           \
		count_call();                                         \
		errno = error;                                        \
		return real(a, b, c, d, e, f);                        \
	}

COUNTED(close)
COUNTED(fcntl64)
COUNTED(fdatasync)
COUNTED(fork)
COUNTED(fsync)
COUNTED(kill)
COUNTED(mkdir)
COUNTED(ptrace)
COUNTED(pwrite64)
COUNTED(send)
COUNTED(unlink)
COUNTED(write)
