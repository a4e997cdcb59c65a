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
