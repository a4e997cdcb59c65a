/*
 * Takes tokens, keys and passwords out of a record before it is stored or printed. Secrets are learnt
 * from the record's commands, environment, output and Python values, and from spotter's own environment, so
 * call it in a worker.
 */
#pragma once

#include <spotter/model.h>

#define REDACTED "[redacted]"

/*
 * `incident->environment` is the process's whole, raw environment. Values stay only for the variables
 * that bear on a failure; the rest become names with NULL.
 */
void incident_redact(struct incident *incident);
void run_redact(struct run *run);
/* Given a process's raw variables and its command, keeps only the variables that bear on a failure. */
void software_redact(struct software *software, const struct strings *command);

/*
 * For records that are to be published: the job's home folder becomes ~, and user names, host names and
 * network addresses become [user], [host], [host2] and so on. `run` is the incident's, and may be empty.
 */
void incident_anonymise(struct incident *incident, struct run *run);

/* Whether a variable, flag or key of this name holds a secret: HF_TOKEN and apiKey, but not max_tokens. */
bool redact_is_secret_name(const char *name);
