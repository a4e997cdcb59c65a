/* spotter groups */
#include <spotter/cause.h>
#include <spotter/history.h>
#include <spotter/render.h>

#include "query.h"

/* The newest come first, and must not scroll away. */
#define TERMINAL_GROUPS 5

static const struct query_verb groups_verb = {
	.name = "groups",
	.usage = "[OPTIONS]",
	.has_legend = true,
	.description = "Groups incidents that are one bug, and says what each group's members share.\n"
		       "The bug that struck last comes first. The filters choose incidents, and -n\n"
		       "counts groups. `spotter list --fingerprint ID` lists the members of one.",
};

static void set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, text ? json_of_text(text) : json_null());
}

static json_t *group_to_json(const struct incident_group *group)
{
	const struct incident *newest = &group->newest;
	const struct finding *cause = cause_leading(newest);
	AUTO(free_string) char *summary = render_summary(newest);
	AUTO(free_string) char *pattern = render_recurrence(&group->shared);
	json_t *json = json_object();

	set_text(json, "fingerprint", newest->fingerprint);
	json_object_update_new(json, record_to_json(&recurrence_record, &group->shared));
	json_object_del(json, "truncated"); /* A group never is. */
	set_text(json, "pattern", pattern);
	set_text(json, "newest", newest->id);
	set_text(json, "name", newest->name);
	set_text(json, "kind", incident_kind_names[newest->kind]);
	set_text(json, "summary", summary);
	set_text(json, "cause", cause ? cause->id : NULL);
	set_text(json, "confidence", cause ? confidence_names[cause->confidence] : NULL);
	return json;
}

static void print_as_json(const struct incident_groups *groups)
{
	for (size_t i = 0; i < groups->count; i++) {
		AUTO(json_release) json_t *json = group_to_json(&groups->items[i]);
		print_json_element(json, 0, i);
	}
	print_json_array_end(groups->count);
}

static void print_as_text(const struct query *query, const struct incident_groups *groups, size_t limit)
{
	struct render_options options = query_render_options(query);

	for (size_t i = 0; i < MIN(groups->count, limit); i++) {
		fputs(i > 0 ? "\n" : "", stdout);
		render_group(stdout, &groups->items[i].newest, &groups->items[i].shared, &options);
	}
	if (!query->no_legend && options.width > 0 && !query->filter.group)
		puts("\nTo list a group: spotter list --fingerprint ID");
	if (groups->count > limit)
		query_say_there_are_more("groups");
}

int verb_groups(int argc, char **argv)
{
	AUTO(query_end) struct query query = { 0 };
	int status = query_begin(&groups_verb, argc, argv, &query);
	if (status != PROCEED)
		return status;

	size_t room = query_room(&query, TERMINAL_GROUPS);
	if (room != SIZE_MAX)
		query.filter.limit = known((int64_t)room + 1);
	AUTO(incident_groups_clear)
	struct incident_groups groups = incident_groups_find(query.store, &query.filter);
	if (query.json)
		print_as_json(&groups);
	else if (groups.count == 0)
		query_say_nothing_found(&query);
	else
		print_as_text(&query, &groups, room);
	return query_exit_status(&query, groups.count);
}
