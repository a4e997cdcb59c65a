/* What the files of this folder share. */
#pragma once

#include <spotter/cluster.h>

/* NULL for one that is unset or empty. */
const char *own_variable(const char *name);
/* Unknown for NULL, and for anything but a whole number from 0 up. */
struct maybe count_from_text(const char *text);
/* Sixteen hexadecimal digits that stand for the words. */
char *digest_of_words(const struct strings *words);
