/* ptrace requests, with integers for remote addresses and a negative errno for failure. */
#include <sys/syscall.h>

#include "tracer.h"

long trace_request(int request, pid_t tid, uintptr_t address, uintptr_t data)
{
	long result = syscall(SYS_ptrace, request, tid, address, data);
	return result < 0 ? -errno : result;
}

int thread_get_registers(pid_t tid, struct registers *ret)
{
	return registers_fetch(trace_request, tid, ret);
}

int thread_set_registers(pid_t tid, const struct registers *registers)
{
	return registers_store(trace_request, tid, registers);
}

int thread_read_words(pid_t tid, uint64_t address, uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		long r = trace_request(PTRACE_PEEKDATA, tid, address + i * sizeof(*words),
		                       (uintptr_t)&words[i]);
		if (r < 0)
			return (int)r;
	}
	return 0;
}
