/* The ways in which one line can give a step, and the lookalikes that do not. */
#include <ctype.h>

#include "steps.h"

#define DIGITS_MAX 18
#define CANDIDATES_PER_LINE_MAX 8
/* Bounds on one match, so that neither a pattern nor a line can stall the job's output. */
#define MATCH_STEPS_MAX 50000
#define MATCH_HEAP_KIB_MAX 1024
#define USER_GROUPS_MAX 16

enum form {
	FORM_WORTH_READING,
	FORM_LAUNCHER_PREFIX,
	FORM_SOURCE_FOLLOWS,
	FORM_NOT_A_LOG,
	FORM_GLOBAL_STEP,
	FORM_STEP,
	FORM_BATCH,
	FORM_SETTING_BEFORE,
	FORM_PREPOSITION_BEFORE,
	FORM_EVENT,
	FORM_METRIC,
	FORM_STAGE_AFTER,
	FORM_TQDM,
	FORM_RICH,
	FORM_KERAS,
	FORM_SIDE_WORK,
	FORM_TRAINING_TITLE,
	FORM_EPOCH,
	FORM_EPOCH_HEADING,
	FORM_SAMPLES,
	FORM_COUNT,
};

/* Not the end of a longer name, a flag, a path or a call's argument. */
#define WORD_START "(?<![\\w/.-])(?<!\\w\\()"
/* Not the start of a fraction, a file's name, a clock time or a duration. */
#define NUMBER                                                      \
	"(\\d{1,3}(?:[,_]\\d{3})++(?!\\d)|\\d++)(?:\\.0+(?!\\d))?+" \
	"(?![\\w%]|[.-]\\w|:\\d|/[a-z]| ?(?:[mun]?s|secs?|seconds|[kmg]i?b)\\b(?! ?[=:]))"
#define THEN_NUMBER "[\"']?(?: *+[:=#] *+|[ \\t]++|(?=[\\[(]))[\"'\\[(]? *+" NUMBER
#define EVALUATION                                                                                   \
	"val|valid|validat(?:e|ion|ing)|eval|evaluat(?:e|ion|ing)|test|testing|predict(?:ion|ing)?|" \
	"inference|sampling"
/* Groups: hours, minutes and seconds. */
#define CLOCK "(?:(\\d++):(?=\\d+:))?(\\d++):(\\d++)"
#define BAR_CELL "(?:\xe2[\x94\x95].)"

