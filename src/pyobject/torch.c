/*
 * PyTorch's tensors. c10::TensorImpl is private and has moved between releases, so nothing is taken from a
 * fixed place: its C++ type, its pointer back to the Python object and its count of elements must all agree.
 */
#include "internal.h"

/* The Python object holds the pointer first, or after a flag that says whether it is borrowed. */
#define POINTER_PLACES 2
#define BACK_POINTER_PLACES 16
#define POINTER_TAG_MASK ((uint64_t)1)
#define INLINE_DIMENSIONS_MAX 5
#define CLASS_NAME_LENGTH_MAX 64
#define ANCESTORS_MAX 16
#define UNAMBIGUOUS_INDEX_MAX 8

/* What follows the pointer back, from PyTorch 1.8 on. */
struct geometry {
	uint64_t dimension_count;
	uint64_t sizes_and_strides[2 * INLINE_DIMENSIONS_MAX]; /* or the address of more */
	uint64_t storage_offset;
	uint64_t element_count;
	uint16_t dtype;
	uint8_t device[3];
};

/* c10::ScalarType and c10::DeviceType, whose numbers are stored in saved models and so never change. */
static const char *const dtypes[] = {
	"uint8",           "int8",
	"int16",           "int32",
	"int64",           "float16",
	"float32",         "float64",
	"complex32",       "complex64",
	"complex128",      "bool",
	"qint8",           "quint8",
	"qint32",          "bfloat16",
	"quint4x2",        "quint2x4",
	"bits1x8",         "bits2x4",
	"bits4x2",         "bits8",
	"bits16",          "float8_e5m2",
	"float8_e4m3fn",   "float8_e5m2fnuz",
	"float8_e4m3fnuz", "uint16",
	"uint32",          "uint64",
};
static const char *const devices[] = { [0] = "cpu",  [1] = "cuda", [6] = "hip",   [9] = "xla",
	                               [12] = "xpu", [13] = "mps", [14] = "meta", [15] = "hpu" };

/* Other implementations, such as that of nested tensors, work out their sizes in code. */
static bool has_stored_sizes(struct pyobjects *objects, uint64_t implementation)
{
	static const char *const classes[] = { "N3c1010TensorImplE", "N2at16SparseTensorImplE",
		                               "N2at11QTensorImplE" };
	uint64_t table = 0;
	uint64_t type_info = 0;
	uint64_t address = 0;

	if (!read_word(objects, implementation, &table) || !read_word(objects, table - WORD, &type_info) ||
	    !read_word(objects, type_info + WORD, &address))
		return false;

	AUTO(free_string) char *name = memory_read_string(objects->memory, address, CLASS_NAME_LENGTH_MAX);
	return name && text_is_one_of(name, classes, COUNT(classes));
}

/* A subclass that takes over dispatch, such as a fake or a jagged tensor, may have another shape and device.
 */
static bool may_override_geometry(struct pyobjects *objects, const struct type *type)
{
	const struct object_layout *layout = objects->layout;
	AUTO(items_clear) struct items ancestors = { 0 };
	uint64_t order = 0;

	if (!read_word(objects, type->address + layout->type_order, &order) ||
	    !read_items(objects, order, ANCESTORS_MAX, &ancestors))
		return true;
	FOREACH(ancestor, &ancestors) {
		uint64_t base = 0;
		uint64_t attributes = 0;
		uint64_t method = 0;

		if (!read_word(objects, ancestor->value + layout->type_base, &base) ||
		    !read_word(objects, ancestor->value + layout->type_dict, &attributes))
			return true;
		if (base == type->origin)
			return false;
		if (dict_find(objects, attributes, "__torch_dispatch__", &method))
			return true;
	}
	return true;
}

static bool find_geometry(struct pyobjects *objects, uint64_t object, struct geometry *ret)
{
	for (size_t place = 0; place < POINTER_PLACES; place++) {
		uint64_t implementation = 0;
		uint64_t words[BACK_POINTER_PLACES];

		if (!read_word(objects, body_of(objects, object) + place * WORD, &implementation) ||
		    !has_stored_sizes(objects, implementation) || !READ(objects, implementation, &words))
			continue;
		for (size_t i = 0; i < COUNT(words); i++)
			if ((words[i] & ~POINTER_TAG_MASK) == object)
				return READ(objects, implementation + (i + 1) * WORD, ret);
	}
	return false;
}

static bool read_sizes(struct pyobjects *objects, const struct geometry *geometry,
                       uint64_t ret[DIMENSIONS_MAX])
{
	uint64_t count = geometry->dimension_count;
	uint64_t product = 1;

	if (count <= INLINE_DIMENSIONS_MAX)
		memcpy(ret, geometry->sizes_and_strides, count * WORD);
	else if (count > DIMENSIONS_MAX ||
	         memory_read(objects->memory, geometry->sizes_and_strides[0], ret, count * WORD) < 0)
		return false;
	for (size_t i = 0; i < count; i++)
		if (ret[i] > LENGTH_MAX || __builtin_mul_overflow(product, ret[i], &product))
			return false;
	return product == geometry->element_count;
}

/*
 * The device is an optional pair of a type and an index. Its flag comes last in std::optional, and came first
 * in the c10::optional of older releases. The two agree on "cuda:1". The newer "cuda:12" is the older
 * "xpu:1", so such a device is left out.
 */
static void add_device(struct buffer *out, const uint8_t optional[3])
{
	bool flag_last = optional[2] == 1;
	const uint8_t *device = flag_last ? optional : optional + 1;

	if (flag_last && optional[0] == 1 && optional[1] > UNAMBIGUOUS_INDEX_MAX)
		return;
	if ((!flag_last && optional[0] != 1) || device[0] >= COUNT(devices) || !devices[device[0]])
		return;
	buffer_addf(out, ", device=%s", devices[device[0]]);
	if (device[1] <= INT8_MAX)
		buffer_addf(out, ":%u", device[1]);
}

bool describe_tensor(struct pyobjects *objects, uint64_t object, struct buffer *out)
{
	const struct type *type = type_of(objects, object);
	uint64_t sizes[DIMENSIONS_MAX];
	struct geometry geometry;

	if (may_override_geometry(objects, type) || !find_geometry(objects, object, &geometry) ||
	    !read_sizes(objects, &geometry, sizes))
		return false;
	buffer_addf(out, "%s(", type_short_name(type));
	add_shape(out, sizes, geometry.dimension_count);
	if (geometry.dtype < COUNT(dtypes))
		buffer_addf(out, ", dtype=%s", dtypes[geometry.dtype]);
	add_device(out, geometry.device);
	buffer_add_text(out, ")");
	return true;
}
