/* The command line of one attempt. Pure. */
#pragma once

#include <spotter/options.h>

/* `resume` is the words of --resume, and `checkpoint` is NULL for a start from scratch. */
void resume_command(const struct strings *command, const struct strings *resume, const char *checkpoint,
                    struct strings *ret);
