/* What unwinding needs to know about the processor. */
#pragma once

#include <elf.h>

#include <spotter/native.h>

enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 16,
};

struct extent {
	uint64_t start;
	uint64_t end;
};

#define RELOCATION_INDIRECT R_X86_64_IRELATIVE
#define RELOCATION_CALL R_X86_64_JUMP_SLOT
#define RELOCATION_ADDRESS R_X86_64_GLOB_DAT

bool processor_resumes_at(uint64_t pc, uint64_t sp, const struct registers *interrupted);
bool processor_is_signal_return(struct memory *memory, uint64_t pc);
/* The registers that the kernel saved for a handler, given the stack pointer after the handler returns. */
int processor_read_signal_context(struct memory *memory, uint64_t sp, struct native_registers *ret);
/* Whether a short function jumps into the middle of another. */
bool processor_jumps_into(struct memory *memory, struct extent from, struct extent into);
bool processor_follows_call(struct memory *memory, uint64_t return_address);

/* Steps to the caller, supposing that the callee has not touched the stack yet. */
int processor_step_from_entry(struct memory *memory, struct native_registers *registers);
/* Steps to the caller, supposing that the callee keeps a frame pointer. */
int processor_step_by_frame_pointer(struct memory *memory, struct native_registers *registers);
/* How many jumps lead from one stretch of code into another, beyond its first instruction. */
size_t processor_count_jumps(struct memory *memory, struct extent from, struct extent into);

/* The extension behind one of Zydis's instruction sets, if any, and whether this processor is without it. */
void processor_find_extension(const char *instruction_set, struct fault_instruction *instruction);
