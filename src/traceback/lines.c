/* What one line of output looks like. */
#include <ctype.h>
#include <strings.h>

#include "internal.h"

/* A message may speak of a step too, but a line of progress leads with it. */
#define PROGRESS_COLUMN_MAX 2

static bool line_is_box_header(const char *line)
{
	return strstr(line, "─ Traceback (most recent call last) ─") != NULL;
}

/*
 * A progress bar leaves its line open, so anything may come before. After a carriage return, the end of a
 * longer one is left behind it instead. A log that puts a whole traceback on one line has no header.
 */
bool line_is_header(const char *line)
{
	return text_has_suffix(line, HEADER) || line_is_box_header(line) ||
	       (text_after_prefix(line, HEADER) && !strstr(line, "  File "));
}

bool line_is_frame(const char *line)
{
	return text_after_prefix(line, "  File \"") && strstr(line, "\", line ");
}

const char *line_relation(const char *line)
{
	if (text_equal(line, "The above exception was the direct cause of the following exception:"))
		return "cause";
	if (text_equal(line, "During handling of the above exception, another exception occurred:"))
		return "context";
	return NULL;
}

static bool is_name_byte(char byte)
{
	return isalpha((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

/* Besides dots, a name may hold <locals>, and Ray's holds (ValueError). */
size_t line_type_length(const char *line)
{
	size_t length = 0;

	if (!is_name_byte(line[0]))
		return 0;
	while (line[length] && (is_name_byte(line[length]) || strchr(DIGITS ".<>()", line[length])))
		length++;
	const char *rest = line + length;
	bool ends = !*rest || text_equal(rest, ":") || text_after_prefix(rest, ": ");
	return ends && line[length - 1] != '.' ? length : 0;
}

bool line_names_usual_type(const char *line)
{
	static const char *const names[] = { "*Error", "*Error(*)", "*Exception", "*Interrupt",
		                             "*Exit",  "*?Warning", "*Group",     "Stop*Iteration" };
	AUTO(free_string) char *type = text_copy_n(line, line_type_length(line));

	return text_matches_any(type, names, COUNT(names));
}

static bool is_log_record(const char *line)
{
	static const char *const forms[] = {
		"[12][0-9][0-9][0-9][-/][01][0-9][-/][0-3][0-9]*",
		"[01][0-9]/[0-3][0-9][/ ][0-9][0-9]*",
		"[0-2][0-9]:[0-5][0-9]:[0-5][0-9]*",
		"\\[[0-9][0-9]*[0-9]:[0-5][0-9]:[0-5][0-9]*",
		"[IWEF][01][0-9][0-3][0-9] *",
		"\\[[IWEF][0-9 ]*",
		"DEBUG[: ]*",
		"INFO[: ]*",
		"WARNING[: ]*",
		"ERROR[: ]*",
		"CRITICAL[: ]*",
		"\\[INFO*",
		"\\[WARN*",
		"\\[ERROR*",
	};
	return text_matches_any(line, forms, COUNT(forms));
}

bool line_is_bar(const char *line)
{
	static const char *const bars[] = { "*[0-9]%|*", "*[0-9]it \\[[0-9]*", "*[0-9]/*[0-9] \\[[=>.]*" };

	return text_matches_any(line, bars, COUNT(bars));
}

bool line_is_progress(const char *line)
{
	static const char *const words[] = { "step", "epoch", "iteration", "iter", "batch" };

	FOREACH_ARRAY(word, words) {
		const char *found = strcasestr(line, *word);
		if (!found)
			continue;
		const char *after = found + strlen(*word);
		if (isdigit((unsigned char)after[strspn(after, " :=#[")]) &&
		    (found - line <= PROGRESS_COLUMN_MAX || is_log_record(line) || strcasestr(line, "loss")))
			return true;
	}
	return line_is_bar(line) || text_after_prefix(line, "{'loss': ");
}

bool line_excuses_traceback(const char *line)
{
	static const char *const forms[] = {
		"*Exception in thread *",
		"*Exception ignored *",
		"*Exception in callback *",
		"*Unhandled exception in thread *",
		"*Error in atexit.*",
		"*Error in sys.exitfunc:",
		"*Error in sys.excepthook:",
		"*--- Logging error ---",
		"future: <*",
		"handle: <*",
	};
	return text_matches_any(line, forms, COUNT(forms));
}

bool line_is_foreign(const char *line)
{
	static const char *const forms[] = {
		"wandb:*",
		"srun: *",
		"slurmstepd: *",
		"make*: \\*\\*\\* *",
		"------------------------------------------------------*",
		"Set the environment variable HYDRA_FULL_ERROR*",
		"*:[0-9]*: *Warning: *",
		"*Process *[0-9]:",
		"Error in sys.excepthook:",
		"Original exception was:",
	};
	return is_log_record(line) || line_is_progress(line) || line_excuses_traceback(line) ||
	       text_matches_any(line, forms, COUNT(forms));
}
