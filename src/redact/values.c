/* What a value says about itself. */
#include "secrets.h"

/* Base64 may start with a slash too. */
static bool is_path(const char *value)
{
	if (text_after_prefix(value, "./") || text_after_prefix(value, "~/"))
		return true;
	if (value[0] != '/')
		return false;

	AUTO(free_string) char *top = text_copy_n(value, 1 + strcspn(value + 1, "/"));
	return strchr(value, '.') || access(top, F_OK) == 0;
}

#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_."

/* A variable's name, or the code that reads one, as in a traceback. */
static bool is_reference(const char *value)
{
	static const char *const starts[] = { "[redacted", "${", "$(", "self.", "args.", "%s", "%r", "%(" };
	size_t name_length = strspn(value, IDENTIFIER);
	const char *rest = value + name_length;

	FOREACH_ARRAY(start, starts)
		if (text_after_prefix(value, *start))
			return true;
	if (value[0] == '{' && strchr("}![(", value[1 + strspn(value + 1, IDENTIFIER)]))
		return true;
	if (name_length > 2 && (*rest == '(' || *rest == '[') &&
	    rest[1 + strspn(rest + 1, IDENTIFIER "(*")] == '\0')
		return true;
	return value[0] == '$' && value[1 + strspn(value + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] == '\0';
}

bool value_may_be_secret(const char *value)
{
	static const char *const harmless[] = { "",        "true",     "false",   "none",   "null",  "yes",
		                                "no",      "0",        "1",       "bearer", "basic", "token",
		                                "missing", "required", "invalid", "not",    "str",   "unset",
		                                "expired", "failed",   "denied" };

	FOREACH_ARRAY(word, harmless)
		if (strcasecmp(*word, value) == 0)
			return false;
	return !(value[0] == '<' && text_has_suffix(value, ">")) && !is_reference(value) && !is_path(value);
}

bool value_is_plain_word(const char *value)
{
	size_t length = strspn(value, IDENTIFIER);

	return value[length] == '\0' && (length < UNMISTAKABLE_LENGTH || strpbrk(value, "_."));
}

/* Most keys in a training job are a dictionary's, as in --caption-key text. */
static bool may_name_a_field(const char *name)
{
	static const char *const telling[] = { "api", "secret", "access", "private", "auth" };
	size_t length = strlen(name);

	FOREACH_ARRAY(word, telling)
		if (strcasestr(name, *word))
			return false;
	return length >= strlen("key") && strcasecmp(name + length - strlen("key"), "key") == 0;
}

bool setting_is_secret(const char *name, const char *value)
{
	return redact_is_secret_name(name) && value_may_be_secret(value) &&
	       !(may_name_a_field(name) && value_is_plain_word(value));
}
