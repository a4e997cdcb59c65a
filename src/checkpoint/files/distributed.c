/* torch.distributed.checkpoint: .metadata, a pickle, says where in which data file each item is. */
#include "formats.h"
#include "pickle.h"
#include "zip.h"

/* By file, and the last in each first. */
static int compare_extents(const void *a, const void *b)
{
	const struct pickle_extent *first = a;
	const struct pickle_extent *second = b;
	int order = strcmp(first->file, second->file);
	return order != 0 ? order : (first->offset < second->offset) - (first->offset > second->offset);
}

static void verify_data_file(const char *path, const struct pickle_extent *last, struct file_verdict *verdict)
{
	AUTO(source_close) struct source source;
	uint64_t end = size_sum(last->offset, last->length);
	if (!file_verdict_open_member(verdict, path, &source) ||
	    !file_verdict_member_reaches(verdict, path, &source, end))
		return;

	/* Unless the writer was told otherwise, each item is a torch.save of its own. */
	bool are_zips = span_starts_with(span_from(&source, 0), ZIP_MAGIC, strlen(ZIP_MAGIC));
	if (are_zips && !zip_ends_at(&source, end))
		file_verdict_set(verdict, CHECKPOINT_TORN, "the last item of %s has no end", last->file);
	file_verdict_mind_errors(verdict, &source);
}

static bool read_metadata(const char *path, struct pickle *metadata, struct file_verdict *verdict)
{
	AUTO(source_close) struct source source;
	if (!file_verdict_open_member(verdict, path, &source))
		return false;
	struct span span = span_from(&source, 0);
	enum walk_end end = pickle_walk(&span, metadata);
	if (end != WALK_WHOLE)
		file_verdict_from_walk(verdict, end, path_base_name(path), &span);
	else if (metadata->extents.count == 0)
		file_verdict_set(verdict, CHECKPOINT_UNVERIFIED, "%s names no data file",
		                 path_base_name(path));
	file_verdict_mind_errors(verdict, &source);
	return end == WALK_WHOLE && metadata->extents.count > 0;
}

/* Changes the verdict only for the worse. Returns the number of data files. */
static size_t verify_metadata(const char *folder, const char *path, struct file_verdict *verdict,
                              struct strings *members)
{
	AUTO(pickle_clear) struct pickle metadata = { 0 };
	file_members_add(members, path);
	if (!read_metadata(path, &metadata, verdict))
		return 0;

	SORT(&metadata.extents, compare_extents);
	size_t count = 0;
	FOREACH(extent, &metadata.extents) {
		if (count > 0 && text_equal(extent->file, extent[-1].file))
			continue;
		count++;
		AUTO(free_string) char *data = text_format("%s/%s", folder, extent->file);
		if (strchr(extent->file, '/')) { /* members get moved and copied: none may lie elsewhere */
			if (verdict->state != CHECKPOINT_TORN)
				file_verdict_set(verdict, CHECKPOINT_UNVERIFIED,
				                 "it names a file in another folder");
			continue;
		}
		file_members_add(members, data);
		if (verdict->state != CHECKPOINT_TORN)
			verify_data_file(data, extent, verdict);
	}
	return count;
}

/* Ranks that save without speaking to each other write one each. */
static bool verify_each_rank(const char *folder, struct file_verdict *verdict, struct strings *members)
{
	file_verdict_set(verdict, CHECKPOINT_UNVERIFIED,
	                 "each rank saved alone, and how many there are is not known");
	for (size_t rank = 0;; rank++) {
		AUTO(free_string) char *path = text_format("%s/__%zu.metadata", folder, rank);
		if (verdict->state == CHECKPOINT_TORN || access(path, F_OK) < 0)
			return rank > 0;
		verify_metadata(folder, path, verdict, members);
	}
}

void distributed_verify(const char *folder, struct file_verdict *ret, struct strings *members)
{
	*ret = (struct file_verdict){ .format = "torch-distributed" };
	AUTO(free_string) char *path = text_format("%s/.metadata", folder);
	if (access(path, F_OK) < 0 && verify_each_rank(folder, ret, members))
		return;

	ret->state = CHECKPOINT_COMPLETE;
	size_t count = verify_metadata(folder, path, ret, members);
	if (ret->state == CHECKPOINT_COMPLETE)
		file_verdict_set(ret, CHECKPOINT_COMPLETE, ".metadata and its %zu data file%s are whole",
		                 count, count == 1 ? "" : "s");
}
