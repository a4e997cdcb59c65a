/* Checkpoints that are a file, or several files side by side. */
#include "finder.h"

/* Too small for any state, so a note of which checkpoint is the latest. */
#define POINTER_SIZE_MAX 4096

enum family {
	FAMILY_SINGLE,
	FAMILY_RANKS,
	FAMILY_TENSORFLOW,
	FAMILY_CAFFE,
};

/* Files of one family with one key belong together. */
struct keyed_file {
	const struct path_entry *entry;
	enum family family;
	char *key;
};

struct group {
	VECTOR(const struct path_entry *) files;
	const struct path_entry *leader; /* the first of the most wanted */
	const char *key;
};

static struct keyed_file key_file(const struct path_entry *entry)
{
	const char *path = entry->path;
	const char *mark = NULL;

	if (text_has_suffix(path, ".index") || text_matches(entry->name, TENSORFLOW_SHARD))
		mark = strrchr(path, '.');
	if (mark)
		return (struct keyed_file){ entry, FAMILY_TENSORFLOW,
			                    text_copy_n(path, (size_t)(mark - path)) };

	mark = strstr(entry->name, ".caffemodel");
	if (!mark)
		mark = strstr(entry->name, ".solverstate");
	if (mark && !entry->facts.temporary)
		return (struct keyed_file){ entry, FAMILY_CAFFE, text_copy_n(path, (size_t)(mark - path)) };
	if (entry->facts.rank.known)
		return (struct keyed_file){ entry, FAMILY_RANKS, text_copy(entry->facts.rankless) };
	return (struct keyed_file){ entry, FAMILY_SINGLE, text_copy(path) };
}

static int compare_keys(const struct keyed_file *a, const struct keyed_file *b)
{
	return a->family != b->family ? (int)a->family - (int)b->family : strcmp(a->key, b->key);
}

static int compare_files(const void *left, const void *right)
{
	const struct keyed_file *a = left;
	const struct keyed_file *b = right;
	int order = compare_keys(a, b);

	return order ? order : strverscmp(a->entry->name, b->entry->name);
}

static void verify_entry(const struct path_entry *entry, struct file_verdict *ret)
{
	if (entry->type != 0) {
		file_verify(entry->path, ret);
		return;
	}
	bool dangling = entry->link && (entry->error == ENOENT || entry->error == ELOOP);
	ret->state = dangling ? CHECKPOINT_TORN : CHECKPOINT_UNVERIFIED;
	ret->reason = dangling ? text_copy("it is a link that leads nowhere")
	                       : text_format("cannot be read: %s", strerror(entry->error));
}

static bool is_pointer(const struct path_entry *entry)
{
	static const char *const names[] = { "checkpoint", "latest", "last_checkpoint", "latest_checkpoint" };
	struct stat status;

	return text_is_one_of(entry->name, names, COUNT(names)) && stat(entry->path, &status) == 0 &&
	       status.st_size <= POINTER_SIZE_MAX;
}

static bool is_listed(const struct path_entry *entry, const struct file_verdict *verdict)
{
	static const char *const general_formats[] = {
		"npy", "npz", "pickle", "hdf5", "zip", "tar", "unknown"
	};
	const struct name_facts *facts = &entry->facts;

	if (entry->interest == INTEREST_NAMED)
		return true;
	if (facts->like_data && !facts->like_checkpoint && !name_is_numbered(facts))
		return false;
	/* These hold data sets and results as often as a model's state. */
	if (verdict->format && text_is_one_of(verdict->format, general_formats, COUNT(general_formats)) &&
	    !name_has_checkpoint_extension(entry->name) && entry->interest != INTEREST_MATCHED)
		return facts->like_checkpoint || facts->last || facts->best ||
		       (name_is_numbered(facts) && !text_equal(verdict->format, "npy"));
	if (verdict->format)
		return true;
	return !is_pointer(entry) && (entry->interest == INTEREST_MATCHED || facts->like_checkpoint ||
	                              facts->last || name_has_checkpoint_extension(entry->name));
}

