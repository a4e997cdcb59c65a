#include <ctype.h>
#include <strings.h>

#include "names.h"

#define DIGITS "0123456789"
#define SEPARATORS "_-=.: "
/* Longer numbers are times or hashes. */
#define STEP_DIGITS_MAX 12
#define BARE_STEP_DIGITS_MAX 9

/* Each word has a space on both sides. */
static const char step_words[] = " step steps globalstep iter iters iteration update updates ba ";
static const char epoch_words[] = " epoch epochs ep e ";
static const char rank_words[] = " rank shard ";
static const char checkpoint_words[] = " checkpoint ckpt chkpt chk ckp snapshot snap save state ";
static const char model_words[] = " model weights params net ";
static const char last_words[] = " last latest ";
static const char part_words[] = " optimizer optim scheduler scaler rng ema ";
static const char data_words[] = " data dataset features embeddings labels predictions samples cache tokens ";
static const char temporary_words[] = " tmp temp part partial incomplete tempstate ";
static const char checkpoint_extensions[] =
	" pt pth ckpt chkpt checkpoint safetensors keras msgpack pdparams nemo gguf ";
static const char other_extensions[] =
	" log out err txt md json jsonl yaml yml toml ini cfg conf csv tsv xml html prototxt pbtxt meta py "
	"pyc sh "
	"ipynb c so png jpg jpeg gif bmp tif tiff webp svg pdf wav flac mp3 mp4 avi parquet arrow tfrecord "
	"tfrecords mdb lock pid done md5 sha256 wandb ";

struct word {
	const char *start;
	size_t length;
};

static bool is_among(struct word word, const char *list)
{
	for (const char *space = list; word.length > 0 && space[1]; space = strchr(space + 1, ' '))
		if (strncasecmp(space + 1, word.start, word.length) == 0 && space[word.length + 1] == ' ')
			return true;
	return false;
}

static struct word word_at(const char *text)
{
	struct word word = { .start = text };

	while (isalpha((unsigned char)text[word.length]))
		word.length++;
	return word;
}

static struct word extension_of(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? (struct word){ dot + 1, strlen(dot + 1) } : (struct word){ name, 0 };
}

bool name_is_set_aside(const char *name)
{
	for (const char *at = name; (at = strstr(at, SET_ASIDE_SUFFIX)); at++) {
		const char *rest = at + strlen(SET_ASIDE_SUFFIX);
		if (rest[strspn(rest, DIGITS SEPARATORS)] == '\0')
			return true;
	}
	return false;
}

bool name_is_of_other_kind(const char *name)
{
	return is_among(extension_of(name), other_extensions) || strstr(name, "tfevents");
}

bool name_has_checkpoint_extension(const char *name)
{
	return is_among(extension_of(name), checkpoint_extensions);
}

/* As Python's tempfile and mktemp make them. */
static bool is_made_up(const char *name)
{
	static const char *const patterns[] = { "tmp????????", "tmp????????.*", "tmp??????", "tmp.*",
		                                ".tmp*" };

	return text_matches_any(name, patterns, COUNT(patterns));
}

/* The length of a date such as 2026-03-02 or 20260302, with any time after it, or 0. */
static size_t date_length(const char *text)
{
	bool compact = strspn(text, DIGITS) == strlen("20260302");

	if (text[0] != '2' || !text_matches(text, compact ? "20[1-9]?[01]?[0-3]*"
	                                                  : "20[0-9][0-9][-_.][01][0-9][-_.][0-3][0-9]*"))
		return 0;
	if (compact && text_after_prefix(text + strlen("2026"), "00"))
		return 0;
	return strspn(text, DIGITS SEPARATORS "T");
}

struct reading {
	const char *name;
	struct name_facts *facts;
	struct buffer series;
	struct word word;       /* the one just before, if no number came since */
	struct maybe bare_step; /* a number that does not say what it counts */
};

