#include <spotter/machine.h>

#ifndef __x86_64__
#error "spotter runs on x86-64 only"
#endif

#define REGISTER(name)                                         \
	{                                                      \
#name, offsetof(struct user_regs_struct, name) \
	}

static const struct {
	const char *name;
	size_t offset;
} dwarf_registers[] = {
	REGISTER(rax), REGISTER(rdx), REGISTER(rcx), REGISTER(rbx), REGISTER(rsi), REGISTER(rdi),
	REGISTER(rbp), REGISTER(rsp), REGISTER(r8),  REGISTER(r9),  REGISTER(r10), REGISTER(r11),
	REGISTER(r12), REGISTER(r13), REGISTER(r14), REGISTER(r15), REGISTER(rip),
};

uint64_t registers_pc(const struct registers *registers)
{
	return registers->raw.rip;
}

uint64_t registers_sp(const struct registers *registers)
{
	return registers->raw.rsp;
}

size_t registers_count(void)
{
	return COUNT(dwarf_registers);
}

const char *register_name(size_t dwarf_number)
{
	return dwarf_registers[dwarf_number].name;
}

uint64_t register_value(const struct registers *registers, size_t dwarf_number)
{
	uint64_t value = 0;
	memcpy(&value, (const char *)&registers->raw + dwarf_registers[dwarf_number].offset, sizeof(value));
	return value;
}

#define SYSCALL_INSTRUCTION 0x050fUL
#define SYSCALL_INSTRUCTION_SIZE 2

static const size_t argument_offsets[SYSCALL_ARGUMENTS] = {
	offsetof(struct user_regs_struct, rdi), offsetof(struct user_regs_struct, rsi),
	offsetof(struct user_regs_struct, rdx), offsetof(struct user_regs_struct, r10),
	offsetof(struct user_regs_struct, r8),  offsetof(struct user_regs_struct, r9),
};

long registers_syscall(const struct registers *registers)
{
	return (long)registers->raw.orig_rax;
}

uint64_t registers_argument(const struct registers *registers, size_t index)
{
	uint64_t value = 0;
	memcpy(&value, (const char *)&registers->raw + argument_offsets[index], sizeof(value));
	return value;
}

int64_t registers_result(const struct registers *registers)
{
	return (int64_t)registers->raw.rax;
}

void registers_set_result(struct registers *registers, int64_t result)
{
	registers->raw.rax = (uint64_t)result;
}

uint64_t registers_syscall_pc(const struct registers *registers)
{
	return registers->raw.rip - SYSCALL_INSTRUCTION_SIZE;
}

void registers_prepare_syscall(struct registers *registers, uint64_t pc, long number,
                               const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	registers->raw.rip = pc;
	registers->raw.rax = (uint64_t)number;
	/* Outside any call, so that the kernel does not restart one of its own accord. */
	registers->raw.orig_rax = UINT64_MAX;
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		memcpy((char *)&registers->raw + argument_offsets[i], &arguments[i], sizeof(arguments[i]));
}

unsigned long code_with_syscall(unsigned long word)
{
	return (word & ~0xffffUL) | SYSCALL_INSTRUCTION;
}
