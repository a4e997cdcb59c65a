/* From the places that a user names to a list of checkpoints. */
#include <glob.h>
#include <search.h>

#include "finder.h"

#define GLOB_CHARACTERS "*?["

static char *escape_for_glob(const char *text)
{
	struct buffer escaped = { 0 };

	for (; *text; text++) {
		if (strchr(GLOB_CHARACTERS "\\", *text))
			buffer_add_text(&escaped, "\\");
		buffer_add(&escaped, text, 1);
	}
	return buffer_take(&escaped);
}

static char *without_trailing_slashes(const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	return text_copy_n(path, length);
}

static size_t add_matches(struct entries *wanted, const char *pattern, enum interest interest)
{
	glob_t matches = { 0 };
	size_t count = 0;

	if (glob(pattern, GLOB_NOSORT, NULL, &matches) == GLOB_NOSPACE)
		out_of_memory();
	for (size_t i = 0; i < matches.gl_pathc; i++) {
		const char *name = path_base_name(matches.gl_pathv[i]);
		if (!name_is_set_aside(name) && !text_equal(name, ".") && !text_equal(name, ".."))
			count += entries_add(wanted, text_copy(matches.gl_pathv[i]), interest);
	}
	globfree(&matches);
	return count;
}

/* Takes it as a TensorFlow prefix too. */
static size_t add_pattern(struct entries *wanted, const char *pattern, enum interest interest)
{
	AUTO(free_string) char *index = text_format("%s.index", pattern);
	AUTO(free_string) char *shards = text_format("%s.data-*-of-*[0-9]", pattern);
	size_t count = add_matches(wanted, pattern, interest);

	if (!text_has_suffix(pattern, "*"))
		count += add_matches(wanted, index, interest) + add_matches(wanted, shards, interest);
	return count;
}

static void add_place(struct entries *wanted, const char *place, bool whole_search)
{
	AUTO(free_string) char *path = without_trailing_slashes(place);
	AUTO(free_string) char *pattern = escape_for_glob(path);
	enum interest interest = INTEREST_NAMED;

	if (!path[0])
		return;
	if (!entries_add(wanted, text_copy(path), interest) && add_pattern(wanted, pattern, interest) == 0 &&
	    whole_search && strpbrk(path, GLOB_CHARACTERS)) {
		text_replace(&pattern, text_copy(path));
		if (text_has_suffix(path, "*"))
			interest = INTEREST_MATCHED;
		add_pattern(wanted, pattern, interest);
	}

	const char *name = path_base_name(pattern);
	if (whole_search && name[0] && !text_equal(name, ".") && !text_equal(name, "..")) {
		AUTO(free_string) char *folder = entry_folder(pattern);
		AUTO(free_string) char *copies = text_format("%s" KEEP_FOLDER "/*/%s", folder, name);
		add_pattern(wanted, copies, interest);
	}
}

static int compare_folders(const struct path_entry *a, const struct path_entry *b)
{
	size_t length = (size_t)(a->name - a->path);
	size_t other_length = (size_t)(b->name - b->path);

	return length != other_length ? (length < other_length ? -1 : 1) : strncmp(a->path, b->path, length);
}

static int compare_paths(const void *left, const void *right)
{
	int order = compare_folders(left, right);

	return order ? order
	             : strcmp(((const struct path_entry *)left)->name,
	                      ((const struct path_entry *)right)->name);
}

static bool is_one_of_a_pair(const struct path_entry *entry)
{
	static const char *const patterns[] = { "*.index", TENSORFLOW_SHARD, "*.caffemodel*",
		                                "*.solverstate*" };

	return !S_ISDIR(entry->type) && text_matches_any(entry->name, patterns, COUNT(patterns));
}

