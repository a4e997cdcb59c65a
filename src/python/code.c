/* Code objects, each read once. */
#include <limits.h>
#include <search.h>

#include "internal.h"

#define LINE_TABLE_BYTES_MAX (4 * MIB)
#define LINE_BYTES_LOADED_MAX (64 * MIB)
#define LINE_BYTES_DECODED_MAX (512 * MIB)

static int compare_codes(const void *a, const void *b)
{
	const struct code *left = a, *right = b;
	return COMPARE(left->address, right->address);
}

static char *text_at(struct python_reader *reader, uint64_t address, size_t limit)
{
	return pyobject_text(reader->objects, word_at(reader, address), limit);
}

static struct code *read_code(struct python_reader *reader, uint64_t address)
{
	const struct offsets *at = &reader->layout.at;
	struct code *code = NEW(struct code);

	code->address = address;
	code->name = text_at(reader, address + at->code_name, NAME_CHARACTERS_MAX);
	code->file = text_at(reader, address + at->code_file, PATH_MAX);
	code->first_line = int_at(reader, address + at->code_first_line);
	if (at->code_qualified_name)
		code->qualified_name =
			text_at(reader, address + at->code_qualified_name, NAME_CHARACTERS_MAX);
	if (text_equal(code->qualified_name, code->name))
		free_string(&code->qualified_name);
	if (at->code_first_traceable)
		code->first_traceable = int_at(reader, address + at->code_first_traceable);
	if (reader->line_bytes_loaded < LINE_BYTES_LOADED_MAX &&
	    pyobject_bytes(reader->objects, word_at(reader, address + at->code_lines), LINE_TABLE_BYTES_MAX,
	                   &code->lines, &code->lines_size) == 0)
		reader->line_bytes_loaded += code->lines_size;
	return code;
}

const struct code *code_at(struct python_reader *reader, uint64_t address)
{
	struct code key = { .address = address };
	struct code **found = tfind(&key, &reader->codes, compare_codes);

	if (found)
		return *found;
	if (!has_type(reader, address, "code"))
		return NULL;
	struct code *code = read_code(reader, address);
	if (!tsearch(code, &reader->codes, compare_codes))
		out_of_memory();
	return code;
}

struct maybe code_line(struct python_reader *reader, const struct code *code, int64_t offset)
{
	if (!code->lines || reader->line_bytes_decoded > LINE_BYTES_DECODED_MAX)
		return (struct maybe){ 0 };
	reader->line_bytes_decoded += code->lines_size;

	/* A frame that has not begun is just before its first instruction. */
	struct maybe distance = offset < 0 ? known(0)
	                                   : instruction_line(reader->layout.line_format, code->lines,
	                                                      code->lines_size, offset);
	int64_t line = code->first_line + distance.value;
	return distance.known && line > 0 ? known(line) : (struct maybe){ 0 };
}

static void code_free(void *item)
{
	struct code *code = item;

	free(code->name);
	free(code->qualified_name);
	free(code->file);
	free(code->lines);
	free(code);
}

void codes_free(struct python_reader *reader)
{
	tdestroy(TAKE(reader->codes), code_free);
}
