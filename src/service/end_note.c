/* The unit's ExecCondition= looks for this file, and its ExecStartPre= removes it. */
#include <fcntl.h>

#include "manager.h"

int service_note_end(const char *text)
{
	const char *path = manager_end_note();

	if (!path || *path == '\0')
		return 0;
	AUTO(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0640);
	return fd < 0 || dprintf(fd, "%s\n", text) < 0 || fsync(fd) < 0 ? -errno : 0;
}
