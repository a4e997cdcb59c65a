/* Changes a new program's descriptors before its first instruction, by making it call dup3(). */
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tracer.h"

/* The wait is brief: the thread is alone, has its signals blocked, and makes no call that sleeps. */
static int run_to_syscall_stop(pid_t tid)
{
	siginfo_t stop = { 0 };
	long r = trace_request(PTRACE_SYSCALL, tid, 0, 0);
	if (r < 0)
		return (int)r;

	/* A death is left for the wait loop to find. */
	if (waitid(P_PID, (id_t)tid, &stop, WEXITED | WSTOPPED | WNOWAIT | __WALL) < 0)
		return -errno;
	return stop.si_code == CLD_TRAPPED && stop.si_status == SYSCALL_STOP_SIGNAL ? 0 : -EINTR;
}

static int call_dup(pid_t tid, const struct registers *start, int source, int target)
{
	const uint64_t arguments[SYSCALL_ARGUMENTS] = { (uint64_t)source, (uint64_t)target };
	struct registers registers = *start;

	registers_prepare_syscall(&registers, registers_pc(start), SYS_dup3, arguments);
	int r = thread_set_registers(tid, &registers);
	if (r == 0)
		r = run_to_syscall_stop(tid);
	return r < 0 ? r : run_to_syscall_stop(tid);
}

static int redirect_at_entry_point(pid_t tid, int source, unsigned targets)
{
	struct registers start;
	uint64_t code = 0;

	int r = thread_get_registers(tid, &start);
	if (r == 0)
		r = thread_read_words(tid, registers_pc(&start), &code, 1);
	if (r == 0)
		r = (int)trace_request(PTRACE_POKETEXT, tid, registers_pc(&start), code_with_syscall(code));
	if (r < 0)
		return r;

	for (int target = 0; r == 0 && targets >> target != 0; target++)
		if (targets >> target & 1)
			r = call_dup(tid, &start, source, target);
	trace_request(PTRACE_POKETEXT, tid, registers_pc(&start), code);
	thread_set_registers(tid, &start);
	return r;
}

int process_redirect(struct traced_process *process, int source, unsigned targets)
{
	pid_t tid = process->facts.pid;
	uint64_t mask = 0;
	uint64_t all = UINT64_MAX;

	int r = (int)trace_request(PTRACE_GETSIGMASK, tid, sizeof(mask), (uintptr_t)&mask);
	if (r < 0)
		return r;
	trace_request(PTRACE_SETSIGMASK, tid, sizeof(all), (uintptr_t)&all);

	/* The exec stop is inside execve(), whose result would overwrite a register. */
	r = run_to_syscall_stop(tid);
	if (r == 0)
		r = redirect_at_entry_point(tid, source, targets);
	trace_request(PTRACE_SETSIGMASK, tid, sizeof(mask), (uintptr_t)&mask);
	return r;
}
