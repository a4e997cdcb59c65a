/* The files that make up one checkpoint. */
#include <fcntl.h>
#include <inttypes.h>

#include "finder.h"

#define MEMBER_DEPTH_MAX 4
#define JSON_SIZE_MAX (64 * MIB)
/* Larger ones are vocabularies, which would take longer than all the rest. */
#define SIDE_JSON_SIZE_MAX (256 * KIB)

/* Returns the step that it gives, if any. */
static struct maybe verify_json(struct candidate *candidate, const struct path_entry *file)
{
	AUTO(file_verdict_clear) struct file_verdict verdict = { 0 };

	candidate_add_file(candidate, file->path);
	file_verify(file->path, &verdict);
	candidate_lower(candidate, verdict.state, "%s: %s", file->name, verdict.reason);
	return verdict.step;
}

static bool is_small(const struct path_entry *file)
{
	struct stat status;

	return stat(file->path, &status) == 0 && (size_t)status.st_size <= SIDE_JSON_SIZE_MAX;
}

static void verify_shard_index(struct candidate *candidate, const struct path_entry *index)
{
	AUTO(free_string) char *text = NULL;

	verify_json(candidate, index);
	if (read_file_at(AT_FDCWD, index->path, JSON_SIZE_MAX, &text, NULL) < 0)
		return;

	AUTO(json_release) json_t *json = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
	AUTO(free_string) char *folder = entry_folder(index->path);
	const char *previous = NULL;
	const char *tensor = NULL;
	json_t *value = NULL;

	json_object_foreach(json_object_get(json, "weight_map"), tensor, value) {
		const char *shard = json_string_value(value);
		if (!shard || text_equal(shard, previous))
			continue;
		previous = shard;

		AUTO(free_string) char *path = entry_path(folder, shard);
		if (access(path, F_OK) < 0 && errno == ENOENT)
			candidate_lower(candidate, CHECKPOINT_TORN, "%s is missing, which %s names", shard,
			                index->name);
	}
}

void members_check_ranks(struct candidate *candidate, const struct path_entry *const *files, size_t count)
{
	const struct name_facts *first = &files[0]->facts;
	int64_t span = files[count - 1]->facts.rank.value - first->rank.value + 1;

	if (first->shard_count.known && (int64_t)count < first->shard_count.value)
		candidate_lower(candidate, CHECKPOINT_TORN, "only %zu of %" PRId64 " shards are there", count,
		                first->shard_count.value);
	else if (span > (int64_t)count)
		candidate_lower(candidate, CHECKPOINT_TORN, "a rank between %s and %s is missing",
		                files[0]->name, files[count - 1]->name);
	else if (!first->shard_count.known && first->rank.value > 0) /* It may be on another node's disk. */
		candidate_lower(candidate, CHECKPOINT_UNVERIFIED, "there is no file of rank 0 beside %s",
		                files[0]->name);
}

static bool is_shard(const struct path_entry *file)
{
	return file->facts.shard_count.known && !strstr(file->name, ".data-");
}

/* Entries are sorted, so the shards of one model follow each other. */
static void verify_shard_counts(struct candidate *candidate, const struct entries *inside)
{
	VECTOR(const struct path_entry *) shards = { 0 };

	FOREACH(file, inside) {
		if (!is_shard(file))
			continue;
		if (shards.count > 0 && !text_equal(shards.items[0]->facts.rankless, file->facts.rankless)) {
			members_check_ranks(candidate, shards.items, shards.count);
			shards.count = 0;
		}
		*PUSH(&shards) = file;
	}
	if (shards.count > 0)
		members_check_ranks(candidate, shards.items, shards.count);
	free((void *)shards.items);
}

