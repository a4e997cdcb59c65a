/* The command line of one attempt. Pure. */
#pragma once

#include <spotter/base.h>

#define CHECKPOINT_PLACEHOLDER "{checkpoint}"

/* `resume` is the words of --resume, and `checkpoint` is NULL for a start from scratch. */
void resume_command(const struct strings *command, const struct strings *resume, const char *checkpoint,
                    struct strings *ret);

/* Whether the command or the words of --resume hold the placeholder. */
bool resume_has_placeholder(const struct strings *command, const struct strings *resume);
