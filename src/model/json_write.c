/* Writes the text directly: Jansson's tree for a few thousand frames costs ten times the time and memory. */
#include <inttypes.h>

#include "record.h"

#define NUMBER_BYTES_MAX sizeof("-9223372036854775808")

static void write_record(struct buffer *out, const struct record_type *type, const void *record);

static void write_escape(struct buffer *out, char character)
{
	static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	const char *known_one = strchr(meanings, character);

	if (known_one)
		buffer_add(out, (char[]){ '\\', letters[known_one - meanings] }, 2);
	else
		buffer_addf(out, "\\u%04X", character);
}

static void write_text(struct buffer *out, const char *text)
{
	static const char escaped[] = "\"\\\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17"
				      "\20\21\22\23\24\25\26\27\30\31\32\33\34\35\36\37";

	if (!text) {
		buffer_add_text(out, "null");
		return;
	}
	AUTO(free_string) char *repaired = text_repair(text);
	buffer_add(out, "\"", 1);
	for (const char *rest = repaired ? repaired : text; *rest;) {
		size_t length = strcspn(rest, escaped);
		buffer_add(out, rest, length);
		rest += length;
		if (*rest)
			write_escape(out, *rest++);
	}
	buffer_add(out, "\"", 1);
}

static void write_number(struct buffer *out, struct maybe number, bool as_address)
{
	char digits[NUMBER_BYTES_MAX];

	snprintf(digits, sizeof(digits), as_address ? "\"0x%" PRIx64 "\"" : "%" PRId64, number.value);
	buffer_add_text(out, number.known ? digits : "null");
}

static void write_time(struct buffer *out, usec_t time)
{
	AUTO(free_string) char *stamp = time ? timestamp_format(time) : NULL;
	write_text(out, stamp);
}

static void separate(struct buffer *out)
{
	char last = out->data[out->length - 1];

	if (last != '[' && last != '{')
		buffer_add(out, ",", 1);
}

static void write_strings(struct buffer *out, const struct strings *strings)
{
	buffer_add(out, "[", 1);
	FOREACH(text, strings) {
		separate(out);
		write_text(out, *text);
	}
	buffer_add(out, "]", 1);
}

/* An environment may repeat a name, and getenv() finds the first. */
static void write_pairs(struct buffer *out, const struct pairs *pairs)
{
	AUTO(text_set_clear) struct text_set written = { 0 };

	buffer_add(out, "{", 1);
	FOREACH(pair, pairs) {
		if (text_set_has(&written, pair->name))
			continue;
		text_set_add(&written, pair->name);
		separate(out);
		write_text(out, pair->name);
		buffer_add(out, ":", 1);
		write_text(out, pair->value);
	}
	buffer_add(out, "}", 1);
}

static void write_vector(struct buffer *out, const struct record_type *type, const struct any_vector *vector)
{
	buffer_add(out, "[", 1);
	for (size_t i = 0; i < vector->count; i++) {
		separate(out);
		write_record(out, type, vector->items + i * type->size);
	}
	buffer_add(out, "]", 1);
}

static void write_field(struct buffer *out, const struct field *field, const void *slot)
{
	switch (field->type) {
	case FIELD_TEXT:
		write_text(out, *(char *const *)slot);
		break;
	case FIELD_INTEGER:
		write_number(out, known(*(const int64_t *)slot), false);
		break;
	case FIELD_MAYBE:
	case FIELD_ADDRESS:
		write_number(out, *(const struct maybe *)slot, field->type == FIELD_ADDRESS);
		break;
	case FIELD_TIME:
		write_time(out, *(const usec_t *)slot);
		break;
	case FIELD_FLAG:
		buffer_add_text(out, *(const bool *)slot ? "true" : "false");
		break;
	case FIELD_ENUM:
		write_text(out, field->names[*(const int *)slot]);
		break;
	case FIELD_STRINGS:
		write_strings(out, slot);
		break;
	case FIELD_PAIRS:
		write_pairs(out, slot);
		break;
	case FIELD_RECORD:
		write_record(out, field->record, slot);
		break;
	case FIELD_POINTER:
		write_record(out, field->record, *(void *const *)slot);
		break;
	case FIELD_VECTOR:
		write_vector(out, field->record, slot);
		break;
	}
}

static void write_record(struct buffer *out, const struct record_type *type, const void *record)
{
	if (!record) {
		buffer_add_text(out, "null");
		return;
	}
	buffer_add(out, "{", 1);
	FOREACH_FIELD(field, type) {
		const void *slot = (const char *)record + field->offset;
		if (field->sparse && field_is_empty(field, slot))
			continue;
		separate(out);
		buffer_add(out, "\"", 1);
		buffer_add_text(out, field->name);
		buffer_add(out, "\":", 2);
		write_field(out, field, slot);
	}
	buffer_add(out, "}", 1);
}

char *record_to_text(const struct record_type *type, const void *record)
{
	struct buffer out = { 0 };

	write_record(&out, type, record);
	return buffer_take(&out);
}

json_t *record_to_json(const struct record_type *type, const void *record)
{
	AUTO(free_string) char *text = record_to_text(type, record);
	json_t *json = json_loads(text, 0, NULL);

	if (!json)
		out_of_memory();
	return json;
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
