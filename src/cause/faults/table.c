#include "faults.h"

/* The specific come before the vague, which keep silent where they would mislead. */
const struct cause_rule fault_rules[] = {
	{ "library-overwritten", true, rule_library_overwritten },
	{ "file-truncated", true, rule_file_truncated },
	{ "shm-full", true, rule_shm_full },
	{ "cpu-feature", true, rule_cpu_feature },
	{ "exit-crash", true, rule_exit_crash },
	{ "stack-overflow", true, rule_stack_overflow },
	{ "heap-corruption", true, rule_heap_corruption },
	{ "uncaught-exception", false, rule_uncaught_exception },
	{ "assertion", false, rule_assertion },
	{ "divide-by-zero", false, rule_divide_by_zero },
	{ "null-pointer", false, rule_null_pointer },
	{ "buffer-overrun", false, rule_buffer_overrun },
	{ "bad-pointer", false, rule_bad_pointer },
	{ "missing-file", true, rule_missing_file },
	{ 0 },
};
