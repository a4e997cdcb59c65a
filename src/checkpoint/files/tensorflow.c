/* TensorFlow's PREFIX.index, which says where in which shard each tensor is. */
#include "protobuf.h"
#include "table.h"

#include <glob.h>

#define MAX_SHARDS 99999

enum {
	HEADER_SHARD_COUNT = 1
};
enum {
	ENTRY_SHARD = 3,
	ENTRY_OFFSET = 4,
	ENTRY_SIZE = 5
};

struct bundle {
	VECTOR(uint64_t) shard_sizes; /* the least that each may have */
};

static void bundle_clear(struct bundle *bundle)
{
	free(bundle->shard_sizes.items);
}

/* The header comes first, under the empty key. */
static bool note_entry(void *context, bool is_header, struct span value)
{
	struct bundle *bundle = context;
	uint64_t fields[ENTRY_SIZE + 1] = { 0 };
	struct protobuf_field field;
	enum walk_end end;
	while (protobuf_next(&value, &field, &end))
		if (field.number < COUNT(fields))
			fields[field.number] = field.integer;
	if (end != WALK_WHOLE)
		return false;

	if (is_header) {
		while (bundle->shard_sizes.count < MIN(fields[HEADER_SHARD_COUNT], MAX_SHARDS))
			(void)PUSH(&bundle->shard_sizes);
		return fields[HEADER_SHARD_COUNT] <= MAX_SHARDS;
	}
	if (fields[ENTRY_SHARD] >= bundle->shard_sizes.count)
		return false;
	uint64_t *size = &bundle->shard_sizes.items[fields[ENTRY_SHARD]];
	*size = MAX(*size, size_sum(fields[ENTRY_OFFSET], fields[ENTRY_SIZE]));
	return true;
}

static bool read_index(const char *path, struct bundle *bundle, struct file_verdict *verdict)
{
	AUTO(source_close) struct source source;
	if (!file_verdict_open_member(verdict, path, &source))
		return false;
	bool is_whole = sorted_table_walk(&source, note_entry, bundle, verdict);
	if (is_whole && bundle->shard_sizes.count == 0)
		file_verdict_set(verdict, CHECKPOINT_UNVERIFIED, "the index has no header");
	file_verdict_mind_errors(verdict, &source);
	return is_whole && bundle->shard_sizes.count > 0;
}

/* By name, since a torn index does not list them. */
static void add_shards(const char *prefix, struct strings *members)
{
	AUTO(buffer_clear) struct buffer pattern = { 0 };
	for (const char *character = prefix; *character; character++)
		buffer_addf(&pattern, "%s%c", strchr("*?[\\", *character) ? "\\" : "", *character);
	buffer_add_text(&pattern, ".data-?????"
	                          "-of-?????");
	glob_t found = { 0 };
	if (glob(pattern.data, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			file_members_add(members, found.gl_pathv[i]);
	globfree(&found);
}

void tensorflow_verify(const char *prefix, struct file_verdict *ret, struct strings *members)
{
	*ret = (struct file_verdict){ .format = "tensorflow" };
	AUTO(free_string) char *index = text_format("%s.index", prefix);
	file_members_add(members, index);
	add_shards(prefix, members);

	AUTO(bundle_clear) struct bundle bundle = { 0 };
	if (!read_index(index, &bundle, ret))
		return;
	size_t count = bundle.shard_sizes.count;
	file_verdict_set(ret, CHECKPOINT_COMPLETE, "the index and its %zu shard%s are whole", count,
	                 count == 1 ? "" : "s");
	for (size_t i = 0; i < count && ret->state != CHECKPOINT_TORN; i++) {
		/* TensorFlow counts a shard that holds nothing, but does not keep it. */
		if (bundle.shard_sizes.items[i] == 0)
			continue;
		AUTO(free_string) char *path = text_format("%s.data-%05zu-of-%05zu", prefix, i, count);
		AUTO(source_close) struct source shard;
		if (file_verdict_open_member(ret, path, &shard))
			file_verdict_member_reaches(ret, path, &shard, bundle.shard_sizes.items[i]);
	}
}
