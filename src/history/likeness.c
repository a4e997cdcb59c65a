#include "likeness.h"

#include <spotter/model/data.h>

/* A loader reads some batches ahead, so one bad sample strikes a few steps sooner or later. */
#define JITTER_STEPS 3
#define JITTER_STEPS_MAX 16
#define STEPS_PER_JITTER_STEP 25
#define RANDOM_COUNT_MIN 3

static void keep_if_equal(char **shared, const char *value)
{
	if (!text_equal(*shared, value))
		text_replace(shared, NULL);
}

/* A rank is not special if others failed in the same way beside it. */
static struct maybe lone_rank(const struct incident *incident)
{
	FOREACH(other, &incident->others)
		if (incident->kind == INCIDENT_CRASH &&
		    other->process.rank.value != incident->process.rank.value)
			return (struct maybe){ 0 };
	return incident->process.rank;
}

void likeness_add(struct likeness *likeness, const struct incident *incident)
{
	struct recurrence *shared = &likeness->shared;
	const char *directory = incident->process.directory;
	const struct data_candidate *best = data_best_candidate(incident);
	const char *file = best && best->path ? data_short_path(best->path, directory) : NULL;
	AUTO(free_string) char *data = best ? data_candidate_name(best, directory) : NULL;
	struct maybe rank = lone_rank(incident);

	if (shared->count == 0) {
		likeness->job = text_copy(incident->name);
		*shared = (struct recurrence){
			.first = incident->time,
			.steps_exact = true,
			.data = text_copy(data),
			.file = text_copy(file),
			.host = text_copy(incident->host),
			.rank = rank,
		};
	}
	shared->count++;
	shared->first = MIN(shared->first, incident->time);
	shared->last = MAX(shared->last, incident->time);
	shared->steps_exact = shared->steps_exact && incident->progress.exact;
	if (incident->progress.step.known)
		*PUSH(&likeness->steps) = MAX(incident->progress.step.value, 0);
	shared->data_known += data != NULL;
	shared->data_count += data && text_equal(data, shared->data);
	keep_if_equal(&shared->file, file);
	keep_if_equal(&shared->host, incident->host);
	if (!rank.known || rank.value != shared->rank.value)
		shared->rank = (struct maybe){ 0 };
}

static int compare_steps(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static bool are_near(int64_t lower, int64_t higher)
{
	return higher - lower <= MIN(JITTER_STEPS + lower / STEPS_PER_JITTER_STEP, JITTER_STEPS_MAX);
}

static enum step_pattern find_pattern(const int64_t *sorted, size_t count, bool all_known)
{
	if (are_near(sorted[0], sorted[count - 1])) {
		if (!all_known)
			return STEPS_UNKNOWN;
		return sorted[0] == sorted[count - 1] ? STEPS_SAME : STEPS_NEAR;
	}
	for (size_t i = count / 2; i < count; i++)
		if (are_near(sorted[i - count / 2], sorted[i]))
			return STEPS_DIFFERENT;
	return count >= RANDOM_COUNT_MIN && all_known ? STEPS_RANDOM : STEPS_DIFFERENT;
}

static void finish_steps(struct likeness *likeness)
{
	struct recurrence *shared = &likeness->shared;
	int64_t *steps = likeness->steps.items;
	size_t count = likeness->steps.count;

	if (count == 0)
		return;
	SORT(&likeness->steps, compare_steps);
	shared->lowest_step = known(steps[0]);
	shared->highest_step = known(steps[count - 1]);
	if (count > 1)
		shared->steps = find_pattern(steps, count, (int64_t)count == shared->count);
}

bool likeness_is_on_one_host(const struct likeness *likeness)
{
	return likeness->shared.count > 1 && likeness->shared.host && likeness->job;
}

struct recurrence likeness_finish(struct likeness *likeness, const struct strings *jobs_on_several_hosts)
{
	finish_steps(likeness);
	if (!likeness_is_on_one_host(likeness) ||
	    !sorted_strings_contain(jobs_on_several_hosts, likeness->job))
		text_replace(&likeness->shared.host, NULL);

	struct recurrence shared = likeness->shared;
	likeness->shared = (struct recurrence){ 0 };
	return shared;
}

void likeness_clear(struct likeness *likeness)
{
	record_clear(&recurrence_record, &likeness->shared);
	free(likeness->job);
	free(likeness->steps.items);
	*likeness = (struct likeness){ 0 };
}
