/*
 * The folder of kept copies. A copy's folder is named by its original's time and a hash of its name, which
 * tells what is kept already, and which folders are versions of one checkpoint. A folder comes and goes
 * under a hidden name, so a copy that can be seen is whole.
 */
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <sys/file.h>
#include <time.h>

#include "keeper.h"

#define UNFINISHED_PREFIX ".unfinished-"
#define SIX_DIGITS "[0-9][0-9][0-9][0-9][0-9][0-9]"
#define TIME_PATTERN "[0-9][0-9]" SIX_DIGITS "T" SIX_DIGITS "." SIX_DIGITS "Z"
#define SHELF_ENTRIES_MAX 65536

/* FNV-1a. */
static uint32_t hash_of(const char *name)
{
	uint32_t hash = 2166136261U;

	for (; *name; name++)
		hash = (hash ^ (uint8_t)*name) * 16777619U;
	return hash;
}

static char *shelf_of(const char *parent)
{
	return text_format("%s/" KEEP_FOLDER, parent);
}

static char *path_of_copy(const struct original *original)
{
	time_t seconds = original->time / SECOND;
	struct tm parts = { 0 };
	char date[32] = "";

	gmtime_r(&seconds, &parts);
	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", &parts);
	return text_format("%s/" KEEP_FOLDER "/%s.%06" PRId64 "Z-%08" PRIx32, original->parent, date,
	                   original->time % SECOND, hash_of(original->name));
}

static char *unfinished_path(const char *shelf)
{
	AUTO(free_string) char *id = id_generate();
	return text_format("%s/" UNFINISHED_PREFIX "%s", shelf, id);
}

static int open_folder(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_own_folder(const char *path)
{
	struct stat status;
	return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	       (status.st_uid == geteuid() || geteuid() == 0);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *position)
{
	remove(path);
	return 0;
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, KEEP_DEPTH_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void discard(const char *shelf, const char *path)
{
	AUTO(free_string) char *hidden = unfinished_path(shelf);

	if (is_own_folder(path) && rename(path, hidden) == 0)
		remove_tree(hidden);
}

static int newest_first(const void *a, const void *b)
{
	return strcmp(*(char *const *)b, *(char *const *)a);
}

static void list(const char *shelf, const char *pattern, struct strings *ret)
{
	AUTO(close_fd) int fd = open_folder(shelf);
	AUTO(close_directory) DIR *directory = fd < 0 ? NULL : fdopendir(take_fd(&fd));
	struct dirent *entry;

	for (size_t i = 0; directory && i < SHELF_ENTRIES_MAX && (entry = readdir(directory)); i++)
		if (text_matches(entry->d_name, pattern))
			strings_addf(ret, "%s/%s", shelf, entry->d_name);
	SORT(ret, newest_first);
}

void shelf_sweep(const char *parent)
{
	AUTO(free_string) char *shelf = shelf_of(parent);
	AUTO(strings_clear) struct strings unfinished = { 0 };

	list(shelf, UNFINISHED_PREFIX "????????????", &unfinished);
	FOREACH(path, &unfinished) {
		AUTO(close_fd) int fd = open_folder(*path);
		/* Another run's keeper holds a lock on what it is making. */
		if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK))
			discard(shelf, *path);
	}
}

/* The latest copy stays even if a clock has gone back. */
static void prune(const char *shelf, const char *name, const char *latest, size_t count)
{
	AUTO(free_string) char *pattern = text_format(TIME_PATTERN "-%08" PRIx32, hash_of(name));
	AUTO(strings_clear) struct strings versions = { 0 };
	size_t kept = 1;

	list(shelf, pattern, &versions);
	FOREACH(path, &versions)
		if (strcmp(*path, latest) != 0 && ++kept > count)
			discard(shelf, *path);
}

bool shelf_holds(const struct original *original)
{
	AUTO(free_string) char *path = path_of_copy(original);
	return access(path, F_OK) == 0;
}

static int verify(const char *folder, const char *name, enum checkpoint_state expected)
{
	AUTO(free_string) char *path = text_format("%s/%s", folder, name);
	AUTO(checkpoint_clear) struct checkpoint copy = { 0 };
	bool sound = checkpoint_verify(path, &copy) &&
	             (copy.state == expected || copy.state == CHECKPOINT_COMPLETE);

	return sound ? 0 : -EBADMSG;
}

static int fill(const struct original *original, const char *folder, enum checkpoint_state state, int link)
{
	AUTO(free_string) char *path = path_of_copy(original);
	AUTO(close_fd) int target = open_folder(folder);
	struct stat shelf;

	if (target < 0)
		return -errno;
	flock(target, LOCK_EX | LOCK_NB);

	int r = original_copy(original, target, link);
	if (r == 0)
		r = original_sync_copy(original, target);
	if (r == 0)
		r = verify(folder, original->name, state);
	if (r == 0)
		give_as_root(target, &original->entries.items[0].status);
	if (r == 0 && fstatat(target, "..", &shelf, 0) == 0)
		fchmod(target, shelf.st_mode & (S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH));
	if (r == 0 && rename(folder, path) < 0)
		r = errno == ENOTEMPTY || errno == EEXIST ? -EAGAIN : -errno;
	return r;
}

int shelf_add(const struct original *original, enum checkpoint_state state, size_t count, int link)
{
	AUTO(free_string) char *shelf = shelf_of(original->parent);
	AUTO(free_string) char *folder = unfinished_path(shelf);
	AUTO(free_string) char *path = path_of_copy(original);
	struct stat parent;

	shelf_sweep(original->parent);
	if (!original_leaves_room(original, original->size))
		return -ENOSPC;
	bool is_new = mkdir(shelf, 0777) == 0;
	if (!is_new && errno != EEXIST)
		return -errno;

	AUTO(close_fd) int shelf_fd = open_folder(shelf);
	if (shelf_fd < 0 || mkdir(folder, 0700) < 0)
		return -errno;
	if (is_new && fstatat(shelf_fd, "..", &parent, 0) == 0)
		give_as_root(shelf_fd, &parent);

	int r = fill(original, folder, state, link);
	if (r < 0) {
		remove_tree(folder);
		return r;
	}
	if (fsync(shelf_fd) < 0 && errno != EINVAL)
		return -errno;
	prune(shelf, original->name, path, count);
	return 0;
}
