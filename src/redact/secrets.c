#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

#include "secrets.h"

/* A shorter value would be found in innocent text, so it is removed only beside its name. */
#define LEARNT_LENGTH_MIN 6
/* So much of a secret's start or end, at the edge of a line that was cut, gives it away. */
#define FRAGMENT_LENGTH_MIN 8
#define FRAGMENT_LENGTH_MAX KIB
#define LEARNT_COUNT_MAX 512
/* Making machine code of a pattern takes as long as searching about so much without. */
#define BYTES_WORTH_JIT (8 * KIB)

enum rule_kind {
	RULE_SHAPE, /* group 1 is the secret */
	RULE_NAMED, /* the VALUE that follows is, if group 1 is a secret's name */
};

#define VALUE "(?|\\\\?\"([^\"\\\\]++(?:\\\\[^\"][^\"\\\\]*+)*+)|'([^']++)|([^\\s\"'=:][^\\s\"']*+))"
#define NOT_AFTER_WORD "(?<![A-Za-z0-9_])"

static const struct rule {
	enum rule_kind kind;
	const char *pattern;
} rules[] = {
	/* Up to the last @, since people leave those in passwords unescaped. */
	{ RULE_SHAPE, "://[^\\s/:@]*+:(?!\\d+/)([^\\s\"']{1,1000}?)@(?=[^\\s@/\"']*+(?:[\\s/\"']|$))" },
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
	  "sk-(?=[a-z_-]{0,40}+[A-Z0-9]|[a-z]{30})(?=[\\w-]{0,40}?[A-Za-z0-9]{16})[\\w-]{20,}+|(?:AKIA|ASIA)["
	  "A-Z0-9]{"
	  "16}\\b|AIza[\\w-]{30,}+|"
	  "eyJ[\\w-]{8,1000}+\\.[\\w-]{8,}+(?:\\.[\\w-]*+)?)" },
	/* A key within one string, as in a variable or in JSON. */
	{ RULE_SHAPE, "-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[^-]++|-(?!----))++)" },
	{ RULE_NAMED, "(?<![\\w.-])([A-Za-z_.-][\\w.-]{1,80}+)(?:\\\\?[\"'])?(?: ?= ?|: *+)(?:b(?=[\"']))?" },
	/* Also as Python prints a list of arguments. */
	{ RULE_NAMED, "(?<![\\w-])(--?[A-Za-z][\\w.-]{1,80}+)(?:[\"'],)? ++(?![\"']?-)" },
};

/* These last as long as the process. */
static struct matcher {
	pcre2_code *code;
	size_t searched;
} matchers[COUNT(rules)], value_matcher;

struct secrets {
	pcre2_match_data *match;
	struct strings learnt;
	struct text_set innocent; /* by every rule. Thousands of frames share a few hundred texts. */
};

struct range {
	size_t start;
	size_t end;
};

struct ranges {
	struct range *items;
	size_t count;
};

/* The patterns are fixed, so only memory can be lacking. Nothing may be stored unredacted then. */
static pcre2_code *compile(const char *pattern, uint32_t options)
{
	int error = 0;
	PCRE2_SIZE offset = 0;
	pcre2_code *code =
		pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &error, &offset, NULL);

	if (!code)
		out_of_memory();
	return code;
}

struct secrets *secrets_new(void)
{
	struct secrets *secrets = NEW(struct secrets);

	for (size_t i = 0; i < COUNT(rules); i++)
		matchers[i].code = matchers[i].code ?: compile(rules[i].pattern, 0);
	value_matcher.code = value_matcher.code ?: compile(VALUE, PCRE2_ANCHORED);
	secrets->match = pcre2_match_data_create(2, NULL);
	if (!secrets->match)
		out_of_memory();
	return secrets;
}

void secrets_free(struct secrets **secrets)
{
	pcre2_match_data_free((*secrets)->match);
	strings_clear(&(*secrets)->learnt);
	text_set_clear(&(*secrets)->innocent);
	free(TAKE(*secrets));
}

void secrets_learn_value(struct secrets *secrets, const char *value, size_t length)
{
	AUTO(free_string) char *copy = text_copy_n(value, length);

	if (length >= LEARNT_LENGTH_MIN && secrets->learnt.count < LEARNT_COUNT_MAX &&
	    value_may_be_secret(copy) && !strings_contain(&secrets->learnt, copy))
		strings_take(&secrets->learnt, TAKE(copy));
}

size_t secrets_count(const struct secrets *secrets)
{
	return secrets->learnt.count;
}

bool secrets_overflowed(const struct secrets *secrets)
{
	return secrets->learnt.count == LEARNT_COUNT_MAX;
}

