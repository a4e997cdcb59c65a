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
