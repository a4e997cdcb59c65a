/* Works the checkpoint and the words of --resume into a command. */
#include <ctype.h>

#include "command_line.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"

static const char *const shells[] = { "sh", "bash", "dash", "ash", "ksh", "zsh" };
static const char *const shell_options_with_value[] = { "-o", "+o", "-O", "+O", "--rcfile", "--init-file" };
static const char *const launchers[] = {
	"python*", "torchrun", "accelerate", "deepspeed",  "horovodrun", "srun",        "mpirun", "mpiexec",
	"uv",      "conda",    "mamba",      "micromamba", "apptainer",  "singularity", "env",
};
static const char *const launcher_modules[] = { "torch.distributed.*", "accelerate.*", "deepspeed*" };
static const char *const scripts[] = { "*.py", "*.sh" };
static const char *const checkpoint_files[] = { "*.ckpt", "*.pt", "*.pth" };
static const char *const closing_keywords[] = { "fi", "done", "esac", "}" };
static const char *const housekeeping[] = { "echo", "printf", "exit",  "wait", "sleep", "rm",
	                                    "cp",   "mv",     "touch", "sync", "true",  "date" };

/* The words of one simple command. */
struct span {
	size_t first;
	size_t end;
};

/* One thing that --resume asks for: `--flag`, `--flag value`, `--flag=value`, `key=value` or a positional. */
struct request {
	char *word;
	char *value; /* NULL unless it is a word of its own */
	char *name;  /* NULL for a positional */
};

#define MATCHES(text, patterns) text_matches_any(text, patterns, COUNT(patterns))

static bool is_flag(const char *word)
{
	return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
}

static bool may_take_value(const char *word)
{
	return is_flag(word) && !strchr(word, '=') && !text_equal(word, "--");
}

static bool is_setting(const char *word)
{
	size_t length = strspn(word, KEY_CHARACTERS);
	return !is_flag(word) && length > 0 && word[length] == '=';
}

/* Lightning's `epoch=1-step=50.ckpt` only looks like a setting. */
static bool is_value(const struct word *word)
{
	return word->kind == WORD_PLAIN && !is_flag(word->value) &&
	       (!is_setting(word->value) || MATCHES(word->value, checkpoint_files));
}

/* Hydra's `+key` and `++key` name the same thing as `key`. */
static char *name_of(const char *word)
{
	word += strspn(word, "+");
	return text_copy_n(word, strcspn(word, "="));
}

static bool is_named(const struct word *word, const char *name)
{
	AUTO(free_string) char *own = name_of(word->value);
	return word->kind == WORD_PLAIN && (is_flag(word->value) || is_setting(word->value)) &&
	       text_equal(own, name);
}

/* Where the options of interpreters and launchers end, if that can be told. */
static size_t script_index(const struct command_line *line, struct span span)
{
	bool launched = false;

	for (size_t i = span.first; i < span.end; i++) {
		const char *word = line->items[i].value;
		if (launched && (MATCHES(word, scripts) || (text_equal(line->items[i - 1].value, "-m") &&
		                                            !MATCHES(word, launcher_modules))))
			return i;
		if (!launched && (is_flag(word) || MATCHES(word, scripts)))
			break;
		launched |= MATCHES(path_base_name(word), launchers);
	}
	return span.first;
}

static void request_clear(struct request *request)
{
	free(request->word);
	free(request->value);
	free(request->name);
}

/* Returns how many words it took. In `--set key=value` it is the key that must not be doubled. */
static size_t request_read(const struct strings *resume, size_t index, const char *checkpoint,
                           struct request *ret)
{
	const char *word = resume->items[index];
	const char *next = index + 1 < resume->count ? resume->items[index + 1] : NULL;

	ret->word = placeholder_fill(word, checkpoint);
	if (next && may_take_value(word) && !is_flag(next))
		ret->value = placeholder_fill(next, checkpoint);
	if (ret->value && is_setting(next))
		ret->name = name_of(next);
	else if (may_take_value(word) || is_setting(word) || (is_flag(word) && strchr(word, '=')))
		ret->name = name_of(word);
	return ret->value ? 2 : 1;
}

static void replace_at(struct command_line *line, struct span *span, size_t index,
                       const struct request *request)
{
	const char *old = line->items[index].value;
	bool has_value = may_take_value(old) && index + 1 < span->end && is_value(&line->items[index + 1]);

	if (!is_flag(old)) {
		command_line_set(line, index, request->value ?: request->word);
	} else if (request->value && strchr(old, '=')) {
		AUTO(free_string) char *joined = text_format("%s=%s", request->word, request->value);
		command_line_set(line, index, joined);
	} else if (request->value && has_value) {
		command_line_set(line, index + 1, request->value);
	} else if (request->value) {
		command_line_insert(line, index + 1, request->value);
		span->end++;
	} else {
		command_line_set(line, index, request->word);
		if (has_value && strchr(request->word, '=')) {
			command_line_remove(line, index + 1);
			span->end--;
		}
	}
}

static void add_resume_words(struct command_line *line, struct span span, const struct strings *resume,
                             const char *checkpoint)
{
	size_t appended = 0;

	span.first = script_index(line, span);
	for (size_t next = 0; next < resume->count;) {
		AUTO(request_clear) struct request request = { 0 };
		bool replaced = false;

		next += request_read(resume, next, checkpoint, &request);
		for (size_t i = span.first + 1; i < span.end; i++)
			if (is_named(&line->items[i], request.name)) {
				replace_at(line, &span, i, &request);
				replaced = true;
			}
		if (!replaced)
			command_line_insert(line, span.end + appended++, request.word);
		if (!replaced && request.value)
			command_line_insert(line, span.end + appended++, request.value);
	}
}

