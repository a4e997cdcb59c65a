/* What the rest of the supervisor asks of unit.c. */
#pragma once

#include "job.h"

/* These answer NULL or false where no service manager listens. */
const struct checkpoint *unit_last_checkpoint(const struct job *job);
/* Whether the unit is being stopped, and a checkpoint is being saved or may be. */
bool unit_awaits_save(const struct job *job);
/* The same, once a look has shown the save. */
bool unit_sees_save(const struct job *job);
/* To the journal. */
bool unit_is_writing(const struct job *job);

/* Sends the line, if it is news. */
void unit_set_status(struct job *job, const char *line);
