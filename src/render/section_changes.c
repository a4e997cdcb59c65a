/* What changed since the job last worked. */
#include <inttypes.h>

#include <spotter/render/diff.h>

#include "sections.h"

#define ID_DIGITS 8

void draw_changes(struct screen *screen, const struct report *report, size_t room)
{
	if (report->incident->kind == INCIDENT_SNAPSHOT)
		return;

	const struct incident *incident = report->incident;
	const struct software_changes *changes = incident->changes;
	size_t shown = 0;

	if (!changes || !changes->good_run)
		return;
	if (changes->total == 0) {
		if (changes->complete)
			screen_field(screen, "Changed", STYLE_PLAIN,
			             "No library, package or variable since it last worked (run %.*s)",
			             ID_DIGITS, changes->good_run);
		return;
	}
	FOREACH(change, &changes->differences) {
		if (shown > 0 && (shown + 1 >= room ||
		                  (change->incidental && change->after_path && !report->options->full)))
			break;
		AUTO(free_string) char *text = render_change(change);
		screen_field(screen, "Changed", STYLE_PLAIN, "%s", text);
		shown++;
	}

	int64_t more = changes->total - (int64_t)shown;
	AUTO(free_string) char *rest = more > 0 ? text_format("and %" PRId64 " more ", more) : text_copy("");
	screen_field(screen, "Changed", STYLE_DIM, "%ssince it last worked: spotter diff %.*s %.*s", rest,
	             ID_DIGITS, changes->good_run, ID_DIGITS, incident->run ? incident->run : "");
}
