/* A job file's bytes, however an editor saved them, as UTF-8 lines that end with a line feed. */
#include <fcntl.h>

#include "options.h"

#define JOB_FILE_BYTES_MAX MIB
#define SURROGATE_MASK 0xfc00
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00

/* Line ends, and what comes unseen with text from a web page or a chat. */
static const struct {
	const char *from;
	const char *to;
} replacements[] = {
	{ "\r\n", "\n" }, { "\r", "\n" },    { "\ufeff", "" },  { "\u200b", "" },
	{ "\u2060", "" }, { "\u00a0", " " }, { "\u202f", " " },
};

static void add_character(struct buffer *text, uint32_t code)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	for (int i = following; i >= 0; i--) {
		uint32_t bits = code >> (6 * i);
		uint8_t byte = (uint8_t)(i == following ? leads[following] | bits : 0x80 | (bits & 0x3f));
		buffer_add(text, &byte, 1);
	}
}

/* Not iconv(), whose modules a small container or a bundle may lack. */
static void decode_utf16(const uint8_t *bytes, size_t length, bool big_endian, struct buffer *ret)
{
	uint32_t high = 0;

	for (size_t i = 0; i + 1 < length; i += 2) {
		uint32_t unit = (uint32_t)bytes[i + !big_endian] << 8 | bytes[i + big_endian];

		if (high && (unit & SURROGATE_MASK) == LOW_SURROGATE)
			add_character(ret,
			              0x10000 + ((high - HIGH_SURROGATE) << 10) + (unit - LOW_SURROGATE));
		else if (high)
			add_character(ret, 0); /* which gets the file refused */
		else if ((unit & SURROGATE_MASK) != HIGH_SURROGATE)
			add_character(ret, unit);
		high = (unit & SURROGATE_MASK) == HIGH_SURROGATE ? unit : 0;
	}
}

/* With no byte order mark, UTF-16 shows in the first character, which is ASCII. */
static void decode(const uint8_t *bytes, size_t length, struct buffer *ret)
{
	bool even = length >= 2 && length % 2 == 0;

	if (even && ((bytes[0] == 0xff && bytes[1] == 0xfe) || bytes[1] == 0))
		decode_utf16(bytes, length, false, ret);
	else if (even && ((bytes[0] == 0xfe && bytes[1] == 0xff) || bytes[0] == 0))
		decode_utf16(bytes, length, true, ret);
	else
		buffer_add(ret, bytes, length);
}

static char *normalise(const char *text)
{
	struct buffer clean = { 0 };

	while (*text) {
		const char *rest = NULL;

		FOREACH_ARRAY(replacement, replacements)
			if (!rest && (rest = text_after_prefix(text, replacement->from)))
				buffer_add_text(&clean, replacement->to);
		if (!rest)
			buffer_add(&clean, text, 1);
		text = rest ? rest : text + 1;
	}
	return buffer_take(&clean);
}

int job_text_read(const char *path, char **ret, char **ret_error)
{
	AUTO(free_string) char *bytes = NULL;
	AUTO(buffer_clear) struct buffer decoded = { 0 };
	size_t length = 0;

	int result = read_file_at(AT_FDCWD, path, JOB_FILE_BYTES_MAX + 1, &bytes, &length);
	if (result < 0) {
		*ret_error = text_format("cannot read the job file %s: %s", path, strerror(-result));
		return result;
	}
	decode((const uint8_t *)bytes, length, &decoded);
	if (decoded.data && memchr(decoded.data, '\0', decoded.length)) {
		*ret_error =
			text_format("%s: a job file is UTF-8 or UTF-16 text, but this has NUL bytes", path);
		return -EINVAL;
	}
	if (length > JOB_FILE_BYTES_MAX) {
		*ret_error = text_format("%s: a job file is at most %zu KiB", path, JOB_FILE_BYTES_MAX / KIB);
		return -EINVAL;
	}
	AUTO(free_string) char *text = buffer_take(&decoded);
	*ret = normalise(text);
	return 0;
}
