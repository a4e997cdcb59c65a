/* The rules about memory, instructions and aborts, and what they share. */
#pragma once

#include <inttypes.h>

#include <spotter/model/fault.h>

#include "../rules.h"

/* support.c */
const struct fault_facts *fault_facts_of(const struct incident *incident); /* never NULL */
/* NULL unless the fault is about an address itself, rather than about the file behind it. */
const struct fault_access *fault_bad_access(const struct incident *incident);
/* "fseek (libc.so.6), called by load (reader.so),", to begin a sentence with. */
char *fault_describe_actor(const struct incident *incident);
char *fault_describe_size(int64_t bytes);
void fault_add_instruction(const struct incident *incident, struct finding *finding);

/* suspects.c: the loaded code that is neither the system's nor the interpreter's, the likeliest first. */
void fault_list_suspects(const struct incident *incident, struct strings *names, struct finding *finding);

bool rule_assertion(const struct incident *incident, struct finding *finding);
bool rule_bad_pointer(const struct incident *incident, struct finding *finding);
bool rule_buffer_overrun(const struct incident *incident, struct finding *finding);
bool rule_cpu_feature(const struct incident *incident, struct finding *finding);
bool rule_divide_by_zero(const struct incident *incident, struct finding *finding);
bool rule_exit_crash(const struct incident *incident, struct finding *finding);
bool rule_file_truncated(const struct incident *incident, struct finding *finding);
bool rule_heap_corruption(const struct incident *incident, struct finding *finding);
bool rule_library_overwritten(const struct incident *incident, struct finding *finding);
bool rule_missing_file(const struct incident *incident, struct finding *finding);
bool rule_null_pointer(const struct incident *incident, struct finding *finding);
bool rule_shm_full(const struct incident *incident, struct finding *finding);
bool rule_stack_overflow(const struct incident *incident, struct finding *finding);
bool rule_uncaught_exception(const struct incident *incident, struct finding *finding);
