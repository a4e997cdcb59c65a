#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

#include "secrets.h"

/* A shorter value would be found in innocent text, so it is removed only beside its name. */
#define LEARNT_LENGTH_MIN 6
/* From this length, a value is removed even from the middle of a word. */
#define UNMISTAKABLE_LENGTH 12
/* So much of a secret's start or end, at the edge of a line that was cut, gives it away. */
#define FRAGMENT_LENGTH_MIN 8
#define LEARNT_COUNT_MAX 512

enum rule_kind {
	RULE_SHAPE, /* group 1 is the secret */
	RULE_NAMED, /* group 2 is, if group 1 is a secret's name */
};

#define VALUE "(?|\\\\?\"([^\"\\\\]++(?:\\\\[^\"][^\"\\\\]*+)*+)|'([^']++)|([^\\s\"'=:][^\\s\"']*+))"
#define NOT_AFTER_WORD "(?<![A-Za-z0-9_])"

static const struct rule {
	enum rule_kind kind;
	const char *pattern;
} rules[] = {
	/* Up to the last @, since people leave those in passwords unescaped. */
	{ RULE_SHAPE, "://[^\\s/:@]*+:(?!\\d+/)([^\\s\"']+?)@(?=[^\\s@/\"']*+(?:[\\s/\"']|$))" },
	{ RULE_SHAPE, "://([\\w-]{20,}+)(?::[\\w-]*+)?@" },
	{ RULE_SHAPE, "(?i)[?&](?:[\\w-]*(?:signature|credential|token|secret|password|api_?key)|sig|key|"
	              "awsaccesskeyid)=([^\\s&\"'<>]++)" },
	{ RULE_SHAPE, "(?:hooks\\.slack\\.com/services|discord(?:app)?\\.com/api/webhooks)/([\\w/-]++)" },
	{ RULE_SHAPE, "(?i)authorization[\"']?[:=] *+b?[\"']?(?:bearer|basic|token|digest|negotiate|apikey) "
	              "++([^\\s\"']++)" },
	{ RULE_SHAPE, "(?i)\\bbearer ++((?=[a-z]*+[\\d_.-]\\w)[\\w.~+/=-]{8,}+)" },
	{ RULE_SHAPE, "(?i)\\bcookie: ++(\\w++=[^\"'\\n]++)" },
	{ RULE_SHAPE, "\\bcurl\\b[^|;&\\n]{0,300}? (?:-u ?|--user[ =])[\"']?[^\\s:]++:([^\\s\"']++)" },
	{ RULE_SHAPE, "(?:\\bwandb login (?:--\\S++ )*+|--key[ =])((?=[a-z_]*+\\d)[\\w-]{20,}+)(?![./])" },
	{ RULE_SHAPE, "\\b(?:sshpass|(?:docker|podman) login(?: \\S++){0,4}?) -p ?([^\\s\"']++)" },
	{ RULE_SHAPE, NOT_AFTER_WORD
	  "((?:hf|api_org|gh[pousr]|gsk|npm|r8)_(?=[a-z]*+[A-Z0-9]|[a-z]{30})[A-Za-z0-9]{20,}+|"
	  "(?:github_pat_|glpat-|xox[abeprs]-|xapp-|wandb_v1_|pypi-AgE|nvapi-|ya29\\.|[sr]k_live_)[\\w-]{10,}"
	  "+|"
	  "sk-(?=[a-z_-]*+[A-Z0-9]|[a-z]{30})(?=[\\w-]*?[A-Za-z0-9]{16})[\\w-]{20,}+|(?:AKIA|ASIA)[A-Z0-9]{"
	  "16}\\b|AIza[\\w-]{30,}+|"
	  "eyJ[\\w-]{8,}+\\.[\\w-]{8,}+(?:\\.[\\w-]*+)?)" },
	/* A key within one string, as in a variable or in JSON. */
	{ RULE_SHAPE, "-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[^-]++|-(?!----))++)" },
	{ RULE_NAMED,
	  "(?<![\\w.-])([A-Za-z_.-][\\w.-]{1,80}+)(?:\\\\?[\"'])?(?: ?= ?|: *+)(?:b(?=[\"']))?" VALUE },
	/* Also as Python prints a list of arguments. */
	{ RULE_NAMED, "(?<![\\w-])(--?[A-Za-z][\\w.-]{1,80}+)(?:[\"'],)? ++(?![\"']?-)" VALUE },
};

