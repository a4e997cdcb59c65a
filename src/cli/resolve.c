/* From the start of an ID, as typed, to the incident or run that it means. */
#include "query.h"

#define CANDIDATES_SHOWN 5

struct candidates {
	struct strings ids;   /* each stands for another answer */
	struct strings words; /* "run 91c04e6a55d2" */
};

static void candidates_clear(struct candidates *candidates)
{
	strings_clear(&candidates->ids);
	strings_clear(&candidates->words);
}

static void add_candidate(struct candidates *candidates, const char *noun, const char *id)
{
	if (!id || candidates->ids.count > CANDIDATES_SHOWN || strings_contain(&candidates->ids, id))
		return;
	strings_add(&candidates->ids, id);
	strings_addf(&candidates->words, "%s %s", noun, id);
}

static void add_incident(const struct incident *incident, void *candidates)
{
	add_candidate(candidates, "incident", incident->id);
}

static void add_run(const struct run *run, void *candidates)
{
	add_candidate(candidates, "run", run->id);
}

/* An incident can outlive the record of its run. */
static void add_run_of_incident(const struct incident *incident, void *candidates)
{
	add_candidate(candidates, "run", incident->run);
}

static void say_unknown(const struct query *query, const char *prefix)
{
	struct store *store = query->store;
	const struct store_filter group = { .group = prefix, .all = true, .limit = known(1) };
	const struct store_filter job = { .name = prefix, .limit = known(1) };

	say("no run or incident in %s has the ID '%s'", store_path(store), prefix);
	if (query_say_how_to_begin(query))
		return;
	if (store_has_incident(store, &group))
		say("that is a group's fingerprint, so try: --fingerprint %s", prefix);
	else if (store_has_incident(store, &job))
		say("that is a job's name, so try: --name %s", prefix);
}

int query_resolve_id(const struct query *query, const char *typed, struct resolved_id *ret)
{
	AUTO(candidates_clear) struct candidates found = { 0 };
	AUTO(free_string) char *prefix = text_copy(typed);
	const struct maybe limit = known(CANDIDATES_SHOWN + 1);

	if (prefix[0] == '\0')
		return usage_error(query->verb->name, "the ID is empty");
	id_to_lower_case(prefix);
	store_each_incident(query->store, &(struct store_filter){ .id = prefix, .all = true, .limit = limit },
	                    STORE_SUMMARY, add_incident, &found);
	size_t incidents = found.ids.count;
	store_each_run(query->store, &(struct store_filter){ .run = prefix, .limit = limit },
	               (struct maybe){ 0 }, add_run, &found);
	if (found.ids.count <= 1)
		store_each_incident(query->store, &(struct store_filter){ .run = prefix, .all = true },
		                    STORE_SUMMARY, add_run_of_incident, &found);

	if (found.ids.count == 1) {
		*ret = (struct resolved_id){ .id = text_copy(found.ids.items[0]), .is_run = incidents == 0 };
		return PROCEED;
	}
	const struct strings shown = { found.words.items, MIN(found.words.count, CANDIDATES_SHOWN) };
	AUTO(free_string) char *list = strings_join(&shown, ", ");
	if (found.ids.count == 0)
		say_unknown(query, typed);
	else
		say("the ID '%s' is ambiguous: it begins %s%s", typed, list,
		    found.words.count > shown.count ? " and more" : "");
	return EXIT_FAILURE;
}

void resolved_id_clear(struct resolved_id *resolved)
{
	free(TAKE(resolved->id));
}

static void copy_incident(const struct incident *incident, void *to)
{
	record_copy(&incident_record, to, incident);
}

static bool load_newest(struct store *store, struct store_filter filter, struct incident *ret)
{
	filter.limit = known(1);
	return store_each_incident(store, &filter, STORE_WHOLE, copy_incident, ret) > 0;
}

int query_load_incident(struct query *query, struct incident *ret)
{
	AUTO(resolved_id_clear) struct resolved_id resolved = { 0 };
	struct store_filter filter = query->filter;

	if (query->operand_count == 0) {
		if (load_newest(query->store, filter, ret))
			return PROCEED;
		query_say_nothing_found(query);
		return EXIT_FAILURE;
	}
	int status = query_resolve_id(query, query->operands[0], &resolved);
	if (status != PROCEED)
		return status;

	*(resolved.is_run ? &filter.run : &filter.id) = resolved.id;
	if (!resolved.is_run || !query->filter.run || text_after_prefix(resolved.id, query->filter.run)) {
		if (load_newest(query->store, filter, ret))
			return PROCEED;
		/* The run of a rank that only followed another has no root. */
		filter.all = true;
		if (load_newest(query->store, filter, ret))
			return PROCEED;
	}
	if (resolved.is_run)
		say("run %s has no incident%s", resolved.id,
		    query->filtered ? " that matches the filters" : "");
	else
		say("incident %s %s", resolved.id,
		    query->filtered ? "does not match the filters" : "cannot be read");
	return EXIT_FAILURE;
}

int query_load_run(const struct query *query, const char *typed, struct run *ret, struct incident *ret_named)
{
	AUTO(resolved_id_clear) struct resolved_id resolved = { 0 };
	int status = query_resolve_id(query, typed, &resolved);
	if (status != PROCEED)
		return status;

	if (!resolved.is_run)
		store_load_incident(query->store, resolved.id, ret_named);
	const char *run = resolved.is_run ? resolved.id : ret_named->run;
	if (run && store_load_run(query->store, run, ret) >= 0)
		return PROCEED;
	say("the record of %s %s is not in %s", resolved.is_run ? "run" : "the run of incident", resolved.id,
	    store_path(query->store));
	return EXIT_FAILURE;
}
