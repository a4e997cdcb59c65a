/* spotter diff's page. */
#include <spotter/render/diff.h>

#include "screen.h"
#include "words.h"

#define COMMIT_DIGITS 12
#define INCIDENTAL_SHOWN 8

static const struct {
	const char *label;
	const char *absent;
} kinds[] = {
	[CHANGE_LIBRARY] = { "Library", "not loaded" },
	[CHANGE_PROGRAM] = { "Program", "not run" },
	[CHANGE_DRIVER] = { "GPU driver", "none" },
	[CHANGE_PYTHON] = { "Python", "none" },
	[CHANGE_PACKAGE] = { "Package", "not installed" },
	[CHANGE_SCRIPT] = { "Script", "none" },
	[CHANGE_COMMIT] = { "Commit", "none" },
	[CHANGE_COMMAND] = { "Command", "none" },
	[CHANGE_VARIABLE] = { "Variable", "unset" },
	[CHANGE_CPU] = { "CPU", "none" },
	[CHANGE_KERNEL] = { "Kernel", "none" },
	[CHANGE_FOLDER] = { "Folder", "none" },
	[CHANGE_HOST] = { "Host", "none" },
};

static char *describe_side(const struct change *change, const char *value)
{
	if (!value)
		return text_copy(kinds[change->kind].absent);
	if (change->kind == CHANGE_COMMIT)
		return text_format("%.*s", COMMIT_DIGITS, value);
	return text_copy(value[0] != '\0' ? value : "empty");
}

static char *describe_change(const struct change *change, const char *name)
{
	AUTO(free_string) char *before = describe_side(change, change->before);
	AUTO(free_string) char *after = describe_side(change, change->after);

	if (change->kind == CHANGE_SCRIPT)
		return text_format("%s was edited", name ? name : "It");
	return text_format("%s%s%s -> %s", name ? name : "", name ? ": " : "", before, after);
}

char *render_change(const struct change *change)
{
	return describe_change(change, change->name ? change->name : kinds[change->kind].label);
}

static void draw_change(struct screen *screen, const struct change *change)
{
	AUTO(free_string) char *text = describe_change(change, change->name);

	screen_start_field(screen, kinds[change->kind].label);
	screen_wrap(screen, change->incidental ? STYLE_PLAIN : STYLE_BOLD, text, UNLIMITED);
	if (change->on_stack)
		screen_field(screen, NULL, STYLE_ALARM, "on the failing stack");
	if (change->shadowed_through)
		screen_field(screen, NULL, STYLE_ALARM, "shadowed through %s", change->shadowed_through);
	if (change->incidental || !change->after_path)
		return;
	if (change->before_path && !text_equal(change->before_path, change->after_path))
		screen_field(screen, NULL, STYLE_DIM, "was %s", change->before_path);
	screen_field(screen, NULL, STYLE_DIM, "now %s", change->after_path);
}

static void draw_run(struct screen *screen, const char *label, const struct run *run)
{
	AUTO(free_string) char *started = words_local_time(run->started, false);
	AUTO(free_string)
	char *text = text_format("run %s of %s, %s, started %s", run->id, run->name ? run->name : "a job",
	                         outcome_names[run->outcome], started);

	screen_start_field(screen, label);
	screen_wrap(screen, STYLE_PLAIN, text, UNLIMITED);
}

static void draw_note(struct screen *screen, const char *text)
{
	screen_pad(screen, MARGIN);
	screen_wrap(screen, STYLE_PLAIN, text, UNLIMITED);
}

/* Prints one field, so that the next one's label is shown. */
static void flush(FILE *out, struct screen *screen)
{
	FOREACH(line, &screen->lines)
		fprintf(out, "%s\n", *line);
	strings_clear(&screen->lines);
}

void render_diff(FILE *out, const struct run *before, const struct run *after,
                 const struct software_changes *changes, const struct render_options *options)
{
	/* Lines break between words on a terminal, but a path that is cut could not be copied. */
	AUTO(screen_clear)
	struct screen screen = { .width = options->width ?: UNLIMITED,
		                 .colour = options->colour,
		                 .may_overflow = true };
	size_t incidental = 0;

	draw_run(&screen, "From", before);
	flush(out, &screen);
	draw_run(&screen, "To", after);
	flush(out, &screen);
	fputc('\n', out);
	FOREACH(change, &changes->differences) {
		if (change->incidental && !options->full && ++incidental > INCIDENTAL_SHOWN)
			continue;
		draw_change(&screen, change);
		flush(out, &screen);
	}
	if (incidental > INCIDENTAL_SHOWN) {
		AUTO(free_string)
		char *more = text_format("... and %zu more that go with these; --full lists them",
		                         incidental - INCIDENTAL_SHOWN);
		draw_note(&screen, more);
	}
	if (!changes->complete) {
		draw_note(&screen,
		          "The software of one of these runs is not known, so it could not be compared.");
	} else if (changes->differences.count == 0) {
		draw_note(&screen,
		          "No difference in libraries, packages, variables, command, commit or host.");
		draw_note(&screen, "Data, settings files and uncommitted edits outside the main script are "
		                   "not compared.");
	}
	flush(out, &screen);
}
