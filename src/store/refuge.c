/* Where a state folder's spool goes when that folder cannot be written: a private one among temporary files.
 */
#include <inttypes.h>
#include <sys/stat.h>

#include "internal.h"

/* In any other, somebody could put a folder of theirs in the place of ours. */
static bool keeps_its_entries(const struct stat *folder)
{
	return (folder->st_uid == 0 || folder->st_uid == geteuid()) &&
	       ((folder->st_mode & S_ISVTX) || !(folder->st_mode & (S_IWGRP | S_IWOTH)));
}

struct strings refuge_paths(const char *directory)
{
	/* The last is on no disk, for when the one disk is full. */
	const char *parents[] = { getenv("TMPDIR"), "/var/tmp", "/dev/shm" };
	struct strings paths = { 0 };

	FOREACH_ARRAY(parent, parents) {
		if (!text_after_prefix(*parent, "/"))
			continue;
		AUTO(free_string)
		char *path = text_format("%s/spotter-%u-%016" PRIx64, *parent, geteuid(),
		                         store_hash_text(STORE_HASH_START, directory));
		if (!strings_contain(&paths, path))
			strings_add(&paths, path);
	}
	return paths;
}

static bool has_safe_parent(const char *refuge)
{
	AUTO(free_string) char *parent = text_copy_n(refuge, (size_t)(path_base_name(refuge) - refuge));
	struct stat status;

	return stat(parent, &status) == 0 && keeps_its_entries(&status);
}

bool refuge_is_safe(const char *refuge)
{
	struct stat status;

	return lstat(refuge, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IRWXG | S_IRWXO)) && has_safe_parent(refuge);
}

bool refuge_make(const char *refuge)
{
	return has_safe_parent(refuge) && directory_make(refuge) >= 0 && refuge_is_safe(refuge);
}

void refuge_remove_if_empty(const char *directory)
{
	AUTO(strings_clear) struct strings refuges = refuge_paths(directory);

	FOREACH(refuge, &refuges) {
		AUTO(free_string) char *spool = text_format("%s/spool", *refuge);
		if (refuge_is_safe(*refuge) && rmdir(spool) == 0)
			rmdir(*refuge);
	}
}
