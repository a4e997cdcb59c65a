/* Files that appear whole or not at all. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include <spotter/store/upkeep.h>

static const char *volatile unfinished;

static void remove_and_die(int number)
{
	if (unfinished)
		unlink(unfinished);
	signal(number, SIG_DFL);
	raise(number);
}

int draft_begin(const char *destination, struct draft *ret)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct stat status;

	/* A rename would replace a link or a device, such as /dev/stdout. */
	if (lstat(destination, &status) == 0 && !S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EEXIST;

	int folder_length = (int)(path_base_name(destination) - destination);
	AUTO(free_string) char *path = text_format("%.*s.spotter-XXXXXX.partial", folder_length, destination);
	int fd = mkostemps(path, strlen(".partial"), O_CLOEXEC);
	if (fd < 0)
		return -errno;
	fchmod(fd, 0600); /* whatever the umask */
	*ret = (struct draft){ .path = TAKE(path), .fd = fd };
	unfinished = ret->path;
	FOREACH_ARRAY(number, signals)
		if (signal(*number, remove_and_die) == SIG_IGN)
			signal(*number, SIG_IGN);
	return 0;
}

int draft_publish(struct draft *draft, const char *destination, mode_t mode, bool replace)
{
	fchmod(draft->fd, mode); /* Fails only where the file system has no modes. */
	if (fsync(draft->fd) < 0 && errno != EINVAL)
		return -errno;
	/* Unlike RENAME_NOREPLACE, a link works on NFS. The draft's own name goes when it is discarded. */
	if (!replace && link(draft->path, destination) == 0)
		return 0;
	if (!replace && access(destination, F_OK) == 0)
		return -EEXIST;
	return rename(draft->path, destination) < 0 ? -errno : 0;
}

void draft_discard(struct draft *draft)
{
	if (!draft->path)
		return;
	unlink(draft->path);
	unfinished = NULL;
	free(TAKE(draft->path));
	close_fd(&draft->fd);
}
