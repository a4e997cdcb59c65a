/* What rules are written with. */
#pragma once

#include <spotter/cause.h>
#include <spotter/frames.h>

struct cause_rule {
	const char *id;
	bool tells_why;
	/* Returns whether it holds. It fills in all of the finding but its id, and sees earlier rules'
	 * findings. */
	bool (*match)(const struct incident *incident, struct finding *finding);
};

/* In the order in which they run. Each ends with an empty row. */
extern const struct cause_rule fault_rules[], hang_rules[], resource_rules[], software_rules[], data_rules[];

/* Returns true, for a rule to return. */
PRINTF_LIKE(3, 4) bool conclude(struct finding *finding, enum confidence confidence, const char *format, ...);
PRINTF_LIKE(2, 3) void add_evidence(struct finding *finding, const char *format, ...);
PRINTF_LIKE(2, 3) void add_advice(struct finding *finding, const char *format, ...);

/* `code` may be NULL, for any. */
bool signal_is(const struct incident *incident, const char *name, const char *code);
/* Never NULL. */
const struct frames *failing_stack(const struct incident *incident);
/* The innermost of the first `depth` frames whose function matches a pattern of fnmatch(), or NULL. */
const struct frame *stack_find(const struct frames *frames, size_t depth, const char *const *patterns,
                               size_t count);
/* The newest of the last `depth` lines of output that holds this text, or NULL. */
const char *output_find(const struct incident *incident, size_t depth, const char *text);
