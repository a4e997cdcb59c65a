/*
 * Finds out which user other than root controls what a path leads to. Paths are walked by descriptors, so
 * that a link which comes and goes cannot pass for a folder.
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <spotter/base/rights.h>

#define OVERFLOW_ID 65534
#define LINKS_MAX 40
#define DISTRUSTED_MAX 16
#define DEPTH_MAX 10
/* Until the job has another user, root's own folders are looked into only this deep. */
#define OWN_DEPTH_MAX 2
#define ENTRIES_MAX 100000

static VECTOR(struct rights) distrusted;

/* What was met on the way to a path, and below it. A user of 0 means that there was none. */
struct way {
	int folder; /* the last that exists */
	struct stat folder_status;
	struct stat end; /* that folder, or the file in it */
	char *rest;      /* from the first name that is no folder */
	int error;       /* why that is none */
	int links;
	size_t entries;
	struct stat link;    /* the first of another user's */
	struct stat way_out; /* such a link that leads to what is not that user's */
	struct stat foreign; /* another user's file below */
	bool roots_work;     /* root has one there too */
	const struct rights *meddler;
};

static void way_clear(struct way *way)
{
	close_fd(&way->folder);
	free(way->rest);
}

static bool may_change_user(void)
{
	const uint32_t needed = CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID);
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return geteuid() == 0 && syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[0].effective & needed) == needed;
}

/* In a user namespace, the overflow id stands for all who are outside it, the real root among them. */
static bool is_foreign(const struct stat *file)
{
	static int all_mapped = -1;
	AUTO(free_string) char *map = NULL;

	if (file->st_uid != OVERFLOW_ID)
		return file->st_uid != 0;
	if (all_mapped < 0)
		all_mapped = read_file_at(AT_FDCWD, "/proc/self/uid_map", KIB, &map, NULL) < 0 ||
		             strstr(map, "4294967295");
	return all_mapped;
}

static bool is_open(const struct stat *file)
{
	return (S_ISDIR(file->st_mode) || S_ISREG(file->st_mode)) && (file->st_mode & (S_IWGRP | S_IWOTH));
}

static struct rights rights_of_owner(const struct stat *file)
{
	if (!is_foreign(file))
		return (struct rights){ 0 };
	FOREACH(known, &distrusted)
		if (known->user == file->st_uid)
			return *known;

	const struct passwd *user = getpwuid(file->st_uid);
	struct rights rights = { .user = file->st_uid, .group = file->st_gid };
	int count = RIGHTS_GROUPS_MAX;
	/* `chown USER` leaves root's group behind. */
	if (rights.group == 0)
		rights.group = user ? user->pw_gid : OVERFLOW_ID;
	if (user) {
		getgrouplist(user->pw_name, user->pw_gid, rights.groups, &count);
		rights.group_count = (size_t)MIN(count, RIGHTS_GROUPS_MAX);
	}
	return rights;
}

bool rights_distrust(const struct rights *rights)
{
	FOREACH(known, &distrusted)
		if (known->user == rights->user)
			return false;
	if (distrusted.count == DISTRUSTED_MAX)
		return false;
	*PUSH(&distrusted) = *rights;
	return true;
}

/* The kernel is asked, since the group's bits may stand for an access list. */
static bool may_write(const struct rights *rights, int folder, const char *name)
{
	ACT_AS(*rights);

	return faccessat(folder, name, W_OK, AT_EACCESS) == 0;
}

static void note_owner(struct way *way, const struct stat *file)
{
	FOREACH(known, &distrusted)
		if (!way->meddler && known->user == file->st_uid)
			way->meddler = known;
}

static void note_writers(struct way *way, int folder, const char *name, const struct stat *file)
{
	note_owner(way, file);
	for (size_t i = distrusted.count; i > 0 && !way->meddler && is_open(file); i--)
		if (may_write(&distrusted.items[i - 1], folder, name))
			way->meddler = &distrusted.items[i - 1];
}

