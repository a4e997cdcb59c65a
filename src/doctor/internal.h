#pragma once

#include <spotter/doctor.h>

/* checks.c */

/* The result is valid until the next check is added. */
PRINTF_LIKE(4, 5)
struct check *check_add(struct checks *checks, const char *id, enum check_state state, const char *format,
                        ...);
PRINTF_LIKE(2, 3) void check_advise(struct check *check, const char *format, ...);
void checks_add_from_json(struct checks *checks, const json_t *list);

/* The probes. Each runs in a worker of its own, and adds no check where there is nothing to try. */

/* tracing.c */
void probe_ptrace(const char *state_dir, struct checks *checks);
void probe_attach(const char *state_dir, struct checks *checks);

/* history.c */
void probe_store(const char *state_dir, struct checks *checks);
void probe_history(const char *state_dir, struct checks *checks);
void probe_services(const char *state_dir, struct checks *checks);
/* The absolute path itself, or else the nearest above it that is there. */
char *nearest_existing_path(const char *path);

/* system.c */
void probe_cgroup(const char *state_dir, struct checks *checks);
void probe_kernel_log(const char *state_dir, struct checks *checks);
void probe_shared_memory(const char *state_dir, struct checks *checks);
void probe_control(const char *state_dir, struct checks *checks);
void probe_linger(const char *state_dir, struct checks *checks);
