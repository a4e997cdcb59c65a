#pragma once

#include "layout.h"

#define NAME_CHARACTERS_MAX 1024

/* A code object. Many frames share one. */
struct code {
	uint64_t address;
	char *name;
	char *qualified_name;
	char *file;
	int32_t first_line;
	int32_t first_traceable; /* in code units */
	uint8_t *lines;
	size_t lines_size;
};

struct python_reader {
	struct memory *memory;
	struct python_location location;
	struct layout layout;
	struct pyobjects *objects;
	void *codes; /* a tsearch() tree */

	/* Work done so far, in all threads */
	size_t steps;
	size_t frames_kept;
	size_t line_bytes_loaded;
	size_t line_bytes_decoded;
};

/* These give 0 for what cannot be read, which the next step finds as it would any wild pointer. */

static inline uint64_t word_at(struct python_reader *reader, uint64_t address)
{
	uint64_t value = 0;
	return memory_read_word(reader->memory, address, &value) < 0 ? 0 : value;
}

static inline int32_t int_at(struct python_reader *reader, uint64_t address)
{
	int32_t value = 0;
	return memory_read(reader->memory, address, &value, sizeof(value)) < 0 ? 0 : value;
}

static inline uint8_t byte_at(struct python_reader *reader, uint64_t address)
{
	uint8_t value = 0;
	return memory_read(reader->memory, address, &value, sizeof(value)) < 0 ? 0 : value;
}

/* The object that a slot of a frame refers to. */
static inline uint64_t reference_at(struct python_reader *reader, uint64_t address)
{
	uint64_t bits = word_at(reader, address), tags = reader->layout.reference_tags;
	return tags != 0 && (bits & tags) == tags ? 0 : bits & ~tags;
}

static inline bool has_type(struct python_reader *reader, uint64_t object, const char *name)
{
	return text_equal(pyobject_type_name(reader->objects, object), name);
}

/* Before 3.11 a frame is an object, and each has a native frame of the evaluator to itself. */
static inline bool frames_are_objects(const struct python_reader *reader)
{
	return reader->layout.at.frame_owner == 0;
}

/* code.c. NULL if there is no code object at `address`. */
const struct code *code_at(struct python_reader *reader, uint64_t address);
struct maybe code_line(struct python_reader *reader, const struct code *code, int64_t offset);
void codes_free(struct python_reader *reader);

/* lines.c. The line of the instruction `offset` bytes into the code, less the code's first line. */
struct maybe instruction_line(enum line_format format, const uint8_t *table, size_t size, int64_t offset);

/* frames.c */
void thread_read_frames(struct python_reader *reader, struct python_thread *thread);

/* runtime.c. The first of the list of interpreters, or 0. */
uint64_t runtime_first_interpreter(struct memory *memory, const struct python_location *location,
                                   const struct layout *layout);
