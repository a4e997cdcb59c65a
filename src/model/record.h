/* How a record's fields are described. */
#pragma once

#include <spotter/model.h>

enum field_type {
	FIELD_TEXT,    /* char * */
	FIELD_INTEGER, /* int64_t */
	FIELD_MAYBE,   /* struct maybe, as a number */
	FIELD_ADDRESS, /* struct maybe, as "0x1f" */
	FIELD_TIME,    /* usec_t, as a timestamp; 0 is null */
	FIELD_FLAG,    /* bool */
	FIELD_ENUM,    /* an enum, by its name */
	FIELD_STRINGS, /* struct strings */
	FIELD_PAIRS,   /* struct pairs */
	FIELD_RECORD,  /* a record in place */
	FIELD_POINTER, /* a record, or NULL */
	FIELD_VECTOR,  /* a vector of records */
};

struct field {
	const char *name;
	size_t offset;
	enum field_type type;
	bool sparse; /* left out of JSON when empty, since thousands of frames would repeat it */
	const struct record_type *record;
	const char *const *names;
};

struct record_type {
	size_t size;
	const struct field *fields;
	size_t count;
};

/* What every VECTOR() looks like. */
struct __attribute__((may_alias)) any_vector {
	char *items;
	size_t count;
};

#define FIELD(owner, member, ...)                                                              \
	{                                                                                      \
		.name = #member, .offset = offsetof(struct owner, member), .type = __VA_ARGS__ \
	}

#define RECORD_TYPE(owner, table)                                                      \
	{                                                                              \
		.size = sizeof(struct owner), .fields = (table), .count = COUNT(table) \
	}

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is a name being declared. */
#define FOREACH_FIELD(row, type) \
	for (const struct field *row = (type)->fields; (row) < (type)->fields + (type)->count; (row)++)
/* NOLINTEND(bugprone-macro-parentheses) */

void *any_vector_push(struct any_vector *vector, size_t item_size);
/* The records that a field holds: none, one or many. */
struct any_vector field_records(const struct field *field, void *slot);
bool field_is_empty(const struct field *field, const void *slot);
/* The text as valid UTF-8, or NULL where it is plain ASCII. */
char *text_repair(const char *text);

typedef int record_parser(const struct record_type *type, const char *bytes, size_t length, void *record);
int record_from_file(const struct record_type *type, int fd, record_parser *parse, void *record);
