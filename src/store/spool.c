/* The spool: one JSON file for each record that SQLite has not yet taken. A file never changes. */
#include <fcntl.h>
#include <inttypes.h>

#include "internal.h"

#define INCIDENT_SUFFIX ".incident.json"
#define RUN_SUFFIX ".run.json"
#define RECORD_BYTES_MAX (512 * MIB)

/* Some file systems cannot sync a folder, and the record is there all the same. */
static void sync_directory(const char *path)
{
	AUTO(close_fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0)
		fsync(fd);
}

static int write_synced(const char *path, const char *text)
{
	AUTO(close_fd) int fd = directory_make_file(path);
	if (fd < 0)
		return fd;
	int r = write_all(fd, text, strlen(text));
	return r >= 0 && fsync(fd) < 0 && errno != EINVAL ? -errno : r;
}

static int spool_write(const char *directory, const char *suffix, const char *text)
{
	AUTO(free_string) char *spool = text_format("%s/spool", directory);
	AUTO(free_string) char *unique = id_generate();
	AUTO(free_string)
	char *path = text_format("%s/%016" PRIx64 "-%s%s", spool, time_wall(), unique, suffix);
	AUTO(free_string) char *partial = text_format("%s.partial", path);
	bool is_new = access(spool, F_OK) < 0;

	int r = directory_make(spool);
	if (r >= 0)
		r = write_synced(partial, text);
	if (r >= 0 && rename(partial, path) < 0)
		r = -errno;
	if (r < 0) {
		unlink(partial);
		return r;
	}
	sync_directory(spool);
	if (is_new)
		sync_directory(directory);
	return 0;
}

int spool_write_incident(const char *directory, const char *text)
{
	return spool_write(directory, INCIDENT_SUFFIX, text);
}

int spool_write_run(const char *directory, const char *text)
{
	return spool_write(directory, RUN_SUFFIX, text);
}

int spool_load(const char *directory, sqlite3 *db, size_t limit, struct strings *taken,
               struct strings *unreadable)
{
	AUTO(free_string) char *spool = text_format("%s/spool", directory);
	AUTO(strings_clear) struct strings paths = { 0 };

	if (directory_list(spool, ".json", &paths) == -EACCES)
		strings_add(unreadable, spool);
	FOREACH(path, &paths) {
		AUTO(free_string) char *text = NULL;
		int result = RESULT_BAD_RECORD;

		if (taken->count >= limit)
			break;
		int r = read_file_at(AT_FDCWD, *path, RECORD_BYTES_MAX, &text, NULL);
		if (r == -ENOENT)
			continue; /* Another spotter has just stored it. */
		if (r >= 0 && text_has_suffix(*path, INCIDENT_SUFFIX))
			result = rows_put_incident(db, text);
		else if (r >= 0 && text_has_suffix(*path, RUN_SUFFIX))
			result = rows_put_run(db, text);
		if (result != SQLITE_OK && result != RESULT_BAD_RECORD)
			return result;
		strings_add(result == SQLITE_OK ? taken : unreadable, *path);
	}
	return SQLITE_OK;
}