static void read_word(struct reading *reading, struct word word)
{
	struct name_facts *facts = reading->facts;
	bool first = word.start == reading->name;
	const char *rest = word.start + word.length;

	facts->like_checkpoint |= is_among(word, checkpoint_words) || is_among(word, model_words);
	facts->like_data |= is_among(word, data_words);
	facts->last |= is_among(word, last_words);
	facts->best |= is_among(word, " best ");
	facts->part |= (first || rest == strrchr(reading->name, '.')) && is_among(word, part_words);
	/* "temp0.7" is a temperature, and "part_1" a piece. */
	if (is_among(word, " tmp tempstate ") || (!first && !*rest && is_among(word, temporary_words)))
		facts->temporary = true;
	reading->word = word;
	buffer_add(&reading->series, word.start, word.length);
}

static void read_rank(struct reading *reading, const char *digits, size_t length)
{
	struct name_facts *facts = reading->facts;
	const char *count = text_after_prefix(digits + length, "-of-");

	facts->rank = known(strtoll(digits, NULL, 10));
	if (count)
		facts->shard_count = known(strtoll(count, NULL, 10));
	text_replace(&facts->rankless,
	             text_format("%.*s/%s", (int)(digits - reading->name), reading->name, digits + length));
}

static void read_whole_number(struct reading *reading, const char *digits, size_t length)
{
	struct name_facts *facts = reading->facts;
	struct word word = reading->word;
	struct word unit = word_at(digits + length);
	bool thousands = is_among(unit, " k ");
	struct maybe number = known(strtoll(digits, NULL, 10) * (thousands ? 1000 : 1));
	bool model = is_among(word, model_words);

	if (text_after_prefix(digits + length, "-of-") ||
	    (is_among(word, rank_words) && !strcasestr(reading->name, "lora")))
		read_rank(reading, digits, length);
	else if (is_among(word, step_words))
		facts->step = number;
	else if (is_among(word, epoch_words) || is_among(unit, " epoch epochs ") ||
	         text_after_prefix(reading->name, "hpc_ckpt_"))
		facts->epoch = number;
	else if (length <= BARE_STEP_DIGITS_MAX && !reading->bare_step.known &&
	         (unit.length == 0 || thousands || is_among(unit, step_words)) &&
	         (digits == reading->name || is_among(word, checkpoint_words) ||
	          (model && word.start + word.length < digits))) {
		reading->bare_step = number;
		facts->like_model = model;
	}
}

/* Returns its length. */
static size_t read_number(struct reading *reading, const char *digits)
{
	size_t length = strspn(digits, DIGITS);
	bool counted = is_among(reading->word, step_words) || is_among(reading->word, epoch_words);
	size_t date = counted ? 0 : date_length(digits);

	if (date > 0)
		length = date;
	else if (!counted && digits[length] == '.' && isdigit((unsigned char)digits[length + 1]))
		length += 1 + strspn(digits + length + 1, DIGITS);
	else if (length <= STEP_DIGITS_MAX)
		read_whole_number(reading, digits, length);

	/* A seed or the like tells experiments apart. */
	if (is_among(reading->word, " seed run exp fold trial v version "))
		buffer_add(&reading->series, digits, length);
	else
		buffer_add_text(&reading->series, "#");
	reading->word.length = 0;
	return length;
}

void name_read(const char *name, struct name_facts *ret)
{
	struct reading reading = { .name = name, .facts = ret };

	*ret = (struct name_facts){ .temporary = is_made_up(name) };
	for (const char *at = name; *at;) {
		struct word word = word_at(at);
		if (word.length > 0) {
			read_word(&reading, word);
			at += word.length;
		} else if (isdigit((unsigned char)*at)) {
			at += read_number(&reading, at);
		} else {
			buffer_add(&reading.series, at++, 1);
		}
	}
	if (!ret->step.known)
		ret->step = reading.bare_step;
	ret->like_checkpoint |= is_among(word_at(name), step_words) || is_among(word_at(name), " epoch ");
	ret->series = buffer_take(&reading.series);
}

void name_facts_clear(struct name_facts *facts)
{
	free(facts->series);
	free(facts->rankless);
	*facts = (struct name_facts){ 0 };
}
