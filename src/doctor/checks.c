/* A list of checks, and its JSON form. */
#include "internal.h"

const char *const check_state_names[] = {
	[CHECK_OK] = "ok", [CHECK_WARNING] = "warning", [CHECK_FAILED] = "failed", NULL
};

struct check *check_add(struct checks *checks, const char *id, enum check_state state, const char *format,
                        ...)
{
	struct check *check = PUSH(checks);
	va_list arguments;

	va_start(arguments, format);
	*check = (struct check){ .id = text_copy(id),
		                 .state = state,
		                 .summary = text_vformat(format, arguments) };
	va_end(arguments);
	return check;
}

void check_advise(struct check *check, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	strings_take(&check->advice, text_vformat(format, arguments));
	va_end(arguments);
}

size_t checks_count(const struct checks *checks, enum check_state state)
{
	size_t count = 0;

	FOREACH(check, checks)
		count += check->state == state;
	return count;
}

void checks_clear(struct checks *checks)
{
	FOREACH(check, checks) {
		free(check->id);
		free(check->summary);
		strings_clear(&check->advice);
	}
	free(checks->items);
	*checks = (struct checks){ 0 };
}

static json_t *json_of_text(const char *text)
{
	AUTO(free_string) char *valid = text_valid_utf8(text, strlen(text));

	return json_string(valid);
}

json_t *checks_to_json(const struct checks *checks)
{
	json_t *list = json_array();

	FOREACH(check, checks) {
		json_t *advice = json_array();

		FOREACH(sentence, &check->advice)
			json_array_append_new(advice, json_of_text(*sentence));
		json_array_append_new(list, json_pack("{ss ss so so}", "id", check->id, "state",
		                                      check_state_names[check->state], "summary",
		                                      json_of_text(check->summary), "advice", advice));
	}
	return list;
}

void checks_add_from_json(struct checks *checks, const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *id = NULL;
		const char *state = NULL;
		const char *summary = NULL;
		json_t *advice = NULL;

		if (json_unpack(json_array_get(list, i), "{ss ss ss so}", "id", &id, "state", &state,
		                "summary", &summary, "advice", &advice) < 0)
			continue;
		struct check *check =
			check_add(checks, id, (enum check_state)enum_from_name(check_state_names, state),
		                  "%s", summary);
		for (size_t j = 0; j < json_array_size(advice); j++)
			strings_add(&check->advice, json_string_value(json_array_get(advice, j)));
	}
}
