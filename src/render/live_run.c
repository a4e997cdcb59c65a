/* One live run: a few lines, and a table of its processes. */
#include <spotter/render/live.h>

#include "screen.h"
#include "words.h"

#define PROCESSES_SHOWN 24

struct page {
	FILE *out;
	size_t width;
};

PRINTF_LIKE(2, 3) static void put(const struct page *page, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO(free_string) char *text = text_vformat(format, arguments);
	va_end(arguments);
	AUTO(free_string) char *fitted = text_fit_start(text, page->width);
	fprintf(page->out, "%s\n", fitted);
}

static const char *text_at(const json_t *object, const char *key, const char *fallback)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : fallback;
}

static char *number_at(const json_t *object, const char *key, const char *fallback)
{
	const json_t *number = json_object_get(object, key);

	return json_is_integer(number) ? text_format("%lld", json_integer_value(number))
	                               : text_copy(fallback);
}

static char *duration_at(const json_t *object, const char *key)
{
	const json_t *number = json_object_get(object, key);
	double seconds = json_number_value(number);

	if (!json_is_number(number) || seconds < 0 || seconds > INT32_MAX)
		return text_copy("an unknown time");
	return duration_format((usec_t)(seconds * SECOND));
}

static void put_heading(const struct page *page, const json_t *run)
{
	AUTO(free_string) char *attempt = number_at(run, "attempt", "?");
	AUTO(free_string) char *elapsed = duration_at(run, "elapsed_seconds");
	AUTO(free_string) char *step = number_at(run, "step", "unknown");
	AUTO(free_string)
	char *who = text_format("%s  %s", text_at(run, "id", "?"), text_at(run, "name", "?"));
	AUTO(free_string)
	char *how = text_format("  running for %s, attempt %s, step %s", elapsed, attempt, step);

	if (text_width(who) + text_width(how) <= page->width) {
		put(page, "%s%s", who, how);
	} else {
		put(page, "%s", who);
		put(page, "%s", how);
	}
}

static void put_output(const struct page *page, const json_t *run)
{
	const json_t *output = json_object_get(run, "last_output");
	const char *gap = text_at(run, "output_gap", NULL);
	AUTO(free_string) char *age = duration_at(output, "age_seconds");

	if (json_is_object(output))
		put(page, "  Output      %s ago: %s", age, text_at(output, "line", ""));
	else
		put(page, "  Output      %s%s", gap ? "unknown: " : "none yet", gap ? gap : "");
}

static void put_checkpoint(const struct page *page, const json_t *run)
{
	const json_t *checkpoint = json_object_get(run, "last_checkpoint");
	const char *gap = text_at(run, "checkpoint_gap", NULL);
	usec_t time = 0;

	if (timestamp_parse(text_at(checkpoint, "time", ""), &time) == 0) {
		AUTO(free_string) char *age = duration_format(MAX(time_wall() - time, 0));
		const char *state = text_at(checkpoint, "state", "?");
		size_t around = strlen("  Checkpoint   ago:  ()") + strlen(age) + strlen(state);
		AUTO(free_string)
		char *path = text_fit_end(text_at(checkpoint, "path", "?"),
		                          page->width - MIN(page->width, around));
		put(page, "  Checkpoint  %s ago: %s (%s)", age, path, state);
	} else if (json_is_object(checkpoint)) {
		put(page, "  Checkpoint  %s", text_at(checkpoint, "path", "?"));
	} else if (!json_is_true(json_object_get(run, "checkpoints_watched"))) {
		put(page, "  Checkpoint  not watched (no --checkpoint)");
	} else if (!gap) {
		put(page, "  Checkpoint  none usable yet");
	}
	if (gap)
		put(page, "  Checkpoint  some may be missed: %s", gap);
}

static void put_process(const struct page *page, const json_t *process)
{
	AUTO(strings_clear) struct strings words = { 0 };
	AUTO(free_string) char *pid = number_at(process, "pid", "?");
	AUTO(free_string) char *parent = number_at(process, "parent", "?");
	AUTO(free_string) char *rank = number_at(process, "rank", "-");
	const json_t *list = json_object_get(process, "command");

	for (size_t i = 0; i < json_array_size(list); i++)
		if (json_is_string(json_array_get(list, i)))
			strings_add(&words, json_string_value(json_array_get(list, i)));
	AUTO(free_string)
	char *command = words.count > 0 ? words_command(&words, page->width == UNLIMITED) : text_copy("-");
	put(page, "  %7s  %7s  %4s  %s%s", pid, parent, rank,
	    json_is_false(json_object_get(process, "traced")) ? "(not traced) " : "", command);
}

void render_live_run(FILE *out, const json_t *run, const struct render_options *options)
{
	const struct page page = { out, options->width > 0 && !options->full ? options->width : UNLIMITED };
	const json_t *processes = json_object_get(run, "processes");
	size_t count = json_array_size(processes);
	size_t shown = page.width == UNLIMITED ? count : MIN(count, PROCESSES_SHOWN);

	put_heading(&page, run);
	put_output(&page, run);
	put_checkpoint(&page, run);
	if (count == 0)
		put(&page, "  No process is running.");
	else if (!options->no_legend)
		put(&page, "  %7s  %7s  %4s  %s", "PID", "PARENT", "RANK", "COMMAND");
	for (size_t i = 0; i < shown; i++)
		put_process(&page, json_array_get(processes, i));
	if (shown < count)
		put(&page, "  and %zu more, which --full lists", count - shown);
}
