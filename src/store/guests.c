/*
 * SQLite opens files by name, also long after a connection was made: a journal, a log or shared memory. Under
 * root, a name in another user's folder may lead anywhere by then.
 */
#include <fcntl.h>

#include <spotter/base/rights.h>

#include "internal.h"

/* No file has this name. */
#define DESCRIPTOR_PREFIX "/spotter-descriptor-"

static struct strings guests; /* databases that were opened with borrowed rights */

static bool is_refused(const char *path)
{
	FOREACH(guest, &guests)
		if (text_after_prefix(path, *guest) && geteuid() == 0) {
			errno = EACCES;
			return true;
		}
	return false;
}

static int guarded_open(const char *path, int flags, int mode)
{
	const char *number = text_after_prefix(path, DESCRIPTOR_PREFIX);
	int64_t fd = 0;

	if (number)
		return fcntl(parse_integer(number, &fd) == 0 ? (int)fd : -1, F_DUPFD_CLOEXEC,
		             STDERR_FILENO + 1);
	return is_refused(path) ? -1 : open(path, flags, mode);
}

static int guarded_unlink(const char *path)
{
	return is_refused(path) ? -1 : unlink(path);
}

static void guard(void)
{
	sqlite3_vfs *files = sqlite3_vfs_find(NULL);

	files->xSetSystemCall(files, "open", (sqlite3_syscall_ptr)guarded_open);
	files->xSetSystemCall(files, "unlink", (sqlite3_syscall_ptr)guarded_unlink);
}

void sql_note_guest(sqlite3 *db)
{
	const char *path = sqlite3_db_filename(db, "main");

	if (!rights_are_borrowed() || !path || path[0] == '\0' || strings_contain(&guests, path))
		return;
	strings_add(&guests, path);
	guard();
}

int sql_open_descriptor(int fd, sqlite3 **ret)
{
	AUTO(free_string) char *name = text_format(DESCRIPTOR_PREFIX "%d", fd);

	sql_configure();
	guard();
	return sql_open(name, SQLITE_OPEN_READWRITE, ret);
}