struct secrets {
	pcre2_code *codes[COUNT(rules)];
	pcre2_match_data *match;
	struct strings learnt;
};

struct range {
	size_t start;
	size_t end;
};

struct ranges {
	struct range *items;
	size_t count;
};

struct secrets *secrets_new(void)
{
	struct secrets *secrets = NEW(struct secrets);

	/* The patterns are fixed, so only memory can be lacking. Nothing may be stored unredacted then. */
	for (size_t i = 0; i < COUNT(rules); i++) {
		int error = 0;
		PCRE2_SIZE offset = 0;
		secrets->codes[i] = pcre2_compile((PCRE2_SPTR)rules[i].pattern, PCRE2_ZERO_TERMINATED, 0,
		                                  &error, &offset, NULL);
		if (!secrets->codes[i])
			out_of_memory();
		pcre2_jit_compile(secrets->codes[i], PCRE2_JIT_COMPLETE);
	}
	secrets->match = pcre2_match_data_create(3, NULL);
	if (!secrets->match)
		out_of_memory();
	return secrets;
}

void secrets_free(struct secrets **secrets)
{
	FOREACH_ARRAY(code, (*secrets)->codes)
		pcre2_code_free(*code);
	pcre2_match_data_free((*secrets)->match);
	strings_clear(&(*secrets)->learnt);
	free(TAKE(*secrets));
}