static void verify_state_file(struct candidate *candidate, const struct path_entry *file)
{
	static const char *const binary[] = { "*.bin", "*.pkl", TENSORFLOW_SHARD };
	AUTO(file_verdict_clear) struct file_verdict verdict = { 0 };
	AUTO(strings_clear) struct strings named = { 0 };
	AUTO(free_string) char *prefix = text_copy(file->path);
	bool shard = text_matches(file->name, TENSORFLOW_SHARD);
	struct stat status;

	if (shard || text_has_suffix(file->name, ".index")) {
		*strrchr(prefix, '.') = '\0';
		AUTO(free_string) char *index = text_format("%s.index", prefix);
		if (shard && access(index, F_OK) == 0) {
			candidate_add_file(candidate, file->path);
			return;
		}
		tensorflow_verify(prefix, &verdict, &named);
	} else if (file->type != 0) {
		file_verify(file->path, &verdict);
	}
	if (!verdict.format && !text_matches_any(file->name, binary, COUNT(binary)) &&
	    !name_has_checkpoint_extension(file->name) && !file->facts.part &&
	    (!file->facts.like_checkpoint || text_equal(file->name, "checkpoint")))
		return;

	candidate->parts++;
	candidate_add_file(candidate, file->path);
	if (file->error == ENOENT)
		candidate_lower(candidate, CHECKPOINT_TORN, "%s is a link that leads nowhere", file->name);
	else if (stat(file->path, &status) == 0 && status.st_size == 0)
		candidate_lower(candidate, CHECKPOINT_TORN, "%s is empty", file->name);
	candidate_lower(candidate, verdict.state, "%s: %s", file->name,
	                verdict.reason ? verdict.reason : "unknown format");
}

static void verify_file(struct candidate *candidate, const struct path_entry *file)
{
	static const char *const saved_json[] = { "*state*", "*config*", "*meta*", "*token*", "vocab*" };

	if (file->facts.temporary) {
		candidate_add_file(candidate, file->path);
		candidate_lower(candidate, CHECKPOINT_UNVERIFIED, "%s still has a temporary name",
		                file->name);
	} else if (text_has_suffix(file->name, ".index.json")) {
		verify_shard_index(candidate, file);
	} else if (text_equal(file->name, TRAINER_STATE)) {
		struct maybe step = verify_json(candidate, file);
		if (!candidate->checkpoint.step.known)
			candidate->checkpoint.step = step;
	} else if (text_has_suffix(file->name, ".json")) {
		/* Results are often added later, and are no part of the save. */
		if (text_matches_any(file->name, saved_json, COUNT(saved_json)) && is_small(file))
			verify_json(candidate, file);
	} else if (!name_is_of_other_kind(file->name) && file->name[0] != '.') {
		verify_state_file(candidate, file);
	}
}

static void verify_distributed(struct candidate *candidate, const char *folder, const struct entries *inside)
{
	AUTO(file_verdict_clear) struct file_verdict verdict = { 0 };
	AUTO(strings_clear) struct strings named = { 0 };

	FOREACH(file, inside)
		if (strstr(file->name, ".distcp") || strstr(file->name, ".metadata"))
			candidate_add_file(candidate, file->path);
	distributed_verify(folder, &verdict, &named);
	candidate->parts++;
	candidate_lower(candidate, verdict.state, "%s", verdict.reason ? verdict.reason : "unknown format");
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MEMBER_DEPTH_MAX. */
static void verify_folder(struct search *search, struct candidate *candidate, const char *folder,
                          const struct entries *inside, unsigned depth)
{
	bool distributed = members_are_distributed(inside);

	candidate_add_file(candidate, folder);
	if (distributed)
		verify_distributed(candidate, folder, inside);
	FOREACH(entry, inside) {
		if (distributed && (strstr(entry->name, ".distcp") || strstr(entry->name, ".metadata")))
			continue;
		if (S_ISREG(entry->type) || entry->type == 0)
			verify_file(candidate, entry);
		if (!S_ISDIR(entry->type) || entry->name[0] == '.')
			continue;

		AUTO(entries_clear) struct entries below = { 0 };
		int r = depth < MEMBER_DEPTH_MAX ? entries_list(search, entry->path, &below) : -ELOOP;
		if (r < 0)
			candidate_lower(candidate, CHECKPOINT_UNVERIFIED, "%s cannot be read: %s",
			                entry->name, strerror(-r));
		else
			verify_folder(search, candidate, entry->path, &below, depth + 1);
	}
	verify_shard_counts(candidate, inside);
}

bool members_are_distributed(const struct entries *inside)
{
	FOREACH(entry, inside)
		if (S_ISREG(entry->type) &&
		    (text_has_suffix(entry->name, ".distcp") || text_equal(entry->name, ".metadata")))
			return true;
	return false;
}

void members_verify(struct search *search, struct candidate *candidate, const char *folder,
                    const struct entries *inside)
{
	verify_folder(search, candidate, folder, inside, 0);
}