/* Returns the index of the word that followed. */
static size_t drop_placeholder(struct command_line *line, size_t index)
{
	const char *word = line->items[index].value;
	bool first = index == 0 || line->items[index - 1].kind == WORD_SEPARATOR;
	const char *previous = first ? "" : line->items[index - 1].value;

	/* A program's text, as in `python -c`, must stay, and a script's command may not be empty. */
	if ((text_equal(previous, "-c") && strchr(word, '(')) || (first && !line->is_script)) {
		command_line_fill(line, index, "");
		return index + 1;
	}
	if (first && line->items[index + 1].kind == WORD_SEPARATOR) {
		command_line_set(line, index, ":");
		return index + 1;
	}
	if (text_equal(word, CHECKPOINT_PLACEHOLDER) && may_take_value(previous))
		command_line_remove(line, --index);
	command_line_remove(line, index);
	return index;
}

static void settle_placeholders(struct command_line *line, const char *checkpoint)
{
	for (size_t i = 0; i < line->count;)
		if (!strstr(line->items[i].text, CHECKPOINT_PLACEHOLDER))
			i++;
		else if (checkpoint)
			command_line_fill(line, i++, checkpoint);
		else
			i = drop_placeholder(line, i);
}

/* How likely a script's command is to be the training. */
static int likelihood(const struct command_line *line, struct span span)
{
	const char *program = line->items[span.first].value;

	if (span.first == span.end || MATCHES(program, closing_keywords))
		return 0;
	if (MATCHES(program, housekeeping))
		return 1;
	if (span.first > 0 && text_equal(line->items[span.first - 1].value, "|"))
		return script_index(line, span) > span.first ? 3 : 1;
	for (size_t i = span.first; i < span.end; i++)
		if (MATCHES(path_base_name(line->items[i].value), launchers) ||
		    text_has_suffix(line->items[i].value, ".py"))
			return 3;
	return 2;
}

static struct span training_command(const struct command_line *line)
{
	struct span best = { 0 };
	struct span span = { 0 };

	for (; span.end < line->count; span.end++)
		if (line->items[span.end].kind == WORD_SEPARATOR) {
			if (likelihood(line, span) >= likelihood(line, best))
				best = span;
			span.first = span.end + 1;
		}
	return best;
}

/* The index of the text in `sh -c TEXT`, behind any launcher, or 0. */
static size_t shell_text_index(const struct strings *command)
{
	for (size_t shell = 0; shell < command->count; shell++) {
		bool has_text = false;
		size_t i = shell + 1;

		if (!MATCHES(path_base_name(command->items[shell]), shells))
			continue;
		for (; i < command->count && (command->items[i][0] == '-' || command->items[i][0] == '+');
		     i++) {
			const char *option = command->items[i];
			bool letters = option[1] != '-';
			has_text |= letters && strchr(option, 'c');
			i += MATCHES(option, shell_options_with_value) ||
			     (letters && text_has_suffix(option, "o"));
		}
		if (has_text && i < command->count)
			return i;
	}
	return 0;
}

static void edit_arguments(const struct strings *command, const struct strings *resume,
                           const char *checkpoint, struct strings *ret)
{
	AUTO(command_line_clear) struct command_line line = { 0 };

	command_line_from_arguments(command, &line);
	settle_placeholders(&line, checkpoint);
	if (checkpoint && resume)
		add_resume_words(&line, (struct span){ .end = line.count }, resume, checkpoint);
	FOREACH(word, &line)
		strings_add(ret, word->value);
}

static char *edit_script(const char *script, const struct strings *resume, const char *checkpoint)
{
	AUTO(command_line_clear) struct command_line line = { 0 };

	command_line_from_script(script, &line);
	settle_placeholders(&line, checkpoint);
	if (checkpoint && resume)
		add_resume_words(&line, training_command(&line), resume, checkpoint);
	return command_line_to_script(&line);
}

void resume_command(const struct strings *command, const struct strings *resume, const char *checkpoint,
                    struct strings *ret)
{
	/* A path must not be taken for a flag. */
	AUTO(free_string)
	char *path = checkpoint ? text_format("%s%s", checkpoint[0] == '-' ? "./" : "", checkpoint) : NULL;
	size_t text = shell_text_index(command);

	if (text == 0) {
		edit_arguments(command, resume, path, ret);
		return;
	}

	const char *script = command->items[text];
	bool forwards = strstr(script, "$@") || strstr(script, "${@}") || strstr(script, "$*");
	const struct strings shell = { command->items, text };
	AUTO(strings_clear) struct strings parameters = { 0 };

	for (size_t i = text + 1; i < command->count; i++)
		strings_add(&parameters, command->items[i]);
	/* The first parameter becomes $0, which "$@" leaves out. */
	if (forwards && path && resume->count > 0 && parameters.count == 0)
		strings_add(&parameters, "sh");
	edit_arguments(&shell, NULL, path, ret);
	strings_take(ret, edit_script(script, forwards ? NULL : resume, path));
	edit_arguments(&parameters, forwards ? resume : NULL, path, ret);
}
