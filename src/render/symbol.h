/* Demangled names, cut down to what a reader needs. */
#pragma once

#include <spotter/base.h>

/* Without return type, template arguments and parameters. A wrapper gives way to what it wraps. */
char *symbol_shorten(const char *name);

/* Fits a shortened name in `width` columns: namespaces go first, then the scopes in the middle. */
char *symbol_fit(const char *name, size_t width);
