/* Renames a torn checkpoint, so that a framework which picks the newest by name no longer sees it. */
#include <fcntl.h>
#include <sys/stat.h>

#include <spotter/checkpoint.h>
#include <spotter/keep.h>

#define SET_ASIDE_NUMBER_MAX 10000

static char *name_aside(const char *path, unsigned number)
{
	int length = (int)strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	if (number == 0)
		return text_copy_n(path, (size_t)length);
	return number == 1 ? text_format("%.*s" SET_ASIDE_SUFFIX, length, path)
	                   : text_format("%.*s" SET_ASIDE_SUFFIX ".%u", length, path, number);
}

/* NFS has no RENAME_NOREPLACE. There the name is first claimed with an empty file or folder. */
static int rename_without_replacing(const char *from, const char *to)
{
	struct stat status;

	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return 0;
	if ((errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP) || lstat(from, &status) < 0)
		return -errno;

	bool folder = S_ISDIR(status.st_mode);
	int claim = folder ? mkdir(to, 0700) : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (claim < 0)
		return -errno;
	if (!folder)
		close(claim);
	if (rename(from, to) == 0)
		return 0;

	int error = -errno;
	unlinkat(AT_FDCWD, to, folder ? AT_REMOVEDIR : 0);
	return error;
}

static bool exists(const char *path, unsigned number)
{
	AUTO(free_string) char *name = name_aside(path, number);
	struct stat status;

	return lstat(name, &status) == 0;
}

static int move(const char *path, unsigned from_number, unsigned to_number)
{
	AUTO(free_string) char *from = name_aside(path, from_number);
	AUTO(free_string) char *to = name_aside(path, to_number);

	return rename_without_replacing(from, to);
}

/* All get the same number, or none is moved. */
static int move_all(const struct strings *paths, unsigned number)
{
	FOREACH(path, paths)
		if (exists(*path, number))
			return -EEXIST;
	for (size_t i = 0; i < paths->count; i++) {
		int error = move(paths->items[i], 0, number);
		if (error < 0) {
			while (i-- > 0)
				move(paths->items[i], number, 0);
			return error;
		}
	}
	return 0;
}

int checkpoint_set_aside(const struct checkpoint *checkpoint, char **ret_path)
{
	AUTO(strings_clear) struct strings paths = { 0 };

	/* A torn checkpoint may lack some of its members. */
	FOREACH(member, &checkpoint->members)
		if (exists(*member, 0) && !strings_contain(&paths, *member))
			strings_add(&paths, *member);
	if (paths.count == 0)
		strings_add(&paths, checkpoint->path);

	const char *shown = strings_contain(&paths, checkpoint->path) ? checkpoint->path : paths.items[0];
	for (unsigned number = 1; number <= SET_ASIDE_NUMBER_MAX; number++) {
		int error = move_all(&paths, number);
		if (error == 0)
			*ret_path = name_aside(shown, number);
		if (error != -EEXIST)
			return error;
	}
	return -EEXIST;
}
