/* What follows from seeing checkpoints side by side. */
#include "finder.h"

static int compare_numbers(struct maybe a, struct maybe b)
{
	return a.known && b.known ? COMPARE(a.value, b.value) : COMPARE(a.known, b.known);
}

/* Of the names of one file, the best comes first. */
static int compare_identities(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;
	int order = strcmp(a->identity, b->identity);

	order = order ? order : COMPARE(a->sibling_only, b->sibling_only);
	order = order ? order : COMPARE(a->link, b->link);
	order = order ? order : COMPARE(a->secondary, b->secondary);
	return order ? order : strcmp(a->checkpoint.path, b->checkpoint.path);
}

void candidates_drop_duplicates(struct candidates *found)
{
	size_t count = 0;

	SORT(found, compare_identities);
	FOREACH(candidate, found)
		if (count > 0 && text_equal(found->items[count - 1].identity, candidate->identity))
			candidate_clear(candidate);
		else
			found->items[count++] = *candidate;
	found->count = count;
}

static bool is_numbered(const struct candidate *candidate)
{
	return candidate->order_step.known || candidate->epoch.known;
}

/* By series, and in each the oldest first. A step may count within its epoch. */
static int compare_in_series(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;
	int order = strcmp(a->series, b->series);

	order = order ? order : compare_numbers(a->epoch, b->epoch);
	order = order ? order : compare_numbers(a->order_step, b->order_step);
	order = order ? order : COMPARE(a->checkpoint.time, b->checkpoint.time);
	return order ? order : COMPARE(b->checkpoint.kept, a->checkpoint.kept);
}

static bool is_comparable(const struct candidate *candidate)
{
	return candidate->has_parts && is_numbered(candidate) && !candidate->checkpoint.kept;
}

/* Where save after save has no Trainer's state, no Trainer wrote them. */
static void excuse_missing_state(struct candidates *series)
{
	size_t lacking = 0;

	FOREACH(candidate, series) {
		if (candidate->checkpoint.state != CHECKPOINT_TORN)
			return;
		lacking += candidate->lacks_state;
	}
	FOREACH(candidate, series)
		if (lacking > 1 && candidate->lacks_state) {
			candidate->checkpoint.state = CHECKPOINT_UNVERIFIED;
			text_replace(&candidate->checkpoint.reason,
			             text_copy("like the others, it has no trainer_state.json"));
		}
}

/*
 * A save is held against the smaller of the two before it, as some have extra files. Two in a row that
 * are equally short suggest that the job now has fewer ranks.
 */
static void compare_parts(struct candidates *series)
{
	struct candidate *first = NULL;
	size_t before[2] = { 0 };
	size_t short_parts = 0;

	FOREACH(candidate, series) {
		size_t expected = before[1] ? MIN(before[0], before[1]) : before[0];

		if (!is_comparable(candidate))
			continue;
		if (expected > 0)
			candidate->doubtful = false;
		if (candidate->checkpoint.state == CHECKPOINT_TORN)
			continue;
		if (candidate->parts < expected) {
			bool again = candidate->parts == short_parts;
			candidate_lower(candidate, again ? CHECKPOINT_UNVERIFIED : CHECKPOINT_TORN,
			                "it has %zu of the %zu files that earlier ones have",
			                candidate->parts, expected);
			short_parts = candidate->parts;
			if (!again)
				continue;
		}
		if (first && !before[1] && first->parts < candidate->parts)
			candidate_lower(first, CHECKPOINT_UNVERIFIED,
			                "it has %zu of the %zu files that the next has", first->parts,
			                candidate->parts);
		first = first ? first : candidate;
		before[1] = before[0];
		before[0] = candidate->parts;
		short_parts = 0;
	}
}

void candidates_compare_siblings(struct candidates *found)
{
	SORT(found, compare_in_series);
	for (size_t first = 0, end = 0; first < found->count; first = end) {
		while (end < found->count && text_equal(found->items[first].series, found->items[end].series))
			end++;

		struct candidates series = { .items = &found->items[first], .count = end - first };
		excuse_missing_state(&series);
		compare_parts(&series);
	}
}

static int compare_newest_first(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;
	int order = COMPARE(a->secondary, b->secondary);

	order = order ? order : COMPARE(b->order_time, a->order_time);
	order = order ? order : compare_numbers(b->epoch, a->epoch);
	order = order ? order : compare_numbers(b->order_step, a->order_step);
	order = order ? order : COMPARE(b->checkpoint.time, a->checkpoint.time);
	order = order ? order : COMPARE(a->checkpoint.kept, b->checkpoint.kept);
	return order ? order : strverscmp(b->checkpoint.path, a->checkpoint.path);
}

/*
 * Within a series numbers decide, so each checkpoint counts as no older than those that it follows.
 * That time then merges the series, whose steps need have nothing to do with each other.
 */
void candidates_order(struct candidates *found)
{
	const struct candidate *previous = NULL;

	/* The copies of a file that is overwritten go by time: the job may have begun anew. */
	FOREACH(candidate, found)
		if (!is_numbered(candidate) && !candidate->checkpoint.kept)
			candidate->order_step = candidate->checkpoint.step;
	SORT(found, compare_in_series);
	FOREACH(candidate, found) {
		candidate->order_time = candidate->checkpoint.time;
		if (previous && is_numbered(previous) && text_equal(previous->series, candidate->series))
			candidate->order_time = MAX(candidate->order_time, previous->order_time);
		previous = candidate;
	}
	SORT(found, compare_newest_first);
}
