/* Lists the files of a checkpoint, and copies them unless the job changes them meanwhile. */
#include <fcntl.h>
#include <libgen.h>
#include <linux/fs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <time.h>

#include "keeper.h"

#define ENTRIES_MAX 500000
#define CHUNK (16 * MIB)
#define MARGIN_SHARE 20
#define MARGIN_MAX (1024 * MIB)
#define TICK_WAIT_MAX (10 * MILLISECOND)

static usec_t microseconds_of(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

char *keep_path_parent(const char *path)
{
	AUTO(free_string) char *copy = text_copy(path);
	return text_copy(dirname(copy));
}

static int add_entry(struct original *original, const char *path)
{
	AUTO(free_string) char *full = text_format("%s/%s", original->parent, path);
	struct stat status;
	size_t depth = 0;

	for (const char *at = path; *at; at++)
		depth += *at == '/';
	if (depth > KEEP_DEPTH_MAX / 2 || original->entries.count >= ENTRIES_MAX)
		return -E2BIG;
	/* Links are followed, since the job may overwrite what they lead to. */
	if (stat(full, &status) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return 0;
	*PUSH(&original->entries) = (struct original_entry){ text_copy(path), status };
	if (S_ISREG(status.st_mode)) {
		original->size += (uint64_t)status.st_size;
		original->time = MAX(original->time, microseconds_of(status.st_mtim));
	}
	return 0;
}

static int add_content(struct original *original, const char *folder)
{
	AUTO(free_string) char *full = text_format("%s/%s", original->parent, folder);
	AUTO(close_directory) DIR *directory = opendir(full);
	int r = directory ? 0 : -errno;

	for (struct dirent *entry; r == 0 && directory && (entry = readdir(directory));) {
		static const char *const passed_over[] = { ".", "..", KEEP_FOLDER };
		AUTO(free_string) char *path = text_format("%s/%s", folder, entry->d_name);
		if (!text_is_one_of(entry->d_name, passed_over, COUNT(passed_over)))
			r = add_entry(original, path);
	}
	return r;
}

int original_read(const struct checkpoint *checkpoint, struct original *ret)
{
	const char *name = path_base_name(checkpoint->path);
	bool nameless = !*name || text_equal(name, ".") || text_equal(name, "..");
	AUTO(free_string)
	char *path = nameless ? realpath(checkpoint->path, NULL) : text_copy(checkpoint->path);

	if (!path)
		return -errno;
	ret->parent = keep_path_parent(path);
	ret->name = text_copy(path_base_name(path));

	int r = add_entry(ret, ret->name);
	FOREACH(member, &checkpoint->members) {
		AUTO(free_string) char *parent = keep_path_parent(*member);
		if (r == 0 && text_equal(parent, ret->parent) &&
		    !text_equal(path_base_name(*member), ret->name))
			r = add_entry(ret, path_base_name(*member));
	}
	for (size_t i = 0; r == 0 && i < ret->entries.count; i++)
		if (S_ISDIR(ret->entries.items[i].status.st_mode))
			r = add_content(ret, ret->entries.items[i].path);
	return r == 0 && ret->entries.count == 0 ? -ENOENT : r;
}

void original_clear(struct original *original)
{
	FOREACH(entry, &original->entries)
		free(entry->path);
	free(original->entries.items);
	free(original->parent);
	free(original->name);
	*original = (struct original){ 0 };
}

bool original_leaves_room(const struct original *original, uint64_t needed)
{
	struct statvfs disk;

	if (statvfs(original->parent, &disk) < 0 || disk.f_blocks == 0)
		return true;

	uint64_t margin = MIN((uint64_t)disk.f_blocks * disk.f_frsize / MARGIN_SHARE, MARGIN_MAX);
	return (uint64_t)disk.f_bavail * disk.f_frsize >= needed + original->size + margin;
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
	return then->st_ino == now->st_ino && then->st_size == now->st_size &&
	       microseconds_of(then->st_mtim) == microseconds_of(now->st_mtim);
}

/* A file's time moves in ticks, so a change within the tick of its last one would not show. */
static void outwait_tick(usec_t time)
{
	for (usec_t waited = 0; waited < TICK_WAIT_MAX; waited += MILLISECOND) {
		struct timespec now;
		if (clock_gettime(CLOCK_REALTIME_COARSE, &now) < 0 || microseconds_of(now) > time)
			return;
		usleep(MILLISECOND);
	}
}

static int copy_chunk(int from, int to, off_t *offset)
{
	off_t start = *offset;
	ssize_t length = copy_file_range(from, NULL, to, NULL, CHUNK, 0);

	if (length <= 0)
		length = sendfile(to, from, NULL, CHUNK);
	if (length <= 0)
		return length < 0 ? -errno : -EAGAIN;
	*offset += length;
	/* Gigabytes of dirty pages would stall the job's own writes, and push its data out of the cache. */
	if (start > 0) {
		sync_file_range(to, 0, start, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
		posix_fadvise(to, 0, start, POSIX_FADV_DONTNEED);
	}
	return 0;
}

void give_as_root(int fd, const struct stat *like)
{
	if (geteuid() == 0)
		fchown(fd, like->st_uid, (gid_t)-1);
}

/* The group's rights go only to the same group, and not where they stand for an access list. */
static void copy_mode(const char *source, const struct stat *status, int to)
{
	mode_t mode = status->st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);

	give_as_root(to, status);
	if (fchown(to, (uid_t)-1, status->st_gid) < 0 ||
	    getxattr(source, "system.posix_acl_access", NULL, 0) > 0)
		mode &= S_IRWXU;
	fchmod(to, S_ISDIR(status->st_mode) ? mode | S_IRWXU : mode);
}

static int copy_file(const struct original *original, const struct original_entry *entry, int target,
                     int link)
{
	AUTO(free_string) char *source = text_format("%s/%s", original->parent, entry->path);
	AUTO(close_fd) int from = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (from < 0)
		return -errno;
	AUTO(close_fd) int to = openat(target, entry->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (to < 0)
		return -errno;

	for (off_t offset = ioctl(to, FICLONE, from) == 0 ? entry->status.st_size : 0;;) {
		struct stat now;
		if (fstat(from, &now) < 0 || !is_unchanged(&entry->status, &now))
			return -EAGAIN;
		if (offset >= entry->status.st_size)
			return 0;
		if (poll(&(struct pollfd){ .fd = link, .events = POLLRDHUP }, 1, 0) > 0)
			return -ECANCELED;
		if (!original_leaves_room(original, 0))
			return -ENOSPC;

		int r = copy_chunk(from, to, &offset);
		if (r < 0)
			return r;
	}
}

int original_copy(const struct original *original, int target, int link)
{
	outwait_tick(original->time);
	FOREACH(entry, &original->entries) {
		if (S_ISDIR(entry->status.st_mode) && mkdirat(target, entry->path, 0700) < 0)
			return -errno;

		int r = S_ISREG(entry->status.st_mode) ? copy_file(original, entry, target, link) : 0;
		if (r < 0)
			return r;
	}
	/* Several files must all be of one moment. A lone one that was replaced was still read whole. */
	FOREACH(entry, &original->entries) {
		AUTO(free_string) char *source = text_format("%s/%s", original->parent, entry->path);
		struct stat now;
		if (original->entries.count > 1 &&
		    (stat(source, &now) < 0 || !is_unchanged(&entry->status, &now)))
			return -EAGAIN;
	}
	return 0;
}

int original_sync_copy(const struct original *original, int target)
{
	FOREACH(entry, &original->entries) {
		AUTO(free_string) char *source = text_format("%s/%s", original->parent, entry->path);
		AUTO(close_fd) int fd = openat(target, entry->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
		const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, entry->status.st_mtim };

		if (fd < 0 || futimens(fd, times) < 0)
			return -errno;
		/* Where the file system has no modes, the copy stays as private as it can be. */
		copy_mode(source, &entry->status, fd);
		if (fsync(fd) < 0 && errno != EINVAL)
			return -errno;
	}
	return fsync(target) < 0 && errno != EINVAL ? -errno : 0;
}
