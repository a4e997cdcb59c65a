#pragma once

#include <inttypes.h>

#include <spotter/resources.h>

#include "../rules.h"

typedef bool resource_rule(const struct incident *incident, struct finding *finding);

resource_rule match_out_of_memory, match_disk_full, match_resource_limit, match_gpu_out_of_memory,
	match_gpu_fault, match_external_signal, match_python_exception;
/* For a run that was killed together with spotter. */
resource_rule match_unwitnessed_out_of_memory, match_unwitnessed_signal, match_reboot,
	match_killed_with_spotter;

void memory_add_use_and_advice(const struct incident *incident, struct finding *finding);

/* Never NULL. */
const struct resource_facts *resources_of(const struct incident *incident);
/* A copy of the first of its last words that matches, or NULL. */
char *dying_line(const struct incident *incident, const char *const *patterns, size_t count);
void quote_dying_line(struct finding *finding, const char *line);
/* A last line of output is less surely the reason than an exception or an abort's message is. */
enum confidence dying_line_confidence(const struct incident *incident);
bool sent_itself_sigkill(const struct incident *incident);
/* Its soft limit, if it has one. */
struct maybe soft_limit_of(const struct incident *incident, const char *name);
