#include <ctype.h>

#include "options.h"

#define SEPARATORS " \t\n"

/* Each returns what follows, or NULL if the text ends too soon. */

static const char *take_single_quoted(const char *text, struct buffer *word)
{
	const char *end = strchr(text, '\'');

	if (!end)
		return NULL;
	buffer_add(word, text, (size_t)(end - text));
	return end + 1;
}

static const char *take_escaped(const char *text, struct buffer *word)
{
	if (*text == '\0')
		return NULL;
	if (*text != '\n')
		buffer_add(word, text, 1);
	return text + 1;
}

static const char *take_double_quoted(const char *text, struct buffer *word)
{
	while (text && *text != '"') {
		if (*text == '\0')
			return NULL;
		if (*text == '\\' && strchr("\"\\$`\n", text[1]))
			text = take_escaped(text + 1, word);
		else
			buffer_add(word, text++, 1);
	}
	return text ? text + 1 : NULL;
}

static const char *take_word(const char *text, struct buffer *word)
{
	while (text && *text && !strchr(SEPARATORS, *text)) {
		if (*text == '\'')
			text = take_single_quoted(text + 1, word);
		else if (*text == '"')
			text = take_double_quoted(text + 1, word);
		else if (*text == '\\')
			text = take_escaped(text + 1, word);
		else
			buffer_add(word, text++, 1);
	}
	return text;
}

int words_split(const char *text, struct strings *words)
{
	for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
		AUTO(buffer_clear) struct buffer word = { 0 };

		text = take_word(text, &word);
		if (!text)
			return -EINVAL;
		if (word.data || text[-1] != '\n') /* a continued line alone is no word, but '' is */
			strings_take(words, buffer_take(&word));
	}
	return 0;
}

bool is_assignment(const char *text)
{
	size_t length = 0;

	while (is_word_character(text[length]))
		length++;
	return length > 0 && !isdigit((unsigned char)text[0]) && text[length] == '=';
}

bool words_hold_placeholder(const struct strings *words)
{
	FOREACH(word, words)
		if (strstr(*word, CHECKPOINT_PLACEHOLDER))
			return true;
	return false;
}
