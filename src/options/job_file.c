/*
 * Job files. Not inih, which as packaged cuts lines at 200 bytes, and takes " ;" in a command for a
 * comment even within quotes.
 */
#include <ctype.h>
#include <fcntl.h>

#include "options.h"

#define JOB_FILE_BYTES_MAX MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r"

struct job_file {
	char *rest;
	size_t line_number; /* of the last line taken */
	bool in_job_section;
	struct strings keys_seen;
	struct job_options *options;
};

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, BLANKS);
}

static bool is_comment(const char *line)
{
	return line[0] == '#' || line[0] == ';';
}

/* Joins lines that end with a backslash. Comments may stand between them. */
static char *take_line(struct job_file *file)
{
	struct buffer joined = { 0 };

	while (file->rest) {
		char *line = trim(strsep(&file->rest, "\n"));
		size_t length = strlen(line);
		size_t backslashes = 0;

		file->line_number++;
		if (is_comment(line) && joined.data)
			continue;
		while (backslashes < length && line[length - 1 - backslashes] == '\\')
			backslashes++;
		if (backslashes % 2 == 0 || is_comment(line)) {
			buffer_add_text(&joined, line);
			break;
		}
		line[length - 1] = ' ';
		buffer_add_text(&joined, line);
	}
	return buffer_take(&joined);
}

/* A # after a blank begins a comment, unless it is in quotes. */
static char *without_comment(char *text)
{
	char quote = '\0';

	for (char *at = text; *at; at++) {
		if (*at == '\\' && quote != '\'' && at[1]) {
			at++;
		} else if (quote ? *at == quote : *at == '"' || *at == '\'') {
			quote = quote ? '\0' : *at;
		} else if (!quote && *at == '#' && at > text && isblank((unsigned char)at[-1])) {
			*at = '\0';
			break;
		}
	}
	return trim(text);
}

static char *without_quotes(char *value)
{
	if ((value[0] != '"' && value[0] != '\'') || strchr(value + 1, value[0]) != value + strlen(value) - 1)
		return value;
	value[strlen(value) - 1] = '\0';
	return value + 1;
}

static int read_setting(struct job_file *file, char *line, char **ret_error)
{
	char *value = line;
	char *key = trim(strsep(&value, "="));

	for (char *letter = key; *letter; letter++)
		*letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));

	const struct job_option *option = option_find(key, IN_JOB_FILE);
	if (strpbrk(key, " \t:") || *key == '\0' || (!value && option && option->placeholder))
		*ret_error = text_copy("expected 'key = value'");
	else if (!file->in_job_section)
		*ret_error = text_copy("a line '[job]' must come before the keys");
	else if (!option && text_after_prefix(key, "--"))
		*ret_error = text_format("'%s' is no key: leave out its dashes, or if it continues the "
		                         "command, end the line before with \\",
		                         key);
	else if (!option)
		*ret_error = option_unknown_message(key, IN_JOB_FILE);
	else if (!option->type->repeatable && strings_contain(&file->keys_seen, key))
		*ret_error = text_format("%s is set twice", key);
	if (*ret_error || !option)
		return -EINVAL;

	strings_add(&file->keys_seen, key);
	if (!value)
		return option_set(option, IN_JOB_FILE, "yes", file->options, ret_error);
	value = trim(value);
	return option_set(option, IN_JOB_FILE, option->type->is_words ? value : without_quotes(value),
	                  file->options, ret_error);
}

static int read_line(struct job_file *file, char *line, char **ret_error)
{
	if (*line == '\0' || is_comment(line))
		return 0;
	line = without_comment(line);
	if (line[0] != '[')
		return read_setting(file, line, ret_error);

	file->in_job_section = strcasecmp(line, "[job]") == 0;
	if (file->in_job_section)
		return 0;
	*ret_error = text_format("unknown section '%s'; the only one is '[job]'", line);
	return -EINVAL;
}

static int read_text(const char *path, char **ret, char **ret_error)
{
	size_t length = 0;
	int result = read_file_at(AT_FDCWD, path, JOB_FILE_BYTES_MAX + 1, ret, &length);

	if (result < 0)
		*ret_error = text_format("cannot read the job file %s: %s", path, strerror(-result));
	else if (strlen(*ret) != length)
		*ret_error = text_format("%s: a job file is UTF-8 text, but this has NUL bytes", path);
	else if (length > JOB_FILE_BYTES_MAX)
		*ret_error = text_format("%s: a job file is at most %zu KiB", path, JOB_FILE_BYTES_MAX / KIB);
	else
		return 0;
	return result < 0 ? result : -EINVAL;
}

int job_file_read(const char *path, struct job_options *options, char **ret_error)
{
	AUTO(free_string) char *text = NULL;
	int result = read_text(path, &text, ret_error);
	if (result < 0)
		return result;

	struct job_file file = { .rest = text, .options = options };
	if (text_after_prefix(text, BYTE_ORDER_MARK))
		file.rest += strlen(BYTE_ORDER_MARK);
	while (result == 0 && file.rest) {
		size_t line_number = file.line_number + 1;
		AUTO(free_string) char *line = take_line(&file);
		AUTO(free_string) char *reason = NULL;

		result = read_line(&file, line, &reason);
		if (result < 0)
			*ret_error = text_format("%s:%zu: %s", path, line_number, reason);
	}
	strings_clear(&file.keys_seen);
	return result;
}
