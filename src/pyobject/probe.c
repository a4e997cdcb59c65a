/* Compiled against one CPython's headers, this prints its row of struct object_layout. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <stddef.h>

#if PY_VERSION_HEX >= 0x030b0000
#include <internal/pycore_dict.h>
#else
#include <longintrepr.h>
#endif

#if PY_MAJOR_VERSION == 3 && PY_MINOR_VERSION < 11
/* These versions install no header for it, and no longer change. */
struct _dictkeysobject {
	Py_ssize_t dk_refcnt;
	Py_ssize_t dk_size;
	void *dk_lookup;
	Py_ssize_t dk_usable;
	Py_ssize_t dk_nentries;
	char dk_indices[];
};
#endif

#define VALUE(name, value) printf(" .%s = %zu,", #name, (size_t)(value))
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))

/* Only a compiler knows where a bit field is. */
#define STATE_MASK(name, member, ones)                      \
	do {                                                \
		PyASCIIObject string;                       \
		uint32_t mask;                              \
		memset(&string, 0, sizeof(string));         \
		string.state.member = (ones);               \
		memcpy(&mask, &string.state, sizeof(mask)); \
		VALUE(name, mask);                          \
	} while (0)

static void print_types(void)
{
	VALUE(header_size, sizeof(PyObject));
	FIELD(object_type, PyObject, ob_type);
	FIELD(object_length, PyVarObject, ob_size);
	FIELD(type_name, PyTypeObject, tp_name);
	FIELD(type_basic_size, PyTypeObject, tp_basicsize);
	FIELD(type_flags, PyTypeObject, tp_flags);
	FIELD(type_base, PyTypeObject, tp_base);
	FIELD(type_order, PyTypeObject, tp_mro);
	FIELD(type_dict, PyTypeObject, tp_dict);
	FIELD(type_members, PyTypeObject, tp_members);
	FIELD(type_dict_offset, PyTypeObject, tp_dictoffset);
#if PY_MAJOR_VERSION == 2
	FIELD(class_name, PyClassObject, cl_name);
#endif
}

static void print_scalars(void)
{
#if PY_VERSION_HEX >= 0x030c0000
	FIELD(long_tag, PyLongObject, long_value.lv_tag);
	FIELD(long_digits, PyLongObject, long_value.ob_digit);
#else
	FIELD(long_digits, PyLongObject, ob_digit);
#endif
	FIELD(bytes_data, PyBytesObject, ob_sval);
#if PY_MAJOR_VERSION == 2
	FIELD(bytearray_start, PyByteArrayObject, ob_bytes);
	FIELD(unicode_length, PyUnicodeObject, length);
	FIELD(unicode_data, PyUnicodeObject, str);
#else
	FIELD(bytearray_start, PyByteArrayObject, ob_start);
	FIELD(unicode_length, PyASCIIObject, length);
	FIELD(unicode_data, PyUnicodeObject, data);
	FIELD(unicode_state, PyASCIIObject, state);
	STATE_MASK(unicode_kind_mask, kind, 7);
	STATE_MASK(unicode_compact_mask, compact, 1);
	STATE_MASK(unicode_ascii_mask, ascii, 1);
	VALUE(unicode_ascii_size, sizeof(PyASCIIObject));
	VALUE(unicode_compact_size, sizeof(PyCompactUnicodeObject));
#endif
}

static void print_containers(void)
{
	FIELD(tuple_items, PyTupleObject, ob_item);
	FIELD(list_items, PyListObject, ob_item);
	FIELD(set_used, PySetObject, used);
	FIELD(set_mask, PySetObject, mask);
	FIELD(set_table, PySetObject, table);
	FIELD(set_entry_key, setentry, key);
	FIELD(set_entry_hash, setentry, hash);
	FIELD(dict_used, PyDictObject, ma_used);
#if PY_MAJOR_VERSION == 2
	FIELD(dict_mask, PyDictObject, ma_mask);
	FIELD(dict_keys, PyDictObject, ma_table);
#else
	FIELD(dict_keys, PyDictObject, ma_keys);
	FIELD(dict_values, PyDictObject, ma_values);
	FIELD(keys_entry_count, PyDictKeysObject, dk_nentries);
	FIELD(keys_indices, PyDictKeysObject, dk_indices);
#if PY_MINOR_VERSION < 11
	FIELD(keys_size, PyDictKeysObject, dk_size);
#else
	FIELD(keys_index_bytes_log2, PyDictKeysObject, dk_log2_index_bytes);
	FIELD(keys_kind, PyDictKeysObject, dk_kind);
	FIELD(values_items, PyDictValues, values);
#endif
#endif
}

int main(void)
{
	printf("{");
	VALUE(major, PY_MAJOR_VERSION);
	VALUE(minor, PY_MINOR_VERSION);
#ifdef Py_GIL_DISABLED
	VALUE(free_threaded, 1);
#endif
	print_types();
	print_scalars();
	print_containers();
	printf(" },\n");
	return 0;
}
