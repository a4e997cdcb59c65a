/* What the readers of CPython's objects share. Each describe_ function gives false if it cannot read all. */
#pragma once

#include <spotter/pyobject.h>

#include "layout.h"

#define WORD sizeof(uint64_t)
/* No real object has more items, and products with an item's size cannot overflow. */
#define LENGTH_MAX ((uint64_t)1 << 40)
#define PATH_LENGTH_MAX 1024
#define DIMENSIONS_MAX 16

enum kind {
	KIND_OTHER,
	KIND_NONE,
	KIND_ELLIPSIS,
	KIND_BOOL,
	KIND_SMALL_INT, /* Python 2's int */
	KIND_LONG,
	KIND_FLOAT,
	KIND_COMPLEX,
	KIND_UNICODE,
	KIND_BYTES,
	KIND_BYTEARRAY,
	KIND_TUPLE,
	KIND_LIST,
	KIND_SET,
	KIND_DICT,
	KIND_CELL,
	KIND_RANGE,
	KIND_XRANGE,
	KIND_SLICE,
	KIND_OLD_INSTANCE,
	KIND_PATH,
	KIND_RAW_FILE,
	KIND_BUFFERED_FILE,
	KIND_TEXT_FILE,
	KIND_STDIO_FILE, /* Python 2's file */
	KIND_ARRAY,
	KIND_ARRAY_SCALAR,
	KIND_DTYPE,
	KIND_TENSOR,
	KIND_COUNT,
};

struct type {
	uint64_t address;
	char *name;
	enum kind kind;
	uint64_t origin; /* itself, or the base that gives it its kind */
};

#define TYPE_BUCKET_COUNT 251

struct pyobjects {
	struct memory *memory;
	const struct object_layout *layout;
	VECTOR(struct type *) types[TYPE_BUCKET_COUNT];
};

static inline bool read_word(struct pyobjects *objects, uint64_t address, uint64_t *ret)
{
	return memory_read_word(objects->memory, address, ret) == 0;
}

static inline bool read_length(struct pyobjects *objects, uint64_t address, uint64_t *ret)
{
	return read_word(objects, address, ret) && *ret <= LENGTH_MAX;
}

#define READ(objects, address, ret) (memory_read((objects)->memory, address, ret, sizeof(*(ret))) == 0)

/* The first field after the header, where most simple objects keep their value. */
static inline uint64_t body_of(const struct pyobjects *objects, uint64_t object)
{
	return object + objects->layout->header_size;
}

static inline bool is_python2(const struct pyobjects *objects)
{
	return objects->layout->version.major == 2;
}

/* types.c */

const struct type *type_at(struct pyobjects *objects, uint64_t address);
const struct type *type_of(struct pyobjects *objects, uint64_t object);
enum kind kind_of(struct pyobjects *objects, uint64_t object);
const char *type_short_name(const struct type *type);
/* A slot that the type of origin declares, by its name. False if it has none, or it is unset. */
bool read_member(struct pyobjects *objects, uint64_t object, const char *name, uint64_t *ret);

/* text.c */

/* The start of a string or of bytes. */
struct characters {
	uint32_t *items;
	size_t count;
	size_t total;
	enum kind kind;
};

bool read_characters(struct pyobjects *objects, uint64_t object, size_t limit, struct characters *ret);
void characters_clear(struct characters *characters);
void add_quoted(struct buffer *out, const struct characters *characters, bool ascii_only);
bool describe_text(struct pyobjects *objects, uint64_t object, bool nested, struct buffer *out);

/* numbers.c */

bool describe_small_int(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_long(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_bool(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_float(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_complex(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_xrange(struct pyobjects *objects, uint64_t object, struct buffer *out);
/* With the fewest digits that tell it from the other floats of `width` bytes. */
void add_float(struct buffer *out, double value, size_t width);

/* containers.c */

struct item {
	uint64_t key; /* of a dict only */
	uint64_t value;
};

/* The first items of a tuple, list, set or dict. */
struct items {
	struct item *items;
	size_t count;
	size_t total;
};

bool read_items(struct pyobjects *objects, uint64_t object, size_t limit, struct items *ret);
void items_clear(struct items *items);
bool dict_find(struct pyobjects *objects, uint64_t dict, const char *key, uint64_t *ret);

/* files.c, numpy.c and torch.c */

bool describe_path(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_file_object(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_array(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_array_scalar(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_dtype(struct pyobjects *objects, uint64_t object, struct buffer *out);
bool describe_tensor(struct pyobjects *objects, uint64_t object, struct buffer *out);
void add_shape(struct buffer *out, const uint64_t *sizes, size_t count);
