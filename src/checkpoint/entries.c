/* The names in a folder. */
#include "finder.h"

#define ENTRIES_MAX 500000

char *entry_path(const char *folder, const char *name)
{
	return text_format("%s%s%s", folder, !folder[0] || text_has_suffix(folder, "/") ? "" : "/", name);
}

char *entry_folder(const char *path)
{
	const char *slash = strrchr(path, '/');

	return text_copy_n(path, slash ? (size_t)(slash + 1 - path) : 0);
}

static struct path_entry *push_entry(struct entries *entries, char *path, mode_t type)
{
	struct path_entry *entry = PUSH(entries);
	const char *slash = strrchr(path, '/');

	entry->path = path;
	entry->name = slash ? slash + 1 : path;
	entry->type = type;
	entry->interest = INTEREST_WALKED;
	name_read(entry->name, &entry->facts);
	return entry;
}

bool entries_add(struct entries *entries, char *path, enum interest interest)
{
	struct stat status = { 0 };
	int error = lstat(path, &status) < 0 ? errno : 0;

	if (error == ENOENT || error == ENOTDIR) {
		free(path);
		return false;
	}
	bool link = S_ISLNK(status.st_mode);
	if (link && stat(path, &status) < 0)
		error = errno;

	struct path_entry *entry = push_entry(entries, path, error ? 0 : status.st_mode & S_IFMT);
	entry->interest = interest;
	entry->link = link;
	entry->error = error;
	return true;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct path_entry *)a)->path, ((const struct path_entry *)b)->path);
}

int entries_list(struct search *search, const char *folder, struct entries *entries)
{
	AUTO(close_directory) DIR *directory = opendir(folder[0] ? folder : ".");
	if (!directory)
		return -errno;

	int r = 0;
	for (;;) {
		errno = 0;
		const struct dirent *item = readdir(directory);
		if (!item || ++search->entries_seen > ENTRIES_MAX) {
			r = item ? -E2BIG : -errno;
			break;
		}
		if (text_equal(item->d_name, ".") || text_equal(item->d_name, "..") ||
		    name_is_set_aside(item->d_name))
			continue;
		if (item->d_type == DT_REG || item->d_type == DT_DIR)
			push_entry(entries, entry_path(folder, item->d_name), DTTOIF(item->d_type));
		else
			entries_add(entries, entry_path(folder, item->d_name), INTEREST_WALKED);
	}
	SORT(entries, compare_paths);
	return r;
}

const struct path_entry *entries_match(const struct entries *entries, const char *pattern)
{
	FOREACH(entry, entries)
		if (text_matches(entry->name, pattern))
			return entry;
	return NULL;
}

void entries_clear(struct entries *entries)
{
	FOREACH(entry, entries) {
		free(entry->path);
		name_facts_clear(&entry->facts);
	}
	free(entries->items);
	*entries = (struct entries){ 0 };
}
