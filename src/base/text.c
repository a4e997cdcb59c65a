#include <ctype.h>

#include <spotter/base.h>

char *text_copy(const char *text)
{
	return text ? text_copy_n(text, strlen(text)) : NULL;
}

char *text_copy_n(const char *text, size_t length)
{
	char *copy = reallocate(NULL, length + 1, 1);
	if (length > 0)
		memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}

char *text_vformat(const char *format, va_list arguments)
{
	char *text = NULL;
	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	return text;
}

char *text_format(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	return text;
}

void text_replace(char **slot, char *owned)
{
	free(*slot);
	*slot = owned;
}

const char *text_after_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);
	return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *text_after(const char *text, const char *marker)
{
	const char *found = strstr(text, marker);
	return found ? found + strlen(marker) : NULL;
}

bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

bool text_has_suffix(const char *text, const char *suffix)
{
	if (!text)
		return false;
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_one_of(const char *text, const char *const *choices, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text_equal(text, choices[i]))
			return true;
	return false;
}

const char *path_base_name(const char *path)
{
	const char *slash = path ? strrchr(path, '/') : NULL;
	return slash ? slash + 1 : path;
}

int parse_integer(const char *text, int64_t *ret)
{
	if (!text || !isdigit((unsigned char)text[text[0] == '-']))
		return -EINVAL;

	char *end = NULL;
	errno = 0;
	long long value = strtoll(text, &end, 10);
	if (errno != 0)
		return -ERANGE;
	if (*end != '\0')
		return -EINVAL;
	*ret = value;
	return 0;
}

void strings_take(struct strings *list, char *owned)
{
	*PUSH(list) = owned;
}

void strings_add(struct strings *list, const char *text)
{
	strings_take(list, text_copy(text));
}

void strings_addf(struct strings *list, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	strings_take(list, text_vformat(format, arguments));
	va_end(arguments);
}

void strings_add_all(struct strings *list, const struct strings *more)
{
	FOREACH(text, more)
		strings_add(list, *text);
}

bool strings_contain(const struct strings *list, const char *text)
{
	return text_is_one_of(text, (const char *const *)list->items, list->count);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
	SORT(list, compare_texts);
}

bool sorted_strings_contain(const struct strings *list, const char *text)
{
	return text && list->count > 0 &&
	       bsearch((const void *)&text, (const void *)list->items, list->count, sizeof(text),
	               compare_texts);
}

char *strings_join(const struct strings *list, const char *separator)
{
	struct buffer joined = { 0 };
	FOREACH(text, list) {
		if (text != list->items)
			buffer_add_text(&joined, separator);
		buffer_add_text(&joined, *text);
	}
	return buffer_take(&joined);
}

void strings_clear(struct strings *list)
{
	FOREACH(text, list)
		free(*text);
	free(list->items);
	*list = (struct strings){ 0 };
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	if (!buffer->data || buffer->length + length >= buffer->capacity) {
		buffer->capacity = MAX(buffer->capacity * 2, buffer->length + length + 32);
		buffer->data = reallocate(buffer->data, buffer->capacity, 1);
	}
	if (length > 0)
		memcpy(buffer->data + buffer->length, bytes, length);
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_addf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	buffer_add_text(buffer, text);
	free(text);
}

char *buffer_take(struct buffer *buffer)
{
	char *text = buffer->data ? buffer->data : allocate(1);
	*buffer = (struct buffer){ 0 };
	return text;
}

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
