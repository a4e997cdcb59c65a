#include <inttypes.h>

#include "record.h"

static json_t *allocated(json_t *json)
{
	if (!json)
		out_of_memory();
	return json;
}

static void append(json_t *array, json_t *value)
{
	if (json_array_append_new(array, value) < 0)
		out_of_memory();
}

static void set(json_t *object, const char *name, json_t *value)
{
	if (json_object_set_new_nocheck(object, name, value) < 0)
		out_of_memory();
}

static json_t *text_to_json(const char *text)
{
	if (!text)
		return json_null();
	json_t *as_it_is = json_string(text);
	if (as_it_is)
		return as_it_is;

	AUTO(free_string) char *valid = text_valid_utf8(text, strlen(text));
	return allocated(json_string(valid));
}

static json_t *owned_text_to_json(char *text)
{
	json_t *json = text_to_json(text);
	free(text);
	return json;
}

static json_t *strings_to_json(const struct strings *strings)
{
	json_t *array = allocated(json_array());
	FOREACH(text, strings)
		append(array, text_to_json(*text));
	return array;
}

static json_t *pairs_to_json(const struct pairs *pairs)
{
	json_t *object = allocated(json_object());
	FOREACH(pair, pairs) {
		AUTO(free_string) char *name = text_valid_utf8(pair->name, strlen(pair->name));
		set(object, name, text_to_json(pair->value));
	}
	return object;
}

static json_t *vector_to_json(const struct record_type *type, const struct any_vector *vector)
{
	json_t *array = allocated(json_array());
	for (size_t i = 0; i < vector->count; i++)
		append(array, record_to_json(type, vector->items + i * type->size));
	return array;
}

static json_t *field_to_json(const struct field *field, const void *slot)
{
	const struct maybe *maybe = slot;

	switch (field->type) {
	case FIELD_TEXT:
		return text_to_json(*(char *const *)slot);
	case FIELD_INTEGER:
		return json_integer(*(const int64_t *)slot);
	case FIELD_MAYBE:
		return maybe->known ? json_integer(maybe->value) : json_null();
	case FIELD_ADDRESS:
		return owned_text_to_json(maybe->known ? text_format("0x%" PRIx64, maybe->value) : NULL);
	case FIELD_TIME:
		return owned_text_to_json(*(const usec_t *)slot ? timestamp_format(*(const usec_t *)slot)
		                                                : NULL);
	case FIELD_FLAG:
		return json_boolean(*(const bool *)slot);
	case FIELD_ENUM:
		return text_to_json(field->names[*(const int *)slot]);
	case FIELD_STRINGS:
		return strings_to_json(slot);
	case FIELD_PAIRS:
		return pairs_to_json(slot);
	case FIELD_RECORD:
		return record_to_json(field->record, slot);
	case FIELD_POINTER:
		return *(void *const *)slot ? record_to_json(field->record, *(void *const *)slot)
		                            : json_null();
	case FIELD_VECTOR:
		return vector_to_json(field->record, slot);
	}
	return json_null();
}

static bool is_empty(const json_t *json)
{
	return json_is_null(json) || json_is_false(json) ||
	       (json_is_array(json) && json_array_size(json) == 0) ||
	       (json_is_object(json) && json_object_size(json) == 0);
}

json_t *record_to_json(const struct record_type *type, const void *record)
{
	json_t *object = allocated(json_object());
	FOREACH_FIELD(field, type) {
		json_t *value = allocated(field_to_json(field, (const char *)record + field->offset));
		if (field->sparse && is_empty(value))
			json_decref(value);
		else
			set(object, field->name, value);
	}
	return object;
}

char *record_to_text(const struct record_type *type, const void *record)
{
	AUTO(json_release) json_t *json = record_to_json(type, record);
	char *text = json_dumps(json, JSON_COMPACT);
	if (!text)
		out_of_memory();
	return text;
}

void json_release(json_t **json)
{
	json_decref(TAKE(*json));
}

int record_to_fd(const struct record_type *type, const void *record, int fd)
{
	AUTO(free_string) char *text = record_to_text(type, record);

	if (ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return -errno;
	return write_all(fd, text, strlen(text));
}
