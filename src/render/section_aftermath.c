/* The other processes: those that failed alike, and those whose end followed. */
#include <inttypes.h>

#include <spotter/model/hang.h>

#include "sections.h"
#include "words.h"

#define COMMAND_WIDTH_MAX 36

void draw_others(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	AUTO(strings_clear) struct strings names = { 0 };

	FOREACH(other, &incident->others)
		strings_take(&names, words_process(other->process.pid, other->process.rank));
	if (names.count == 0 || (incident->hang && incident->hang->groups.count > 0))
		return;

	AUTO(free_string) char *list = strings_join(&names, ", ");
	AUTO(free_string)
	char *words = text_format("%zu other process%s%s: %s", names.count, names.count == 1 ? "" : "es",
	                          incident->kind == INCIDENT_CRASH ? " crashed in the same way" : "", list);
	screen_start_field(screen, "Also");
	screen_wrap(screen, STYLE_PLAIN, words, room);
}

/* Whole words only, if even one fits. */
static char *fit_command(const char *command, size_t width)
{
	AUTO(free_string) char *fitted = text_fit_start(command, width);
	const char *space = strrchr(fitted, ' ');

	if (text_width(command) <= width || !space)
		return TAKE(fitted);
	return text_format("%.*s ...", (int)(space - fitted), fitted);
}

static char *describe_consequence(const struct consequence *consequence, bool full)
{
	AUTO(free_string) char *who = words_process(consequence->pid, consequence->rank);
	AUTO(free_string) char *command = words_command(&consequence->command, full);
	AUTO(free_string) char *fitted = fit_command(command, full ? UNLIMITED : COMMAND_WIDTH_MAX);
	const char *summary = consequence->summary ? consequence->summary : "ended";

	if (consequence->host && full && consequence->incident)
		return text_format("%s on %s %s (incident %s)", who, consequence->host, summary,
		                   consequence->incident);
	if (consequence->host && consequence->rank.known)
		return text_format("rank %" PRId64 " on %s %s", consequence->rank.value, consequence->host,
		                   summary);
	if (consequence->host)
		return text_format("%s on %s %s", who, consequence->host, summary);
	if (consequence->rank.known && !full)
		return text_format("%s %s", who, summary);
	if (fitted[0] == '\0')
		return text_format("%s %s", consequence->main ? "the main process" : who, summary);
	return text_format("%s (%s) %s", fitted, consequence->main && !full ? "the main process" : who,
	                   summary);
}

void draw_consequences(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	AUTO(strings_clear) struct strings items = { 0 };
	/* In order of time, unless that would leave out how the job itself ended. */
	bool main_first = incident->consequences.count > room;

	FOREACH(consequence, &incident->consequences)
		if (main_first && consequence->main)
			strings_take(&items, describe_consequence(consequence, report->options->full));
	FOREACH(consequence, &incident->consequences)
		if (!main_first || !consequence->main)
			strings_take(&items, describe_consequence(consequence, report->options->full));
	screen_list(screen, "Then", &items, room);
}
