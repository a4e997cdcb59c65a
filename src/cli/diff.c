/* spotter diff */
#include <spotter/render_diff.h>
#include <spotter/software.h>

#include "query.h"

#define CANDIDATES_SHOWN 5

static const struct query_verb diff = {
	.name = "diff",
	.usage = "[OPTIONS] [A [B]]",
	.description = "Shows what changed from run A to run B, the likeliest cause of a failure first.\n"
		       "With one ID, compares that run with its job's last good run. With none, does so for\n"
		       "the newest failed run that the filters select. An incident's ID stands for its run.",
	.operands_max = 2,
	.takes_full = true,
};

/* A run, and the incident that explains it, if any. */
struct subject {
	struct run run;
	struct incident incident;
};

static void subject_clear(struct subject *subject)
{
	run_clear(&subject->run);
	incident_clear(&subject->incident);
}

static void collect_run(const struct run *run, void *ids)
{
	strings_add(ids, run->id);
}

static void collect_incident(const struct incident *incident, void *ids)
{
	strings_add(ids, incident->id);
}

/* `id` is whole, and a run's or an incident's. */
static bool load(struct store *store, const char *id, struct subject *ret)
{
	if (store_load_run(store, id, &ret->run) >= 0) {
		size_t count = ret->run.attempts.count;
		if (count > 0 && ret->run.attempts.items[count - 1].incident)
			store_load_incident(store, ret->run.attempts.items[count - 1].incident,
			                    &ret->incident);
		return true;
	}
	if (store_load_incident(store, id, &ret->incident) >= 0 && ret->incident.run &&
	    store_load_run(store, ret->incident.run, &ret->run) >= 0)
		return true;
	say("the run of %s is not in %s", id, store_path(store));
	return false;
}

static bool load_by_prefix(struct store *store, char *prefix, struct subject *ret)
{
	AUTO(strings_clear) struct strings ids = { 0 };
	const struct maybe limit = known(CANDIDATES_SHOWN);

	id_to_lower_case(prefix);
	store_each_run(store, &(struct store_filter){ .run = prefix, .limit = limit }, (struct maybe){ 0 },
	               collect_run, &ids);
	store_each_incident(store, &(struct store_filter){ .id = prefix, .all = true, .limit = limit },
	                    STORE_SUMMARY, collect_incident, &ids);
	if (ids.count == 1)
		return load(store, ids.items[0], ret);

	AUTO(free_string) char *list = strings_join(&ids, ", ");
	if (ids.count == 0)
		say("no run or incident in %s has the ID '%s'", store_path(store), prefix);
	else
		say("the ID '%s' is ambiguous: it begins %s", prefix, list);
	return false;
}

static bool load_newest_failure(const struct query *query, struct subject *ret)
{
	AUTO(strings_clear) struct strings ids = { 0 };
	struct store_filter filter = query->filter;

	filter.limit = known(1);
	if (filter.kind.known || filter.cause)
		store_each_incident(query->store, &filter, STORE_SUMMARY, collect_incident, &ids);
	else
		store_each_run(query->store, &filter, known(OUTCOME_FAILED), collect_run, &ids);
	if (ids.count > 0)
		return load(query->store, ids.items[0], ret);
	say("no failed run in %s%s", store_path(query->store), query->filtered ? " matches the filters" : "");
	return false;
}

static bool load_both(const struct query *query, struct subject *before, struct subject *after)
{
	if (query->operand_count == 2)
		return load_by_prefix(query->store, query->operands[0], before) &&
		       load_by_prefix(query->store, query->operands[1], after);
	if (!(query->operand_count == 1 ? load_by_prefix(query->store, query->operands[0], after)
	                                : load_newest_failure(query, after)))
		return false;
	if (software_find_good_run(query->store, &after->run, &before->run) >= 0)
		return true;
	say("%s has no %sgood run to compare run %s with; to compare any two runs, give both IDs",
	    after->run.name ? after->run.name : "the job",
	    after->run.outcome == OUTCOME_SUCCEEDED ? "other " : "", after->run.id);
	return false;
}

static json_t *describe_run(struct run run)
{
	run.software = NULL;
	json_t *json = record_to_json(&run_record, &run);
	json_object_del(json, "software");
	return json;
}

static void print_as_json(const struct run *before, const struct run *after,
                          const struct software_changes *changes)
{
	json_t *differences = json_array();

	FOREACH(change, &changes->differences)
		json_array_append_new(differences, record_to_json(&change_record, change));
	AUTO(json_release)
	json_t *json =
		json_pack("{so so sb so}", "before", describe_run(*before), "after", describe_run(*after),
	                  "complete", changes->complete, "differences", differences);
	print_json(json, JSON_INDENT(2));
	putchar('\n');
}

int verb_diff(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	AUTO(subject_clear) struct subject before = { 0 };
	AUTO(subject_clear) struct subject after = { 0 };
	AUTO(software_changes_clear) struct software_changes changes = { 0 };
	int status = query_begin(&diff, argc, argv, &query);
	if (status != PROCEED)
		return status;

	for (size_t i = 0; i < query.operand_count; i++)
		if (query.operands[i][0] == '\0')
			return usage_error(diff.name, "the ID is empty");
	if (query.operand_count > 0 && query.filtered)
		return usage_error(diff.name, "give IDs or filters, not both");
	if (!load_both(&query, &before, &after))
		return EXIT_FAILURE;

	software_compare(&before.run, &after.run, &after.incident, &changes);
	struct render_options options = render_options_for(STDOUT_FILENO);
	options.full = query.full;
	if (query.json)
		print_as_json(&before.run, &after.run, &changes);
	else
		render_diff(stdout, &before.run, &after.run, &changes, &options);
	return EXIT_SUCCESS;
}
