/* What spotter runs under: a service manager, a batch scheduler, a launcher of ranks. */
#pragma once

#include <spotter/model.h>

/* Whether a service manager started this very process, and listens for its notices. */
bool service_is_managed(void);
/* Notices from the unit's main process. With no manager they do nothing. */
void service_notify_ready(void);
void service_notify_status(const char *text);
void service_notify_stopping(void);

/* `environment` holds NAME=VALUE strings. The innermost launcher's rank wins. */
struct maybe rank_from_environment(const struct strings *environment);

/* From spotter's own environment, or NULL. The caller owns the record. */
struct scheduler *scheduler_from_environment(void);

/*
 * For a command that only asks another program to run the job, that program: "docker run", "srun".
 * Otherwise NULL, as also when the command already starts a spotter on the far side.
 */
const char *remote_launcher_name(const struct strings *command);