static const char *const form_patterns[FORM_COUNT] = {
	[FORM_WORTH_READING] =
		"step|iter|batch|epoch|updates|\\d/|/\\?|it \\[|, line |warning: |train_runtime|^Train on ",
	/* torchrun's [rank0]:, mpirun's [1,0]<stdout>: and srun's 0: */
	[FORM_LAUNCHER_PREFIX] = "^(?:\\[[a-z]*\\d+\\]: ?|\\[\\d+,\\d+\\]<std\\w+>: ?| *\\d+: )+",
	[FORM_SOURCE_FOLLOWS] = "^[ |]*+File \"[^\"]*+\", line \\d|\\.py:\\d++: \\w*Warning: ",
	/* A boxed traceback, a debugger's listing, a shell's trace, the parsed arguments. */
	[FORM_NOT_A_LOG] = "^(?:\xe2\x94\x82|-> |\\++ |\\(Pdb\\))|\\bNamespace\\(",
	[FORM_GLOBAL_STEP] = WORD_START "(?:train(?:er|ing)?/)?(?:global[_ -]?step|num_updates)" THEN_NUMBER,
	[FORM_STEP] = WORD_START "(?:(?:train(?:er|ing)?|cur|current)[_/]|_)?(?:step|iter|iteration)"
				 "(?:_num|_idx|\\.)?" THEN_NUMBER,
	[FORM_BATCH] = "(?|" WORD_START "batch(?:_idx)?" THEN_NUMBER
		       "|\\bepoch(?:\\(train\\))?:? *+\\[\\d++\\] *+\\[ *+(\\d++)/)",
	[FORM_SETTING_BEFORE] = "\\b(?:max|maximum|min|warm-?up|total|every|per|each|save|log|logging|decay|"
				"start|stop|end|final|first|"
				"num|accumulation|accum|time|until|till|to|by|before|lr|next|target) $|"
				"(?:^|[ \\[(|*])(?:will|" EVALUATION ")[ \\]):|](?! ?(?:loss|acc))",
	[FORM_PREPOSITION_BEFORE] = "\\b(?:at|after|from|on|in|for|of|since) $",
	[FORM_EVENT] = "\\b(?:resum|restor|saved|saving|loaded|starting|finished|reached|completed|nan\\b|"
		       "fail)|error",
	[FORM_METRIC] = "(?:loss|\\bacc|reward|\\bppl)",
	/* Step 2: Load the data */
	[FORM_STAGE_AFTER] =
		"^(?:/\\d| of \\d)?[\\])]? ?[:.)\\]-] *+(?!loss|nan|done|ok)[a-z]++(?:(?<=ing)|[ .]++[a-z.])",
	/* Groups, in all three bars: title, count, total, the clock's, and the rest. */
	[FORM_TQDM] = "^(.*?)(?|(?:\\d++%)?\\|[^|]*+\\| *+(\\d++)/(\\d++|\\?)|(?<!\\w)(\\d++)it()) \\[" CLOCK
		      "[^,\\]]*+, *+(?:[\\d.?]++ ?(?:s/)?(?:it|iter|steps?|batch|batches|updates?)\\b)(.*)",
	[FORM_RICH] = "^(Epoch \\d[^ ]*+) ++" BAR_CELL "*+ *+(\\d++)/(\\d++) " CLOCK "(.*)",
	[FORM_KERAS] = "^() *+(\\d++)/(\\d++)()()()(?: \\[[=>.]++\\]| " BAR_CELL "++|(?= - \\d++s - ))(.*)",
	[FORM_SIDE_WORK] =
		"(?:\\b|_)(?:" EVALUATION "|sanity|(?:down|up|pre)?load(?:ing)?|sav(?:e|ing)|writing|map|"
		"(?:fetch|tokeniz|generat|extract|process|preprocess|prepar|cach|scann|convert)ing)\\b"
		"(?![ _/]?(?:loss|acc))",
	[FORM_TRAINING_TITLE] = "train|epoch\\W*\\d|step|iter|batch|loss|\\bfit|tuning",
	[FORM_EPOCH] = "\\bepoch\\W{0,3}(\\d++)(?!\\.\\d)",
	[FORM_SAMPLES] = "^Train on \\d++ samples|s/sample - ",
	[FORM_EPOCH_HEADING] = "^Epoch (\\d++)/\\d++ *$",
};

enum bar_group {
	BAR_TITLE = 1,
	BAR_COUNT,
	BAR_TOTAL,
	BAR_HOURS,
	BAR_MINUTES,
	BAR_SECONDS,
	BAR_REST,
};

struct forms {
	pcre2_code *user;
	pcre2_code *common[FORM_COUNT];
	pcre2_match_data *match;
	pcre2_match_context *limits;
};

static int compile(const char *pattern, uint32_t options, pcre2_code **ret, char **ret_error)
{
	int error = 0;
	PCRE2_SIZE offset = 0;
	PCRE2_UCHAR message[256];

	*ret = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &error, &offset, NULL);
	if (*ret) {
		pcre2_jit_compile(*ret,
		                  PCRE2_JIT_COMPLETE); /* where it is refused, matching is only slower */
		return 0;
	}
	pcre2_get_error_message(error, message, sizeof(message));
	if (ret_error)
		*ret_error = text_format("%s, at offset %zu", (const char *)message, offset);
	return -EINVAL;
}

static int compile_user_pattern(struct forms *forms, const char *pattern, char **ret_error)
{
	uint32_t groups = 0;
	int result = compile(pattern, 0, &forms->user, ret_error);
	if (result < 0)
		return result;

	pcre2_pattern_info(forms->user, PCRE2_INFO_CAPTURECOUNT, &groups);
	if (groups == 0 && ret_error)
		*ret_error = text_copy("it needs a group around the step, as in 'batch (\\d+)'");
	return groups == 0 ? -EINVAL : 0;
}

int forms_new(const char *user_pattern, struct forms **ret, char **ret_error)
{
	struct forms *forms = NEW(struct forms);
	int result = user_pattern ? compile_user_pattern(forms, user_pattern, ret_error) : 0;

	if (result < 0) {
		forms_free(forms);
		return result;
	}
	forms->match = pcre2_match_data_create(USER_GROUPS_MAX + 1, NULL);
	forms->limits = pcre2_match_context_create(NULL);
	if (!forms->match || !forms->limits)
		out_of_memory();
	pcre2_set_match_limit(forms->limits, MATCH_STEPS_MAX);
	pcre2_set_heap_limit(forms->limits, MATCH_HEAP_KIB_MAX);
	*ret = forms;
	return 0;
}

