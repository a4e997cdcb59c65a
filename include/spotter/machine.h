/* A stopped thread's registers. All that depends on the processor is behind this header. */
#pragma once

#include <sys/user.h>

#include <spotter/base.h>

/* As PTRACE_GETREGSET gives them for NT_PRSTATUS. */
struct registers {
	struct user_regs_struct raw;
};

uint64_t registers_pc(const struct registers *registers);
uint64_t registers_sp(const struct registers *registers);

/* The general registers, in the order that DWARF numbers them. */
size_t registers_count(void);
const char *register_name(size_t dwarf_number);
uint64_t register_value(const struct registers *registers, size_t dwarf_number);

/* System calls, as they look at a stop */

#define SYSCALL_ARGUMENTS 6

/* The call that the thread is returning from, or -1. */
long registers_syscall(const struct registers *registers);
uint64_t registers_argument(const struct registers *registers, size_t index);
int64_t registers_result(const struct registers *registers);
void registers_set_result(struct registers *registers, int64_t result);
/* The address of the instruction that made that call. */
uint64_t registers_syscall_pc(const struct registers *registers);
/* Makes the thread run the system call instruction at `pc` when it goes on. */
void registers_prepare_syscall(struct registers *registers, uint64_t pc, long number,
                               const uint64_t arguments[SYSCALL_ARGUMENTS]);
/* A word of code, changed to begin with a system call instruction. */
unsigned long code_with_syscall(unsigned long word);
