#include "rules.h"

bool conclude(struct finding *finding, enum confidence confidence, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	text_replace(&finding->summary, text_vformat(format, arguments));
	va_end(arguments);
	finding->confidence = confidence;
	return true;
}

void add_evidence(struct finding *finding, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	strings_take(&finding->evidence, text_vformat(format, arguments));
	va_end(arguments);
}

void add_advice(struct finding *finding, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	strings_take(&finding->advice, text_vformat(format, arguments));
	va_end(arguments);
}

bool signal_is(const struct incident *incident, const char *name, const char *code)
{
	return incident->signal && text_equal(incident->signal->name, name) &&
	       (!code || text_equal(incident->signal->code, code));
}

const struct frames *failing_stack(const struct incident *incident)
{
	static const struct frames none;
	return incident->threads.count > 0 ? &incident->threads.items[0].frames : &none;
}

const struct frame *stack_find(const struct frames *frames, size_t depth, const char *const *patterns,
                               size_t count)
{
	for (size_t i = 0; i < MIN(depth, frames->count); i++)
		if (text_matches_any(frames->items[i].function, patterns, count))
			return &frames->items[i];
	return NULL;
}

const char *output_find(const struct incident *incident, size_t depth, const char *text)
{
	const struct strings *output = &incident->output;

	for (size_t i = 1; i <= MIN(depth, output->count); i++)
		if (strstr(output->items[output->count - i], text))
			return output->items[output->count - i];
	return NULL;
}