/* The weights that a Trainer leaves at its end, from which it cannot resume. */
static bool is_exported_model(const struct path_entry *entry)
{
	static const char *const patterns[] = { "model.safetensors", "model-*-of-*", "pytorch_model*.bin",
		                                "adapter_model.*" };
	if (!text_matches_any(entry->name, patterns, COUNT(patterns)))
		return false;

	AUTO(free_string) char *folder = entry_folder(entry->path);
	AUTO(free_string) char *arguments = entry_path(folder, "training_args.bin");
	AUTO(free_string) char *configuration = entry_path(folder, "config.json");
	return access(arguments, F_OK) == 0 || access(configuration, F_OK) == 0;
}

static bool judge_single(const struct group *group, struct candidate *candidate)
{
	AUTO(file_verdict_clear) struct file_verdict verdict = { 0 };

	verify_entry(group->leader, &verdict);
	candidate_take_verdict(candidate, &verdict);
	candidate->secondary |= is_exported_model(group->leader);
	return is_listed(group->leader, &verdict);
}

static void list_members(const struct group *group, struct candidate *candidate)
{
	strings_clear(&candidate->checkpoint.members);
	FOREACH(file, &group->files)
		strings_add(&candidate->checkpoint.members, (*file)->path);
}

static bool judge_ranks(const struct group *group, struct candidate *candidate)
{
	struct checkpoint *checkpoint = &candidate->checkpoint;

	if (!judge_single(group, candidate))
		return false;
	if (group->files.count > 1 && checkpoint->state == CHECKPOINT_COMPLETE)
		text_replace(&checkpoint->reason, text_format("all %zu files are whole", group->files.count));
	FOREACH(file, &group->files) {
		AUTO(file_verdict_clear) struct file_verdict verdict = { 0 };
		if (*file == group->leader)
			continue;
		verify_entry(*file, &verdict);
		candidate_lower(candidate, verdict.state, "%s: %s", (*file)->name,
		                verdict.reason ? verdict.reason : "unknown format");
		if (!group->leader->facts.step.known && verdict.step.known && checkpoint->step.known &&
		    verdict.step.value != checkpoint->step.value)
			candidate_lower(candidate, CHECKPOINT_TORN, "%s is from another step", (*file)->name);
	}
	members_check_ranks(candidate, group->files.items, group->files.count);
	list_members(group, candidate);
	candidate->parts = group->files.count;
	candidate->has_parts = true;
	return true;
}

static const struct path_entry *group_match(const struct group *group, const char *pattern)
{
	FOREACH(file, &group->files)
		if (text_matches((*file)->name, pattern))
			return *file;
	return NULL;
}

/* Names it by `path`, whichever of its files led to it. */
static void rename_candidate(struct candidate *candidate, const struct path_entry *leader, const char *path)
{
	AUTO(name_facts_clear) struct name_facts facts = { 0 };
	AUTO(free_string) char *series_folder = entry_folder(candidate->series);
	AUTO(free_string) char *real_folder = entry_folder(candidate->identity);

	name_read(path_base_name(path), &facts);
	text_replace(&candidate->checkpoint.path, text_copy(path));
	text_replace(&candidate->series, entry_path(series_folder, facts.series));
	if (!leader->link)
		text_replace(&candidate->identity, entry_path(real_folder, path_base_name(path)));
}

static bool judge_tensorflow(const struct group *group, struct candidate *candidate)
{
	AUTO(file_verdict_clear) struct file_verdict verdict = { 0 };
	struct strings *members = &candidate->checkpoint.members;

	tensorflow_verify(group->key, &verdict, members);
	/* Other things have an index too. */
	if (!group_match(group, "*.data-*") && verdict.state != CHECKPOINT_COMPLETE &&
	    !group->leader->facts.like_checkpoint && group->leader->interest != INTEREST_NAMED)
		return false;
	candidate_take_verdict(candidate, &verdict);
	rename_candidate(candidate, group->leader, group->key);
	if (verdict.state != CHECKPOINT_COMPLETE)
		list_members(group, candidate);
	return true;
}

