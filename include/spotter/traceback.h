/* Finds the exception that ended a Python process, in the output of its job. Pure, and bounded. */
#pragma once

#include <spotter/model.h>

/* What is known of the process. Others write to the same output, so this tells its traceback from theirs. */
struct traceback_query {
	int64_t pid;
	struct maybe rank;
	struct maybe local_rank;
	const char *script; /* the base name of its main file, or <string>; NULL if unknown */
	bool uncaught;      /* the interpreter is known to have ended on an exception */
	bool chose_to_exit; /* it is known to have called sys.exit() or the like */
	bool worker;        /* started by a Python parent, which may report the exception for it */
	bool only_headed;   /* only a traceback under "Process NAME:" can be told from its parent's */
	bool has_peers;     /* other ranks failed too */
};

/*
 * `lines` are clean, oldest first. Returns whether it filled `ret`, which must be empty. Either way,
 * `gaps` gets what could not be told.
 */
bool traceback_find(const struct strings *lines, const struct traceback_query *query, struct exception *ret,
                    struct strings *gaps);

/* Appends the frames that led to an exception: a worker's first, then those that raised it again. */
void exception_stack(const struct exception *exception, struct frames *ret);
