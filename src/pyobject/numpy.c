/* NumPy's arrays and scalars. What is read here is part of its binary interface, in 1.x and in 2.x. */
#include <inttypes.h>
#include <math.h>

#include "internal.h"

/* After the object's header. */
struct array {
	uint64_t data;
	int32_t dimension_count;
	uint64_t sizes;
	uint64_t strides;
	uint64_t base;
	uint64_t dtype;
};

struct dtype {
	uint64_t scalar_type;
	char kind;
	char character;
	char byte_order;
	char old_flags;
	int32_t number;
	union {
		struct {
			int32_t item_size;
			int32_t alignment;
		} old;
		uint64_t flags;
	};
	uint64_t item_size;
};

void add_shape(struct buffer *out, const uint64_t *sizes, size_t count)
{
	buffer_add_text(out, "shape=(");
	for (size_t i = 0; i < count; i++)
		buffer_addf(out, "%s%" PRIu64, i ? ", " : "", sizes[i]);
	buffer_add_text(out, count == 1 ? ",)" : ")");
}

/* NumPy 1 has an alignment, which is never 0, where NumPy 2 has the unused half of its flags. */
static uint64_t item_size_of(const struct dtype *dtype)
{
	return dtype->old.alignment ? (uint32_t)dtype->old.item_size : dtype->item_size;
}

static bool add_dtype_name(struct pyobjects *objects, uint64_t object, struct buffer *out)
{
	struct dtype dtype;

	if (kind_of(objects, object) != KIND_DTYPE || !READ(objects, body_of(objects, object), &dtype))
		return false;

	const struct type *scalar = type_at(objects, dtype.scalar_type);
	uint64_t size = item_size_of(&dtype);
	if (!scalar || size > LENGTH_MAX)
		return false;

	const char *name = type_short_name(scalar);
	if (dtype.kind == 'U')
		buffer_addf(out, "%cU%" PRIu64, dtype.byte_order == '>' ? '>' : '<', size / sizeof(uint32_t));
	else if (dtype.kind == 'S')
		buffer_addf(out, "|S%" PRIu64, size);
	else if (dtype.byte_order == '>' && dtype.kind && strchr("iufc", dtype.kind))
		buffer_addf(out, ">%c%" PRIu64, dtype.kind, size);
	else
		buffer_add(out, name, strlen(name) - text_has_suffix(name, "_"));
	return true;
}

bool describe_dtype(struct pyobjects *objects, uint64_t object, struct buffer *out)
{
	buffer_add_text(out, "dtype('");
	if (!add_dtype_name(objects, object, out))
		return false;
	buffer_add_text(out, "')");
	return true;
}

bool describe_array(struct pyobjects *objects, uint64_t object, struct buffer *out)
{
	uint64_t sizes[DIMENSIONS_MAX];
	struct array array;

	if (!READ(objects, body_of(objects, object), &array) || array.dimension_count < 0 ||
	    array.dimension_count > DIMENSIONS_MAX)
		return false;

	/* The sizes and the strides share one allocation, which confirms their number. */
	size_t count = (size_t)array.dimension_count;
	if (count > 0 && array.strides != array.sizes + count * WORD)
		return false;
	for (size_t i = 0; i < count; i++)
		if (!read_length(objects, array.sizes + i * WORD, &sizes[i]))
			return false;

	buffer_addf(out, "%s(", type_short_name(type_of(objects, object)));
	add_shape(out, sizes, count);
	buffer_add_text(out, ", dtype=");
	if (!add_dtype_name(objects, array.dtype, out))
		return false;
	buffer_add_text(out, ")");
	return true;
}

enum scalar_form {
	SCALAR_BOOL,
	SCALAR_SIGNED,
	SCALAR_UNSIGNED,
	SCALAR_FLOAT,
};

static const struct scalar {
	const char *name;
	enum scalar_form form;
	size_t width;
} scalars[] = {
	{ "numpy.bool", SCALAR_BOOL, 1 },       { "numpy.bool_", SCALAR_BOOL, 1 },
	{ "numpy.int8", SCALAR_SIGNED, 1 },     { "numpy.uint8", SCALAR_UNSIGNED, 1 },
	{ "numpy.int16", SCALAR_SIGNED, 2 },    { "numpy.uint16", SCALAR_UNSIGNED, 2 },
	{ "numpy.int32", SCALAR_SIGNED, 4 },    { "numpy.uint32", SCALAR_UNSIGNED, 4 },
	{ "numpy.int64", SCALAR_SIGNED, 8 },    { "numpy.uint64", SCALAR_UNSIGNED, 8 },
	{ "numpy.longlong", SCALAR_SIGNED, 8 }, { "numpy.ulonglong", SCALAR_UNSIGNED, 8 },
	{ "numpy.float16", SCALAR_FLOAT, 2 },   { "numpy.float32", SCALAR_FLOAT, 4 },
	{ "numpy.float64", SCALAR_FLOAT, 8 },
};

/* IEEE 754 binary16: a sign, five bits of exponent and ten of fraction. */
static double half_value(uint64_t bits)
{
	unsigned exponent = bits >> 10 & 0x1f;
	unsigned fraction = bits & 0x3ff;
	double value = exponent ? (0x400 + fraction) * 0x1p-25 * (1U << exponent) : fraction * 0x1p-24;

	if (exponent == 0x1f)
		value = fraction ? NAN : INFINITY;
	return bits >> 15 ? -value : value;
}

static double float_value(uint64_t bits, size_t width)
{
	union {
		uint64_t bits;
		float narrow;
		double wide;
	} value = { .bits = bits };

	if (width == sizeof(double))
		return value.wide;
	return width == sizeof(float) ? value.narrow : half_value(bits);
}

static void add_scalar(struct buffer *out, const struct scalar *scalar, uint64_t bits)
{
	uint64_t sign = (uint64_t)1 << (scalar->width * 8 - 1);

	switch (scalar->form) {
	case SCALAR_BOOL:
		buffer_add_text(out, bits ? "True" : "False");
		break;
	case SCALAR_SIGNED:
		buffer_addf(out, "%" PRId64, (int64_t)((bits ^ sign) - sign));
		break;
	case SCALAR_UNSIGNED:
		buffer_addf(out, "%" PRIu64, bits);
		break;
	case SCALAR_FLOAT:
		add_float(out, float_value(bits, scalar->width), scalar->width);
		break;
	}
}

bool describe_array_scalar(struct pyobjects *objects, uint64_t object, struct buffer *out)
{
	const struct type *type = type_of(objects, object);
	uint64_t bits = 0;

	FOREACH_ARRAY(scalar, scalars) {
		if (!text_equal(scalar->name, type->name))
			continue;
		if (memory_read(objects->memory, body_of(objects, object), &bits, scalar->width) < 0)
			return false;
		buffer_addf(out, "%s(", scalar->form == SCALAR_BOOL ? "bool" : type_short_name(type));
		add_scalar(out, scalar, bits);
		buffer_add_text(out, ")");
		return true;
	}
	return false;
}