static int pass_into(struct way *way, int folder, const char *rest)
{
	close_fd(&way->folder);
	way->folder = folder;
	text_replace(&way->rest, text_copy(rest));
	if (fstat(folder, &way->folder_status) < 0)
		return -ENOENT;
	way->end = way->folder_status;
	return 0;
}

/* O_DIRECTORY mounts a folder that is mounted on demand. */
static int open_unfollowed(int folder, const char *name)
{
	const int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
	int fd = openat(folder, name, flags | O_DIRECTORY);

	return fd < 0 && errno == ENOTDIR ? openat(folder, name, flags) : fd;
}

/* Only the kernel can follow a link such as /proc/PID/root. */
static bool is_in_proc(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Takes the first name off `rest`. Returns an error where the way ends. */
static int step(struct way *way)
{
	size_t length = strcspn(way->rest, "/");
	const char *after = way->rest + length + strspn(way->rest + length, "/");
	AUTO(free_string) char *name = length > 0 ? text_copy_n(way->rest, length) : text_copy("/");
	AUTO(close_fd) int next = open_unfollowed(way->folder, name);
	AUTO(free_string) char *target = NULL;
	struct stat file = { 0 };

	int r = next < 0 || fstat(next, &file) < 0 ? -errno : 0;
	if (length > 0 && (way->folder_status.st_mode & S_ISVTX))
		note_owner(way, &way->folder_status);
	else if (length > 0)
		note_writers(way, way->folder, ".", &way->folder_status);
	if (r < 0)
		return r;
	note_owner(way, &file);

	if (S_ISDIR(file.st_mode))
		return pass_into(way, take_fd(&next), after);
	if (!S_ISLNK(file.st_mode)) {
		note_writers(way, way->folder, name, &file);
		way->end = file;
		return -ENOTDIR;
	}
	if (way->link.st_uid == 0 && is_foreign(&file))
		way->link = file;
	if (is_in_proc(next)) {
		int beyond = openat(way->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
		return beyond < 0 ? -errno : pass_into(way, beyond, after);
	}
	if (++way->links > LINKS_MAX || read_link_at(next, "", &target) < 0)
		return -ELOOP;
	text_replace(&way->rest, text_format("%s/%s", target, after));
	return 0;
}

static struct way walk(int from, const char *path)
{
	struct way way = { .folder = -1, .rest = text_copy(path) };

	if (path[0] != '/')
		way.error = pass_into(&way, openat(from, ".", O_PATH | O_CLOEXEC), path);
	while (way.error == 0 && way.rest[0] != '\0')
		way.error = step(&way);
	/* A link that leads only to its owner's own files gives that user nothing. */
	if (way.end.st_uid != way.link.st_uid)
		way.way_out = way.link;
	return way;
}

static void note_last_folder(struct way *way)
{
	note_writers(way, way->folder, ".", &way->folder_status);
}

static void way_add(struct way *way, const struct way *other)
{
	way->meddler = way->meddler ? way->meddler : other->meddler;
	way->link = way->link.st_uid != 0 ? way->link : other->link;
	way->way_out = way->way_out.st_uid != 0 ? way->way_out : other->way_out;
}

static bool is_worth_entering(const struct stat *folder, int depth)
{
	return depth < DEPTH_MAX &&
	       (depth < OWN_DEPTH_MAX || distrusted.count > 0 || is_foreign(folder) || is_open(folder));
}

static void look_below(struct way *way, int parent, const char *name, const char *pattern, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX. */
static void look_at(struct way *way, int folder, const char *name, int depth)
{
	struct stat file;

	if (fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	note_writers(way, folder, name, &file);
	if (S_ISLNK(file.st_mode)) {
		AUTO(way_clear) struct way beyond = walk(folder, name);
		way_add(way, &beyond);
		if (beyond.error == 0 && beyond.way_out.st_uid == 0 && is_worth_entering(&beyond.end, depth))
			look_below(way, beyond.folder, ".", "*", depth + 1);
		return;
	}
	/* A hard link may be anybody's doing. */
	if (is_foreign(&file))
		way->foreign = file;
	else
		way->roots_work |= S_ISDIR(file.st_mode) || file.st_nlink == 1;
	if (S_ISDIR(file.st_mode) && is_worth_entering(&file, depth))
		look_below(way, folder, name, "*", depth + 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX. */
static void look_below(struct way *way, int parent, const char *name, const char *pattern, int depth)
{
	AUTO(close_fd) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO(close_directory) DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		return;
	take_fd(&fd);
	for (const struct dirent *entry;
	     !way->meddler && way->entries < ENTRIES_MAX && (entry = readdir(listing));)
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..") &&
		    fnmatch(pattern, entry->d_name, 0) == 0) {
			way->entries++;
			look_at(way, dirfd(listing), entry->d_name, depth);
		}
}

struct rights rights_of_meddler(const char *path)
{
	if (distrusted.count == 0 || !may_change_user())
		return (struct rights){ 0 };
	AUTO(way_clear) struct way way = walk(AT_FDCWD, path);

	if (way.error != -ENOTDIR)
		note_last_folder(&way);
	return way.meddler ? *way.meddler : (struct rights){ 0 };
}

/*
 * With none of the job's users to fear, what is there decides. Root's own jobs, as in a container, often work
 * in a user's folder, so root stays root where it has files itself.
 */
struct rights rights_for_places(const struct strings *places)
{
	struct way all = { .folder = -1 };

	if (!may_change_user())
		return (struct rights){ 0 };
	FOREACH(place, places) {
		AUTO(way_clear) struct way way = walk(AT_FDCWD, *place);
		/* A name stands for all that begin like it, up to a number or a glob. */
		AUTO(free_string)
		char *pattern = text_format("%.*s*", (int)strcspn(way.rest, "/.*?[\\0123456789"), way.rest);

		note_last_folder(&way);
		way_add(&all, &way);
		if (is_foreign(&way.folder_status))
			all.foreign = way.folder_status;
		look_below(&all, way.folder, ".", pattern, 0);
	}
	if (all.meddler || (all.entries >= ENTRIES_MAX && distrusted.count > 0))
		return all.meddler ? *all.meddler : distrusted.items[distrusted.count - 1];
	if (all.way_out.st_uid != 0)
		return rights_of_owner(&all.way_out);
	return all.roots_work ? (struct rights){ 0 } : rights_of_owner(&all.foreign);
}

struct rights rights_for_history(const char *directory, bool *ret_shared)
{
	if (ret_shared)
		*ret_shared = false;
	if (!directory || !may_change_user())
		return (struct rights){ 0 };
	AUTO(way_clear) struct way way = walk(AT_FDCWD, directory);

	if (way.error == 0 && is_open(&way.folder_status) && !is_foreign(&way.folder_status)) {
		note_last_folder(&way);
		look_below(&way, way.folder, ".", "*", 0);
	}
	struct rights rights = rights_of_owner(way.link.st_uid != 0 ? &way.link : &way.folder_status);
	if (way.meddler)
		rights = *way.meddler;
	if (ret_shared)
		*ret_shared = rights.user != 0 && way.error == 0 && rights.user != way.folder_status.st_uid;
	return rights;
}

int rights_open_folder(const char *path, int access)
{
	AUTO(way_clear) struct way way = { .folder = -1 };

	if (may_change_user()) {
		way = walk(AT_FDCWD, path);
		if (way.link.st_uid == 0)
			return way.error < 0 ? way.error : take_fd(&way.folder);
	}
	ACT_AS(rights_of_owner(&way.link));
	AUTO(close_fd) int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 || (loan.open && faccessat(fd, ".", access, AT_EACCESS) < 0) ? -errno : take_fd(&fd);
}

int rights_enter_folder(const char *path)
{
	AUTO(close_fd) int fd = rights_open_folder(path, X_OK);

	return fd < 0 ? fd : fchdir(fd) < 0 ? -errno : 0;
}
