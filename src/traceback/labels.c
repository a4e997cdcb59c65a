/* The prefixes that launchers and frameworks put on the lines of each process. */
#include "internal.h"

#define PREFIXES_MAX 4
#define NUMBER_DIGITS_MAX 9

/* In a form, # is the label's number, and * runs up to the text that follows it. */
static const struct {
	const char *form;
	enum label_kind kind;
} prefixes[] = {
	{ "[rank#]: ", LABEL_RANK },         /* torch.distributed */
	{ "[default#]:", LABEL_LOCAL_RANK }, /* torchrun --tee */
	{ "[*,#]<stderr>:", LABEL_RANK },    /* mpirun --tag-output */
	{ "[*,#]<stdout>:", LABEL_RANK },
	{ "[#]<stderr>:", LABEL_RANK }, /* horovodrun */
	{ "[#]<stdout>:", LABEL_RANK },
	{ "[#] ", LABEL_RANK }, /* mpiexec -prepend-rank */
	{ "#: ", LABEL_RANK },  /* srun --label, which pads the number */
	{ " #: ", LABEL_RANK },
	{ "  #: ", LABEL_RANK },
	{ "(*=#) ", LABEL_PID }, /* Ray */
	{ "(*=#, ip=*) ", LABEL_PID },
};

static const char *after_form(const char *line, const char *form, int64_t *number)
{
	for (; *form && line; form++) {
		if (*form == '#') {
			size_t digits = strspn(line, DIGITS);
			if (digits == 0 || digits > NUMBER_DIGITS_MAX)
				return NULL;
			*number = strtoll(line, NULL, 10);
			line += digits;
		} else if (*form == '*') {
			line = strchr(line, form[1]);
		} else if (*line == *form) {
			line++;
		} else if (*line || !text_equal(form, " ")) { /* an empty line has lost its last space */
			return NULL;
		}
	}
	return line;
}

static const char *after_prefix(const char *line, struct label *label)
{
	FOREACH_ARRAY(prefix, prefixes) {
		int64_t number = 0;
		const char *rest = after_form(line, prefix->form, &number);
		if (rest) {
			*label = (struct label){ prefix->kind, number };
			return rest;
		}
	}
	return NULL;
}

const char *label_split(const char *line, struct label *ret)
{
	const char *after_bar = line_is_header(line) ? strstr(line, "[rank") : NULL;

	*ret = (struct label){ 0 };
	if (after_bar)
		line = after_bar;
	for (int i = 0; i < PREFIXES_MAX; i++) {
		const char *rest = after_prefix(line, ret);
		if (!rest)
			break;
		line = rest;
	}
	return line;
}

/* mpirun tags each piece that it reads, and the interpreter writes a line in several. */
char *label_strip_repeats(const char *line, const char *text)
{
	const char *tag_end = memmem(line, (size_t)(text - line), ">:", 2);
	struct buffer clean = { 0 };

	if (!tag_end)
		return text_copy(text);
	AUTO(free_string) char *tag = text_copy_n(line, (size_t)(tag_end - line) + 2);
	for (const char *repeat; (repeat = strstr(text, tag)); text = repeat + strlen(tag))
		buffer_add(&clean, text, (size_t)(repeat - text));
	buffer_add_text(&clean, text);
	return buffer_take(&clean);
}
