/* The only code that writes near checkpoints. It never deletes or alters one of the user's. */
#pragma once

#include <spotter/model.h>

/* Renames a torn checkpoint's files out of the way. `ret_path` is its new name. */
int checkpoint_set_aside(const struct checkpoint *checkpoint, char **ret_path);

/*
 * The body of a worker: keeps the last `count` versions of each checkpoint in `places` that is overwritten.
 * `link` is a SOCK_SEQPACKET socket. Each problem is sent on it once, as a line, and a lone NUL once what was
 * there at the start is kept. Any message from the other end asks for a last look, after which this returns.
 * Shutting that end down also abandons a copy in progress.
 */
void keeper_run(const struct strings *places, size_t count, int link);