static char *text_of_range(const char *text, struct range range)
{
	return text_copy_n(text + range.start, range.end - range.start);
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

/* Gives the first group, and where the match ended. */
static bool search(struct secrets *secrets, struct matcher *matcher, const char *text, size_t length,
                   size_t *position, struct range *ret)
{
	const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(secrets->match);

	if (matcher->searched < BYTES_WORTH_JIT) {
		matcher->searched += length - *position;
		/* Where it is refused, matching is only slower. */
		if (matcher->searched >= BYTES_WORTH_JIT)
			pcre2_jit_compile(matcher->code, PCRE2_JIT_COMPLETE);
	}
	int r = pcre2_match(matcher->code, (PCRE2_SPTR)text, length, *position, 0, secrets->match, NULL);
	/* A search that failed must not pass for one that found nothing. */
	if (r == PCRE2_ERROR_JIT_STACKLIMIT)
		r = pcre2_match(matcher->code, (PCRE2_SPTR)text, length, *position, PCRE2_NO_JIT,
		                secrets->match, NULL);
	if (r == PCRE2_ERROR_NOMEMORY)
		out_of_memory();
	if (r <= 0)
		return false;
	*position = bounds[1];
	*ret = (struct range){ bounds[2], bounds[3] };
	return true;
}

static bool names_a_secret(const char *text, struct range range, const char *name)
{
	/* A file and its line, or its error: /src/auth:12, "~/.cache/token: No such file" */
	bool is_file = range.start > 0 && text[range.start - 1] == '/' && text[range.end] != '=';

	return !is_file && redact_is_secret_name(name);
}

static void find_by_rule(struct secrets *secrets, size_t index, const char *text, size_t length,
                         struct ranges *found)
{
	struct range range = { 0 };

	for (size_t position = 0; search(secrets, &matchers[index], text, length, &position, &range);) {
		AUTO(free_string) char *first = text_of_range(text, range);

		if (rules[index].kind == RULE_SHAPE) {
			if (value_may_be_secret(first))
				*PUSH(found) = range;
		} else if (names_a_secret(text, range, first) &&
		           search(secrets, &value_matcher, text, length, &position, &range)) {
			range = without_punctuation(text, range);

			/* A language model's token is a word or a small number. */
			AUTO(free_string) char *value = text_of_range(text, range);
			bool is_model_token =
				strcasecmp(first, "token") == 0 && strlen(value) < FRAGMENT_LENGTH_MIN;
			if (!is_model_token && setting_is_secret(first, value))
				*PUSH(found) = range;
		}
	}
}

static void find_by_rules(struct secrets *secrets, const char *text, bool by_name, struct ranges *found)
{
	struct ranges unwanted = { 0 };
	size_t length = strlen(text);

	if (text_set_has(&secrets->innocent, text))
		return;
	for (size_t i = 0; i < COUNT(rules); i++)
		find_by_rule(secrets, i, text, length,
		             by_name || rules[i].kind != RULE_NAMED ? found : &unwanted);
	if (found->count + unwanted.count == 0)
		text_set_add(&secrets->innocent, text);
	free(unwanted.items);
}

void secrets_learn_from_text(struct secrets *secrets, const char *text)
{
	struct ranges found = { 0 };

	find_by_rules(secrets, text, true, &found);
	FOREACH(range, &found) {
		/* "password: incorrect" must not take that word out of every other line. */
		AUTO(free_string) char *value = text_of_range(text, *range);
		if (!value_is_plain_word(value))
			secrets_learn_value(secrets, value, strlen(value));
	}
	free(found.items);
}

static bool continues_name(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '/';
}

static void find_whole(const char *secret, const char *text, struct ranges *found)
{
	size_t length = strlen(secret);

	for (const char *at = strstr(text, secret); at; at = strstr(at + length, secret)) {
		bool in_word = (at > text && continues_name(at[-1])) || continues_name(at[length]);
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

	size_t longest = MIN(secret_length - 1, FRAGMENT_LENGTH_MAX);

	for (size_t part = MIN(longest, length); part >= FRAGMENT_LENGTH_MIN; part--) {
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

	return COMPARE(first->start, second->start);
}

static void remove_found(struct secrets *secrets, char **text, bool by_name)
{
	struct ranges found = { 0 };
	size_t length = strlen(*text);

	find_by_rules(secrets, *text, by_name, &found);
	FOREACH(secret, &secrets->learnt) {
		find_whole(*secret, *text, &found);
		find_cut(*secret, *text, length, &found);
	}
	if (!found.items)
		return;

	struct buffer clean = { 0 };
	size_t done = 0;
	SORT(&found, compare_ranges);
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

void secrets_remove(struct secrets *secrets, char **text)
{
	remove_found(secrets, text, true);
}

void secrets_remove_unnamed(struct secrets *secrets, char **text)
{
	remove_found(secrets, text, false);
}