/* Whether its verdict may depend on what lies beside it. */
static bool has_relatives(const struct path_entry *entry)
{
	if (S_ISDIR(entry->type))
		return name_is_numbered(&entry->facts);
	return entry->facts.rank.known || is_one_of_a_pair(entry);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void leave_text(UNUSED void *text)
{
}

/* Adds what the wanted entries of one folder belong with, or are compared with. */
static void add_relatives(struct search *search, const struct entries *wanted, struct entries *entries)
{
	AUTO(entries_clear) struct entries beside = { 0 };
	AUTO(free_string) char *folder = entry_folder(wanted->items[0].path);
	void *series = NULL;

	FOREACH(entry, wanted)
		if (has_relatives(entry) && !tsearch(entry->facts.series, &series, compare_texts))
			out_of_memory();
	if (!series)
		return;
	(void)entries_list(search, folder, &beside); /* Each can still be judged by itself. */
	FOREACH(entry, &beside)
		if (has_relatives(entry) &&
		    (is_one_of_a_pair(entry) || tfind(entry->facts.series, &series, compare_texts)) &&
		    !bsearch(entry, wanted->items, wanted->count, sizeof(*entry), compare_paths))
			entries_add(entries, text_copy(entry->path), INTEREST_SIBLING);
	tdestroy(series, leave_text);
}

static void search_in_one_folder(struct search *search, const struct entries *wanted)
{
	AUTO(entries_clear) struct entries entries = { 0 };

	FOREACH(entry, wanted) {
		struct path_entry *last = entries.count > 0 ? &entries.items[entries.count - 1] : NULL;
		if (last && text_equal(last->path, entry->path))
			last->interest = MAX(last->interest, entry->interest);
		else if (entry->error && !entry->link)
			strings_addf(search->problems, "cannot read %s: %s", entry->path,
			             strerror(entry->error));
		else
			entries_add(&entries, text_copy(entry->path), entry->interest);
	}
	add_relatives(search, wanted, &entries);
	search_entries(search, &entries, 0);
}

static void search_places(struct search *search, const struct strings *places)
{
	AUTO(entries_clear) struct entries wanted = { 0 };

	FOREACH(place, places)
		add_place(&wanted, *place, !search->one_path);
	if (!wanted.items)
		return;
	SORT(&wanted, compare_paths);
	for (size_t first = 0, end = 0; first < wanted.count; first = end) {
		while (end < wanted.count && compare_folders(&wanted.items[first], &wanted.items[end]) == 0)
			end++;
		search_in_one_folder(search, &(struct entries){ &wanted.items[first], end - first });
	}
}

static void conclude(struct candidate *candidate)
{
	struct checkpoint *checkpoint = &candidate->checkpoint;

	if (checkpoint->temporary && checkpoint->state != CHECKPOINT_TORN && !checkpoint->being_written) {
		checkpoint->state = CHECKPOINT_UNVERIFIED;
		text_replace(&checkpoint->reason,
		             text_copy("it has a temporary name, so its save did not finish"));
	}
	checkpoint->usable =
		checkpoint->state != CHECKPOINT_TORN && !checkpoint->being_written && !checkpoint->temporary;
}

static void survey(const struct strings *places, bool whole_search, struct checkpoint_survey *ret)
{
	struct search search = { .problems = &ret->problems, .one_path = !whole_search };

	*ret = (struct checkpoint_survey){ 0 };
	search_places(&search, places);
	candidates_drop_duplicates(&search.found);
	candidates_compare_siblings(&search.found);
	candidates_mark_being_written(&search.found);
	candidates_order(&search.found);
	FOREACH(candidate, &search.found) {
		if (!candidate->sibling_only && !candidate->doubtful) {
			conclude(candidate);
			*PUSH(&ret->found) = candidate->checkpoint;
			candidate->checkpoint = (struct checkpoint){ 0 };
		}
		candidate_clear(candidate);
	}
	free(search.found.items);
	tdestroy(search.visited, free);
}

void checkpoints_find(const struct strings *places, struct checkpoint_survey *ret)
{
	survey(places, true, ret);
}

bool checkpoint_verify(const char *path, struct checkpoint *ret)
{
	AUTO(checkpoint_survey_clear) struct checkpoint_survey result = { 0 };
	AUTO(free_string) char *place = without_trailing_slashes(path);
	AUTO(free_string) char *below = entry_path(place, "");

	survey(&(struct strings){ &place, 1 }, false, &result);
	FOREACH(checkpoint, &result.found)
		if (!text_after_prefix(checkpoint->path, below)) {
			*ret = *checkpoint;
			*checkpoint = (struct checkpoint){ 0 };
			return true;
		}
	return false;
}

bool checkpoint_place_exists(const char *place)
{
	AUTO(entries_clear) struct entries wanted = { 0 };

	add_place(&wanted, place, true);
	return wanted.count > 0;
}

struct rights checkpoints_rights(const struct strings *places)
{
	AUTO(strings_clear) struct strings all = { 0 };

	if (geteuid() != 0)
		return (struct rights){ 0 };
	FOREACH(place, places) {
		char *path = without_trailing_slashes(*place);
		AUTO(free_string) char *folder = entry_folder(path);
		AUTO(free_string) char *copies = text_format("%s" KEEP_FOLDER, folder);
		struct stat status;

		strings_take(&all, path);
		if (lstat(copies, &status) == 0)
			strings_add(&all, copies);
	}
	return rights_for_places(&all);
}
