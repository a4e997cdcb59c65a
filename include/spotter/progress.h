/* What a job's output says: the step that it has reached, and its last lines as a person saw them. */
#pragma once

#include <spotter/base.h>

struct step_reading {
	bool found;
	int64_t step;
	/* How good the evidence is. Between two streams the higher wins, and then the later. */
	int strength;
};

struct step_reader;

/* `pattern` is the user's, or NULL for the common forms. A bad one is -EINVAL, with the reason. */
int step_reader_new(const char *pattern, struct step_reader **ret, char **ret_error);
void step_reader_free(struct step_reader **reader);
/* Takes the next bytes of one stream, cut anywhere. The time is linear in `length`. */
void step_reader_feed(struct step_reader *reader, const char *bytes, size_t length);
/* Some bytes were passed over: the next ones start in the middle of a line. */
void step_reader_skip(struct step_reader *reader);
/* Includes a last line that has not ended yet, as a progress bar's has not. */
struct step_reading step_reader_result(struct step_reader *reader);

/* One line of output, without its newline, as a terminal would have left it, and of bounded length. */
char *output_line_clean(const char *bytes, size_t length);
