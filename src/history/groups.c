/* The whole history by fingerprint, in one pass over its summaries. */
#include <search.h>

#include <spotter/cause.h>
#include <spotter/history.h>
#include <spotter/store/groups.h>

#include "likeness.h"

struct open_group {
	const char *fingerprint;
	struct incident newest;
	struct likeness likeness;
};

struct grouping {
	void *by_fingerprint; /* a tree of search.h */
	VECTOR(struct open_group *) in_order;
	struct maybe limit;
	void (*visit)(const struct incident *member, void *context);
	void *context;
};

static int compare_fingerprints(const void *a, const void *b)
{
	return strcmp(((const struct open_group *)a)->fingerprint,
	              ((const struct open_group *)b)->fingerprint);
}

static struct open_group *find_group(struct grouping *grouping, const struct incident *incident)
{
	const struct open_group wanted = { .fingerprint = incident->fingerprint };
	struct open_group **found =
		(struct open_group **)tfind(&wanted, &grouping->by_fingerprint, compare_fingerprints);

	if (found)
		return *found;
	if (grouping->limit.known && (int64_t)grouping->in_order.count >= grouping->limit.value)
		return NULL;

	struct open_group *group = NEW(struct open_group);
	record_copy(&incident_record, &group->newest, incident);
	group->fingerprint = group->newest.fingerprint;
	*PUSH(&grouping->in_order) = group;
	if (!tsearch(group, &grouping->by_fingerprint, compare_fingerprints))
		out_of_memory();
	return group;
}

static void add_member(const struct incident *incident, void *context)
{
	struct grouping *grouping = context;
	AUTO(free_string) char *made_now = NULL;
	struct incident borrowed = *incident;

	/* It was recorded by a spotter that gave none. */
	if (!borrowed.fingerprint) {
		fingerprint_set(&borrowed);
		made_now = borrowed.fingerprint;
	}
	struct open_group *group = find_group(grouping, &borrowed);
	if (!group)
		return;
	likeness_add(&group->likeness, &borrowed);
	if (grouping->visit)
		grouping->visit(&borrowed, grouping->context);
}

struct incident_groups incident_groups_find(struct store *store, const struct store_filter *filter)
{
	return incident_groups_visit(store, filter, NULL, NULL);
}

struct incident_groups incident_groups_visit(struct store *store, const struct store_filter *filter,
                                             void (*visit)(const struct incident *member, void *context),
                                             void *context)
{
	struct grouping grouping = { .limit = filter->limit, .visit = visit, .context = context };
	struct store_filter unlimited = *filter;
	struct incident_groups groups = { 0 };

	unlimited.limit.known = false;
	store_each_incident(store, &unlimited, STORE_SUMMARY, add_member, &grouping);
	/* With one host selected, nothing is known of what the others saw. */
	AUTO(strings_clear)
	struct strings jobs = filter->host || filter->run ? (struct strings){ 0 }
	                                                  : store_jobs_on_several_hosts(store, NULL);

	FOREACH(item, &grouping.in_order) {
		struct open_group *group = *item;
		*PUSH(&groups) = (struct incident_group){
			.newest = group->newest,
			.shared = likeness_finish(&group->likeness, &jobs),
		};
		likeness_clear(&group->likeness);
	}
	tdestroy(grouping.by_fingerprint, free);
	free((void *)grouping.in_order.items);
	return groups;
}

void incident_groups_clear(struct incident_groups *groups)
{
	FOREACH(group, groups) {
		incident_clear(&group->newest);
		record_clear(&recurrence_record, &group->shared);
	}
	free(groups->items);
	*groups = (struct incident_groups){ 0 };
}
