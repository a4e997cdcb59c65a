/* The three stages of finding the step: bytes become lines, a line is read, and the readings are weighed. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <spotter/progress.h>

#define ESCAPE '\033'

/* The length of the terminal's escape sequence at `bytes`: at least 1, and at most `available`. */
size_t escape_length(const char *bytes, size_t available);

enum strength {
	STRENGTH_NONE,
	STRENGTH_MENTION,      /* resumed from step 40 */
	STRENGTH_UNNAMED_BAR,  /* it may count anything */
	STRENGTH_LONE_LOG,     /* step 12, once, and with no other figure */
	STRENGTH_TRAINING_BAR, /* it says what it counts, or shows a loss */
	STRENGTH_LOG,          /* step 12 loss 0.3 */
	STRENGTH_PATTERN,      /* the user's own */
};

#define NO_NUMBER (-1)

struct bar {
	enum strength strength;
	int64_t count;
	int64_t total;
	int64_t epoch;
	int64_t seconds; /* since it began */
	bool keras;
	bool nested; /* drawn below another bar */
};

/* What one line says, taken alone. */
struct sighting {
	struct step_reading log;
	bool log_ends_line; /* so more digits may follow */
	struct bar bar;
	int64_t epoch_heading;
	bool epochs_from_zero;
	bool training_over;
	bool counts_samples; /* as Keras did before TensorFlow 2.2 */
	bool indented;
	bool source_follows; /* as after a traceback's "File ..., line 3" */
};

struct forms;

int forms_new(const char *user_pattern, struct forms **ret, char **ret_error);
void forms_free(struct forms *forms);
/* `line` has no escape sequences, and ends with NUL. */
struct sighting forms_read(struct forms *forms, const char *line);

/* What the lines so far add up to. It owns nothing, so a copy can try out an unfinished line. */
struct tally {
	struct step_reading log;
	struct bar bar;
	int64_t bar_step;
	bool bar_confirmed; /* a log line gave the same step */
	bool bar_in_doubt;  /* another has begun, and either could be the training */
	int64_t epoch_heading;
	bool epoch_open; /* its heading was seen, and its bar is not yet full */
	bool epochs_from_zero;
	bool training_over;
	bool counts_samples;
	bool in_source;
};

void tally_add(struct tally *tally, const struct sighting *sighting);
struct step_reading tally_result(const struct tally *tally);
