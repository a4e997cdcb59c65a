#include <spotter/policy/hang_clock.h>

#define START_FACTOR 10
#define AUTO_FACTOR 5
#define AUTO_START (30 * MINUTE)
/* The first validation or save is longer than any gap before it, and a kill costs more than a record. */
#define AUTO_FLOOR_TO_RECORD (1 * MINUTE)
#define AUTO_FLOOR_TO_KILL (10 * MINUTE)

void hang_clock_run(struct hang_clock *clock, usec_t elapsed)
{
	clock->gap += elapsed;
	clock->idle += elapsed;
}

void hang_clock_note_progress(struct hang_clock *clock, usec_t ago)
{
	clock->longest_gap = MAX(clock->longest_gap, clock->gap - ago);
	clock->gap = MIN(clock->gap, ago);
	clock->idle = MIN(clock->idle, ago);
}

bool hang_ends_attempt(const struct job_options *options)
{
	if (options->on_hang == ON_HANG_DEFAULT)
		return options->hang_timeout != HANG_TIMEOUT_AUTO;
	return options->on_hang == ON_HANG_KILL;
}

usec_t hang_clock_limit(const struct hang_clock *clock, const struct job_options *options)
{
	usec_t stated = options->hang_timeout;

	if (!clock->under_way && options->start_timeout != 0)
		return options->start_timeout;
	if (stated != HANG_TIMEOUT_AUTO)
		return clock->under_way ? stated : MIN(stated, INT64_MAX / START_FACTOR) * START_FACTOR;

	usec_t floor = hang_ends_attempt(options) ? AUTO_FLOOR_TO_KILL : AUTO_FLOOR_TO_RECORD;
	return MAX(clock->under_way ? floor : AUTO_START, AUTO_FACTOR * clock->longest_gap);
}

bool hang_line_is_collective_timeout(const char *line)
{
	static const struct {
		const char *subject;
		const char *complaint;
	} forms[] = {
		{ "Timed out waiting", "operation to complete" }, /* gloo */
		{ "Watchdog caught", "collective operation timeout" },
		{ "WorkNCCL", "before timing out" },
		{ "NCCL operations", "timed out" },
		{ "monitoredBarrier", "failed to pass" },
		{ "DistBackendError", "timeout" },
		{ "DistBackendError", "timed out" },
	};

	FOREACH_ARRAY(form, forms)
		if (strstr(line, form->subject) && strcasestr(line, form->complaint))
			return true;
	return false;
}
