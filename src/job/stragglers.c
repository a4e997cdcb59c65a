#include <spotter/model/hang.h>
#include <spotter/policy/hang_clock.h>

#include "stragglers.h"

#define RECENT_LINES 200
#define LOOK_INTERVAL (500 * MILLISECOND)
#define HOLD_MAX (8 * SECOND)
/* The ranks that give up after the first have nothing to add. */
#define SAME_FAILURE (1 * MINUTE)

static bool output_tells_of_timeout(const struct job *job)
{
	AUTO(strings_clear) struct strings lines = { 0 };

	relay_tail(job->attempt.relay, RECENT_LINES, &lines);
	FOREACH(line, &lines)
		if (hang_line_is_collective_timeout(*line))
			return true;
	return false;
}

static void release_ranks(struct job *job)
{
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->death.ranked && *casualty != job->attempt.debugged)
			(*casualty)->keep_held = false;
}

static bool has_peer(const struct look *look, struct maybe rank)
{
	FOREACH(incident, look)
		if (incident->process.rank.known && incident->process.rank.value != rank.value)
			return true;
	return false;
}

static void on_looks(struct job *job, const struct looks *looks, void *context)
{
	struct straggler_search *search = context;

	search->looking = false;
	if (search->attempt != current_attempt(job)->number)
		return;
	release_ranks(job);
	if (job->attempt.concluded || looks->count < 2 ||
	    !has_peer(&looks->items[looks->count - 1], search->rank) || suspect_sees_movement(looks))
		return;

	struct hang_facts *facts = NEW(struct hang_facts);
	facts->peer_timed_out = true;
	struct casualty *hang = looks_record(job, looks, facts);
	if (hang)
		hang->death.died = search->first_death - MILLISECOND;
}

void stragglers_note_capture(struct job *job, struct straggler_search *search, struct casualty *casualty)
{
	int64_t attempt = current_attempt(job)->number;
	bool recent = search->attempt == attempt && time_monotonic() - search->started < SAME_FAILURE;

	if (!casualty->death.ranked || casualty->death.ended_on_purpose ||
	    job->attempt.phase != PHASE_RUNNING)
		return;
	if (search->looking && recent) {
		casualty->keep_held = true;
		search->first_death = MIN(search->first_death, casualty->death.died);
	}
	if (search->looking || recent || !output_tells_of_timeout(job))
		return;

	*search = (struct straggler_search){ .looking = true,
		                             .attempt = attempt,
		                             .started = time_monotonic(),
		                             .first_death = casualty->death.died,
		                             .rank = casualty->incident.process.rank };
	casualty->keep_held = true;
	looks_request(job,
	              (struct look_request){
			      .count = 2, .interval = LOOK_INTERVAL, .done = on_looks, .context = search });
}

void stragglers_advance(struct job *job, struct straggler_search *search)
{
	if (search->looking &&
	    (job->attempt.phase != PHASE_RUNNING || job_due(job, search->started + HOLD_MAX)))
		release_ranks(job);
}
