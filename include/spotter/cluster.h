/* Batch schedulers and launchers of ranks. */
#pragma once

#include <spotter/model.h>

/* `environment` holds NAME=VALUE strings. The innermost launcher's rank wins. */
struct maybe rank_from_environment(const struct strings *environment);

/* From spotter's own environment, or NULL. The caller owns the record. */
struct scheduler *scheduler_from_environment(void);

/*
 * For a command that only asks another program to run the job, that program: "docker run", "srun".
 * Otherwise NULL, as also when the command already starts a spotter on the far side.
 */
const char *remote_launcher_name(const struct strings *command);