void forms_free(struct forms *forms)
{
	FOREACH_ARRAY(code, forms->common)
		pcre2_code_free(*code);
	pcre2_code_free(forms->user);
	pcre2_match_data_free(forms->match);
	pcre2_match_context_free(forms->limits);
	free(forms);
}

struct span {
	const char *start;
	size_t length;
};

static struct span whole(const char *text)
{
	return (struct span){ text, strlen(text) };
}

static int search(struct forms *forms, const pcre2_code *code, struct span text, size_t from)
{
	int r = pcre2_match(code, (PCRE2_SPTR)text.start, text.length, from, 0, forms->match, forms->limits);

	if (r == PCRE2_ERROR_NOMEMORY)
		out_of_memory();
	return r;
}

/* Most jobs never print what most forms are for. They are fixed, so only memory can be lacking. */
static const pcre2_code *code_of(struct forms *forms, enum form form)
{
	if (!forms->common[form] &&
	    compile(form_patterns[form], PCRE2_CASELESS, &forms->common[form], NULL) < 0)
		out_of_memory();
	return forms->common[form];
}

static bool matches(struct forms *forms, enum form form, struct span text)
{
	return search(forms, code_of(forms, form), text, 0) >= 0;
}

/* A group of the last match, which was on `text`. */
static struct span group(const struct forms *forms, struct span text, size_t index)
{
	const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(forms->match) + 2 * index;

	if (bounds[0] == PCRE2_UNSET || bounds[1] < bounds[0])
		return (struct span){ text.start, 0 };
	return (struct span){ text.start + bounds[0], bounds[1] - bounds[0] };
}

static int64_t number_in(struct span text)
{
	int64_t value = 0;
	size_t digits = 0;

	for (size_t i = 0; i < text.length; i++) {
		if (strchr(",_ ", text.start[i]))
			continue;
		if (!isdigit((unsigned char)text.start[i]) || ++digits > DIGITS_MAX)
			return NO_NUMBER;
		value = value * 10 + (text.start[i] - '0');
	}
	return digits > 0 ? value : NO_NUMBER;
}

static void note_log(struct sighting *sighting, struct span number, enum strength strength)
{
	int64_t step = number_in(number);
	const char *after = number.start + number.length;

	if (step == NO_NUMBER || strength == STRENGTH_NONE)
		return;
	sighting->log = (struct step_reading){ .found = true, .step = step, .strength = (int)strength };
	sighting->log_ends_line = after[*after == ','] == '\0';
}

static void read_user_pattern(struct forms *forms, struct span line, struct sighting *sighting)
{
	int groups = search(forms, forms->user, line, 0);

	/* The first group that took part, so that 'a=(\d+)|b=(\d+)' works. 0 means more than there is room
	 * for. */
	for (int i = 1; i < (groups == 0 ? USER_GROUPS_MAX : groups); i++)
		if (group(forms, line, (size_t)i).length > 0) {
			note_log(sighting, group(forms, line, (size_t)i), STRENGTH_PATTERN);
			return;
		}
}

static enum strength weigh_log(struct forms *forms, enum form form, struct span line, struct span match)
{
	struct span before = { line.start, (size_t)(match.start - line.start) };
	struct span after = whole(match.start + match.length);
	bool has_metric = matches(forms, FORM_METRIC, line);

	if (matches(forms, FORM_SETTING_BEFORE, before))
		return STRENGTH_NONE;
	if (form == FORM_BATCH) /* "batch 32" is as often a size, and yields to a step */
		return has_metric && !memchr(match.start, '=', match.length) ? STRENGTH_MENTION
		                                                             : STRENGTH_NONE;
	if (has_metric)
		return STRENGTH_LOG;
	if (matches(forms, FORM_PREPOSITION_BEFORE, before))
		return matches(forms, FORM_EVENT, line) ? STRENGTH_MENTION : STRENGTH_NONE;
	if (matches(forms, FORM_STAGE_AFTER, after) &&
	    !strpbrk(after.start + strcspn(after.start, ":.)]-"), "0123456789"))
		return STRENGTH_NONE;
	return matches(forms, FORM_EVENT, before) ? STRENGTH_MENTION : STRENGTH_LONE_LOG;
}