bool value_may_be_secret(const char *value, size_t length)
{
	static const char *const harmless[] = { "true",  "false",   "none",     "null",    "yes",
		                                "no",    "0",       "1",        "bearer",  "basic",
		                                "token", "missing", "required", "invalid", "not",
		                                "str",   "unset",   "expired",  "failed",  "denied" };

	if (length == 0 || text_after_prefix(value, "[redacted") || text_after_prefix(value, "${") ||
	    text_after_prefix(value, "$(") || text_after_prefix(value, "os.environ") ||
	    text_after_prefix(value, "os.getenv") || text_after_prefix(value, "args.") ||
	    (value[0] == '<' && value[length - 1] == '>'))
		return false;
	if (value[0] == '$' && length > 1 && strspn(value + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") >= length - 1)
		return false;
	FOREACH_ARRAY(word, harmless)
		if (strlen(*word) == length && strncasecmp(*word, value, length) == 0)
			return false;
	return true;
}

/* Base64 may start with a slash too. */
bool value_is_path(const char *value)
{
	if (text_after_prefix(value, "./") || text_after_prefix(value, "~/"))
		return true;
	if (value[0] != '/')
		return false;

	AUTO(free_string) char *top = text_copy_n(value, 1 + strcspn(value + 1, "/"));
	return strchr(value, '.') || access(top, F_OK) == 0;
}

void secrets_learn_value(struct secrets *secrets, const char *value, size_t length)
{
	if (length < LEARNT_LENGTH_MIN || secrets->learnt.count >= LEARNT_COUNT_MAX ||
	    !value_may_be_secret(value, length))
		return;

	AUTO(free_string) char *copy = text_copy_n(value, length);
	if (!value_is_path(copy) && !strings_contain(&secrets->learnt, copy))
		strings_take(&secrets->learnt, TAKE(copy));
}

static bool is_quote(char character)
{
	return character == '"' || character == '\'';
}

/* An unquoted value takes in the punctuation of the list or call around it. */
static struct range without_punctuation(const char *text, struct range value)
{
	while (!is_quote(text[value.start - 1]) && value.end > value.start &&
	       strchr(",;)]}\\", text[value.end - 1]))
		value.end--;
	return value;
}

static bool names_a_secret(const char *text, struct range name, struct range value)
{
	AUTO(free_string) char *name_text = text_copy_n(text + name.start, name.end - name.start);
	const char *start = text + value.start;
	size_t length = value.end - value.start;

	if (!redact_is_secret_name(name_text) || !value_may_be_secret(start, length))
		return false;
	/* A file and its line, or its error: /src/auth:12, "~/.cache/token: No such file" */
	if (name.start > 0 && text[name.start - 1] == '/' && text[name.end] != '=')
		return false;
	/* A language model's token is a word or a small number. */
	if (strcasecmp(name_text, "token") == 0 && length < FRAGMENT_LENGTH_MIN)
		return false;

	AUTO(free_string) char *value_text = text_copy_n(start, length);
	return !value_is_path(value_text);
}

static void find_by_rule(struct secrets *secrets, size_t index, const char *text, size_t length,
                         struct ranges *found)
{
	const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(secrets->match);
	size_t from = 0;

	while (pcre2_match(secrets->codes[index], (PCRE2_SPTR)text, length, from, 0, secrets->match, NULL) >
	       0) {
		struct range first = { bounds[2], bounds[3] };

		/* The value of an innocent name may hold a secret one: --env=TOKEN=x. */
		from = first.end;
		if (rules[index].kind == RULE_SHAPE) {
			if (value_may_be_secret(text + first.start, first.end - first.start))
				*PUSH(found) = first;
			continue;
		}

		struct range value = without_punctuation(text, (struct range){ bounds[4], bounds[5] });
		if (names_a_secret(text, first, value)) {
			*PUSH(found) = value;
			from = value.end;
		}
	}
}

static void find_by_rules(struct secrets *secrets, const char *text, size_t length, struct ranges *found)
{
	for (size_t i = 0; i < COUNT(rules); i++)
		find_by_rule(secrets, i, text, length, found);
}

/* "password: incorrect" must not take that word out of every other line. */
static bool is_plain_word(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (!isalpha((unsigned char)text[i]) && text[i] != '_' && text[i] != '.')
			return false;
	return length < UNMISTAKABLE_LENGTH;
}

void secrets_learn_from_text(struct secrets *secrets, const char *text)
{
	struct ranges found = { 0 };

	find_by_rules(secrets, text, strlen(text), &found);
	FOREACH(range, &found)
		if (!is_plain_word(text + range->start, range->end - range->start))
			secrets_learn_value(secrets, text + range->start, range->end - range->start);
	free(found.items);
}

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static void find_whole(const char *secret, const char *text, struct ranges *found)
{
	size_t length = strlen(secret);

	for (const char *at = strstr(text, secret); at; at = strstr(at + length, secret)) {
		bool in_word = (at > text && is_word_character(at[-1])) || is_word_character(at[length]);
		if (length >= UNMISTAKABLE_LENGTH || !in_word)
			*PUSH(found) = (struct range){ (size_t)(at - text), (size_t)(at - text) + length };
	}
}

/* A line may have lost its end or its start in the middle of a secret. */
static void find_cut(const char *secret, const char *text, size_t length, struct ranges *found)
{
	size_t secret_length = strlen(secret);
	size_t end = text_has_suffix(text, "...") ? length - strlen("...") : length;
	size_t start = text_after_prefix(text, "...") ? strlen("...") : 0;

	for (size_t part = MIN(secret_length - 1, length); part >= FRAGMENT_LENGTH_MIN; part--) {
		if (part <= end && text[end - part] == secret[0] &&
		    memcmp(text + end - part, secret, part) == 0)
			*PUSH(found) = (struct range){ end - part, end };
		if (start + part <= length && text[start] == secret[secret_length - part] &&
		    memcmp(text + start, secret + secret_length - part, part) == 0)
			*PUSH(found) = (struct range){ start, start + part };
	}
}

static int compare_ranges(const void *a, const void *b)
{
	const struct range *first = a;
	const struct range *second = b;

	return (first->start > second->start) - (first->start < second->start);
}

void secrets_remove(struct secrets *secrets, char **text)
{
	struct ranges found = { 0 };
	size_t length = strlen(*text);

	find_by_rules(secrets, *text, length, &found);
	FOREACH(secret, &secrets->learnt) {
		find_whole(*secret, *text, &found);
		find_cut(*secret, *text, length, &found);
	}
	if (!found.items)
		return;

	struct buffer clean = { 0 };
	size_t done = 0;
	qsort(found.items, found.count, sizeof(*found.items), compare_ranges);
	FOREACH(range, &found) {
		if (range == found.items || range->start > done) {
			buffer_add(&clean, *text + done, range->start - done);
			buffer_add_text(&clean, REDACTED);
		}
		done = MAX(done, range->end);
	}
	buffer_add_text(&clean, *text + done);
	text_replace(text, buffer_take(&clean));
	free(found.items);
}
