/*
 * CPython's objects, read from a stopped process whose heap may be corrupt. A wild pointer, a cycle or a
 * huge length costs that value only. No code runs in the job.
 */
#pragma once

#include <spotter/model.h>
#include <spotter/proc.h>

struct python_version {
	int major;
	int minor;
	bool free_threaded;
};

struct pyobjects;

/* Borrows `memory`. NULL for a version whose objects are not known. */
struct pyobjects *pyobjects_new(struct memory *memory, struct python_version version);
void pyobjects_free(struct pyobjects **objects);

/* The name of its type, as tp_name has it, or NULL if it is not an object. Valid while `objects` is. */
const char *pyobject_type_name(struct pyobjects *objects, uint64_t object);
/* A str as UTF-8 (in Python 2, as it is). NULL if it is none, or is longer than `limit` characters. */
char *pyobject_text(struct pyobjects *objects, uint64_t object, size_t limit);
/* A bytes object, or Python 2's str. Longer than `limit` is -EFBIG. */
int pyobject_bytes(struct pyobjects *objects, uint64_t object, size_t limit, uint8_t **ret,
                   size_t *ret_length);
int pyobject_tuple_length(struct pyobjects *objects, uint64_t tuple, size_t *ret);
int pyobject_tuple_item(struct pyobjects *objects, uint64_t tuple, size_t index, uint64_t *ret);
/* What a closure's cell holds: 0 if it is empty. */
int pyobject_cell_content(struct pyobjects *objects, uint64_t cell, uint64_t *ret);

/* A short text, as Python would spell the value where it can be read, and else its type. Never NULL. */
char *pyobject_describe(struct pyobjects *objects, uint64_t object);
/*
 * Adds the data of a module's dict, described: not __special__ names, nor what would show only its type. Of
 * more than `limit`, those defined last are kept, since a script's loop comes after its constants.
 */
void pyobject_globals(struct pyobjects *objects, uint64_t dict, size_t limit, struct pairs *ret);