static void read_log(struct forms *forms, struct span line, struct sighting *sighting)
{
	static const enum form best_first[] = { FORM_GLOBAL_STEP, FORM_STEP, FORM_BATCH };

	FOREACH_ARRAY(form, best_first) {
		size_t from = 0;
		for (int i = 0; i < CANDIDATES_PER_LINE_MAX; i++) {
			if (sighting->log.found || search(forms, code_of(forms, *form), line, from) < 0)
				break;
			struct span match = group(forms, line, 0);
			struct span number = group(forms, line, 1);
			note_log(sighting, number, weigh_log(forms, *form, line, match));
			from = (size_t)(match.start - line.start) + match.length;
		}
	}
}

static enum strength weigh_bar(struct forms *forms, enum form form, struct span title, struct span rest)
{
	if (form == FORM_KERAS) { /* predict() and downloads show times, but no metric */
		if (matches(forms, FORM_METRIC, rest))
			return STRENGTH_TRAINING_BAR;
		return rest.length == 0 ? STRENGTH_UNNAMED_BAR : STRENGTH_NONE;
	}
	if (matches(forms, FORM_SIDE_WORK, title))
		return STRENGTH_NONE;
	if (memmem(title.start, title.length, "poch", 4) && !matches(forms, FORM_EPOCH, title))
		return STRENGTH_NONE; /* it counts epochs */

	/* What follows the bracket is another message, printed on the bar's line. */
	rest.length = strcspn(rest.start, "]");
	if (matches(forms, FORM_TRAINING_TITLE, title) || matches(forms, FORM_METRIC, rest))
		return STRENGTH_TRAINING_BAR;
	return strspn(title.start, " ") >= title.length ? STRENGTH_UNNAMED_BAR : STRENGTH_NONE;
}

static int64_t seconds_on_bar(const struct forms *forms, struct span line)
{
	int64_t seconds = 0;

	for (size_t i = BAR_HOURS; i <= BAR_SECONDS; i++) {
		int64_t part = number_in(group(forms, line, i));
		seconds = seconds * 60 + MIN(MAX(part, 0), INT32_MAX);
	}
	return seconds;
}

/* Returns the part of the line that may still hold a log's step. */
static struct span read_bar(struct forms *forms, enum form form, struct span line, struct sighting *sighting)
{
	struct span title = group(forms, line, BAR_TITLE);
	struct span rest = group(forms, line, BAR_REST);
	struct bar bar = {
		.count = number_in(group(forms, line, BAR_COUNT)),
		.total = number_in(group(forms, line, BAR_TOTAL)),
		.seconds = seconds_on_bar(forms, line),
		.epoch = NO_NUMBER,
		.keras = form == FORM_KERAS,
	};

	if (matches(forms, FORM_EPOCH, title))
		bar.epoch = number_in(group(forms, title, 1));
	/* Lightning counts from 0, and a resumed run shows it only by the look of its bar. */
	sighting->epochs_from_zero =
		bar.epoch == 0 || form == FORM_RICH || strstr(rest.start, "v_num=") ||
		(text_after_prefix(line.start, "Training: ") && bar.count == 0 && bar.total == NO_NUMBER);

	bar.strength = bar.count == NO_NUMBER ? STRENGTH_NONE : weigh_bar(forms, form, title, rest);
	sighting->bar = bar;
	return bar.strength == STRENGTH_NONE ? whole(rest.start + strcspn(rest.start, "]")) : line;
}

static void read_common_forms(struct forms *forms, struct span line, struct sighting *sighting)
{
	static const enum form bars[] = { FORM_KERAS, FORM_RICH, FORM_TQDM };

	if (matches(forms, FORM_LAUNCHER_PREFIX, line))
		line = whole(line.start + group(forms, line, 0).length);
	sighting->indented = text_after_prefix(line.start, "  ");
	if (!matches(forms, FORM_WORTH_READING, line) || matches(forms, FORM_NOT_A_LOG, line))
		return;

	sighting->source_follows = matches(forms, FORM_SOURCE_FOLLOWS, line);
	sighting->training_over = strstr(line.start, "'train_runtime'"); /* the Trainer's summary */
	sighting->counts_samples = matches(forms, FORM_SAMPLES, line);
	if (matches(forms, FORM_EPOCH_HEADING, line))
		sighting->epoch_heading = number_in(group(forms, line, 1));
	FOREACH_ARRAY(form, bars)
		if (matches(forms, *form, line)) {
			line = read_bar(forms, *form, line, sighting);
			break;
		}
	read_log(forms, line, sighting);
}

struct sighting forms_read(struct forms *forms, const char *line)
{
	struct sighting sighting = { .epoch_heading = NO_NUMBER };

	if (forms->user)
		read_user_pattern(forms, whole(line), &sighting);
	else
		read_common_forms(forms, whole(line), &sighting);
	return sighting;
}
