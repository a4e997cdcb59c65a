/* The only code that writes near checkpoints. It never deletes or alters one of the user's. */
#pragma once

#include <spotter/model.h>

/* Renames a torn checkpoint's files out of the way. `ret_path` is its new name. */
int checkpoint_set_aside(const struct checkpoint *checkpoint, char **ret_path);
