/*
 * --trace-files: remembers each thread's last opens, from plain system call stops. A seccomp filter would
 * stop for opens alone, but a process that is let go keeps its filter, and every open then fails.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tracer.h"

#ifndef SYS_openat2
#define SYS_openat2 437
#endif

#define PAGE_BYTES 4096 /* the smallest; larger pages end at these boundaries too */

static const struct open_call {
	long number;
	unsigned path;
	unsigned flags; /* an argument, or for openat2() the address of a word */
} open_calls[] = {
#ifdef SYS_open
	{ SYS_open, 0, 1 },
#endif
	{ SYS_openat, 1, 2 },
	{ SYS_openat2, 1, 2 },
};

static char *read_path(pid_t tid, uint64_t address)
{
	char path[PATH_MAX];
	size_t first = PAGE_BYTES - address % PAGE_BYTES;
	struct iovec local = { path, sizeof(path) };
	/* In two pieces, since a piece that reaches an unmapped page is lost whole. */
	/* NOLINTBEGIN(performance-no-int-to-ptr): the addresses are the job's. */
	struct iovec remote[] = { { (void *)address, first },
		                  { (void *)(address + first), sizeof(path) - first } };
	/* NOLINTEND(performance-no-int-to-ptr) */

	ssize_t length = process_vm_readv(tid, &local, 1, remote, COUNT(remote), 0);
	return length > 0 ? text_copy_n(path, strnlen(path, (size_t)length)) : NULL;
}

static char *path_of_descriptor(pid_t tid, int64_t descriptor)
{
	AUTO(free_string) char *link = text_format("/proc/%d/fd/%d", tid, (int)descriptor);
	char *path = NULL;

	return read_link_at(AT_FDCWD, link, &path) < 0 ? NULL : path;
}

/* A loader opens these between every two samples, and they would push the samples out. */
static bool is_plumbing(const char *path)
{
	static const char *const prefixes[] = { "/proc/",        "/sys/",     "/dev/shm/torch_",
		                                "/dev/shm/sem.", "/dev/null", "/dev/urandom" };

	FOREACH_ARRAY(prefix, prefixes)
		if (text_after_prefix(path, *prefix))
			return true;
	return false;
}

static char *error_name(int error)
{
	const char *name = strerrorname_np(error);
	return name ? text_copy(name) : text_format("%d", error);
}

static void remember(struct traced_thread *thread, struct file_open open)
{
	if (!thread->opens)
		thread->opens = NEW(struct open_log);

	struct file_open *slot = &thread->opens->opens[thread->opens->count++ % OPENS_PER_THREAD];
	record_clear(&file_open_record, slot);
	*slot = open;
}

void opens_syscall_stop(struct traced_thread *thread)
{
	const struct open_call *call = NULL;
	struct registers registers;

	if (thread_get_registers(thread->tid, &registers) < 0)
		return;
	FOREACH_ARRAY(row, open_calls)
		if (row->number == registers_syscall(&registers))
			call = row;
	/* A call that will be restarted has not ended. */
	int64_t result = registers_result(&registers);
	if (!call || registers_entering_syscall(&registers) || result <= -ERESTARTSYS)
		return;

	uint64_t flags = registers_argument(&registers, call->flags);
	if ((call->number == SYS_openat2 && thread_read_words(thread->tid, flags, &flags, 1) < 0) ||
	    (flags & (O_DIRECTORY | O_PATH)))
		return;
	AUTO(free_string) char *path = result >= 0 ? path_of_descriptor(thread->tid, result) : NULL;
	if (!path)
		path = read_path(thread->tid, registers_argument(&registers, call->path));
	if (path && !is_plumbing(path))
		remember(thread, (struct file_open){
					 .path = TAKE(path),
					 .error = result < 0 ? error_name((int)-result) : NULL,
					 .writing = (flags & O_ACCMODE) != O_RDONLY,
					 .time = time_wall(),
				 });
}

void opens_copy(const struct traced_thread *thread, struct file_opens *ret)
{
	const struct open_log *log = thread->opens;

	for (size_t age = 1; log && age <= MIN(log->count, OPENS_PER_THREAD); age++)
		record_copy(&file_open_record, PUSH(ret), &log->opens[(log->count - age) % OPENS_PER_THREAD]);
}

void opens_forget(struct traced_thread *thread)
{
	for (size_t i = 0; thread->opens && i < OPENS_PER_THREAD; i++)
		record_clear(&file_open_record, &thread->opens->opens[i]);
	free(TAKE(thread->opens));
}