static bool judge_caffe(const struct group *group, struct candidate *candidate)
{
	AUTO(file_verdict_clear) struct file_verdict verdict = { 0 };
	const struct path_entry *state = group_match(group, "*.solverstate*");

	if (state) {
		caffe_verify(state->path, &verdict, &candidate->checkpoint.members);
		candidate_take_verdict(candidate, &verdict);
		rename_candidate(candidate, group->leader, state->path);
		if (verdict.state != CHECKPOINT_COMPLETE)
			list_members(group, candidate);
		return true;
	}
	judge_single(group, candidate);
	/* Weights under any other name are there to start from, and never had a state. */
	if (strstr(group->leader->name, "_iter_"))
		candidate_lower(candidate, CHECKPOINT_TORN, "its .solverstate is missing");
	else
		candidate->secondary = true;
	return true;
}

static void judge_group(struct search *search, const struct keyed_file *files, size_t count)
{
	static bool (*const judges[])(const struct group *, struct candidate *) = {
		[FAMILY_SINGLE] = judge_single,
		[FAMILY_RANKS] = judge_ranks,
		[FAMILY_TENSORFLOW] = judge_tensorflow,
		[FAMILY_CAFFE] = judge_caffe,
	};
	struct group group = { .key = files->key, .leader = files->entry };
	AUTO(candidate_clear) struct candidate candidate = { 0 };

	for (size_t i = 0; i < count; i++) {
		*PUSH(&group.files) = files[i].entry;
		if (files[i].entry->interest > group.leader->interest)
			group.leader = files[i].entry;
	}
	if (group.leader->interest != INTEREST_SIBLING || files->family == FAMILY_RANKS) {
		candidate_begin(&candidate, group.leader);
		candidate.multi_file = files->family != FAMILY_SINGLE;
		FOREACH(file, &group.files)
			candidate_add_file(&candidate, (*file)->path);
		if (judges[files->family](&group, &candidate))
			candidate_submit(search, &candidate);
	}
	free((void *)group.files.items);
}

static bool may_hold_state(const struct path_entry *entry)
{
	if (entry->interest == INTEREST_NAMED)
		return true;
	return !name_is_of_other_kind(entry->name) && !text_equal(entry->name, "training_args.bin") &&
	       (entry->name[0] != '.' || entry->facts.temporary);
}

/* Beside real checkpoints, step_100.json describes one. With none, it is one. */
static bool may_be_state_as_text(const struct path_entry *entry)
{
	static const char *const patterns[] = { "checkpoint[-_][0-9]*", "ckpt[-_][0-9]*", "step[-_][0-9]*",
		                                "state[-_][0-9]*" };

	return text_matches_any(entry->name, patterns, COUNT(patterns)) &&
	       (text_has_suffix(entry->facts.series, "#.json") ||
	        text_has_suffix(entry->facts.series, "#.txt"));
}

static void search_files(struct search *search, const struct entries *entries,
                         bool (*is_chosen)(const struct path_entry *))
{
	VECTOR(struct keyed_file) files = { 0 };

	FOREACH(entry, entries)
		if ((S_ISREG(entry->type) || entry->type == 0) && is_chosen(entry))
			*PUSH(&files) = key_file(entry);
	if (!files.items)
		return;
	SORT(&files, compare_files);
	for (size_t first = 0, end = 0; first < files.count; first = end) {
		while (end < files.count && compare_keys(&files.items[first], &files.items[end]) == 0)
			end++;
		judge_group(search, &files.items[first], end - first);
	}
	FOREACH(file, &files)
		free(file->key);
	free(files.items);
}

void search_loose_files(struct search *search, const struct entries *entries)
{
	size_t before = search->found.count;

	search_files(search, entries, may_hold_state);
	FOREACH(entry, entries)
		if (S_ISDIR(entry->type) && name_is_numbered(&entry->facts))
			return;
	if (search->found.count == before)
		search_files(search, entries, may_be_state_as_text);
}
