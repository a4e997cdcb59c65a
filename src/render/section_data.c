/* The data that the failure may be about, the likeliest first. */
#include <spotter/cause.h>
#include <spotter/model/data.h>

#include "sections.h"

static const char *const sureness[] = {
	[CONFIDENCE_HINT] = "possibly",
	[CONFIDENCE_LIKELY] = "likely",
	[CONFIDENCE_CERTAIN] = "certainly",
};

static char *describe_candidate(const struct data_candidate *candidate, const char *directory)
{
	AUTO(free_string) char *name = data_candidate_name(candidate, directory);
	AUTO(free_string) char *place = data_candidate_place(candidate);
	struct buffer words = { 0 };

	buffer_addf(&words, "%s %s", sureness[candidate->confidence], name);
	if (place)
		buffer_addf(&words, ", %s", place);
	if (candidate->missing)
		buffer_add_text(&words, ", which does not exist");
	if (candidate->flaw || candidate->reason)
		buffer_addf(&words, ": %s%s", candidate->flaw ? "it " : "",
		            candidate->flaw ? candidate->flaw : candidate->reason);
	return buffer_take(&words);
}

/* Whether the candidate has been named above, or a better one has made it beside the point. */
static bool is_told(const struct incident *incident, const struct data_candidate *candidate)
{
	const struct data_candidate *best = data_best_candidate(incident);
	AUTO(free_string) char *name = data_candidate_name(candidate, incident->process.directory);

	if (candidate->source == DATA_SOURCE_FAULT_ADDRESS && !candidate->record.known)
		return true;
	if (best->oddity && best->confidence > CONFIDENCE_HINT && !candidate->oddity &&
	    candidate->confidence == CONFIDENCE_HINT)
		return true;
	FOREACH(finding, &incident->findings)
		if (finding->summary && strstr(finding->summary, name))
			return true;
	return false;
}

void draw_data(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	AUTO(strings_clear) struct strings lines = { 0 };

	/* A loader with no finding about it was a bystander. */
	if (!incident->data || report->options->full ||
	    (incident->data->pipeline && !cause_find(incident, "data-pipeline")))
		return;
	FOREACH(candidate, &incident->data->candidates)
		if (!is_told(incident, candidate))
			strings_take(&lines, describe_candidate(candidate, incident->process.directory));
	if (lines.count == 1 || (lines.count > 0 && room == 1)) {
		screen_start_field(screen, "Data");
		screen_wrap(screen, STYLE_PLAIN, lines.items[0], room);
	} else {
		screen_list(screen, "Data", &lines, room);
	}
}

void draw_all_data(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	const struct data_facts *data = report->incident->data;

	if (!data)
		return;
	FOREACH(candidate, &data->candidates) {
		AUTO(free_string) char *words = describe_candidate(candidate, NULL);
		screen_field(screen, "Data", STYLE_PLAIN, "%s", words);
	}
	FOREACH(note, &data->notes)
		screen_field(screen, "Data", STYLE_DIM, "%s", *note);
}
