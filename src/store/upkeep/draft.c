/* Files that appear whole or not at all. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include <spotter/base/rights.h>
#include <spotter/store/upkeep.h>

static const struct draft *volatile unfinished;

static void remove_and_die(int number)
{
	if (unfinished)
		unlinkat(unfinished->folder, unfinished->name, 0);
	signal(number, SIG_DFL);
	raise(number);
}

int draft_begin(const char *destination, struct draft *ret)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct stat status;

	AUTO(free_string)
	char *path = text_format("%.*s.", (int)(path_base_name(destination) - destination), destination);
	AUTO(close_fd) int folder = rights_open_folder(path, W_OK | X_OK);
	if (folder < 0)
		return folder;
	/* A rename would replace a link or a device, such as /dev/stdout. */
	if (fstatat(folder, path_base_name(destination), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
	    !S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EEXIST;

	AUTO(free_string) char *id = id_generate();
	AUTO(free_string) char *name = text_format(".spotter-%s.partial", id);
	int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	fchmod(fd, 0600); /* whatever the umask */
	*ret = (struct draft){ .folder = take_fd(&folder), .name = TAKE(name), .fd = fd };
	unfinished = ret;
	FOREACH_ARRAY(number, signals)
		if (signal(*number, remove_and_die) == SIG_IGN)
			signal(*number, SIG_IGN);
	return 0;
}

int draft_publish(struct draft *draft, const char *destination, mode_t mode, bool replace)
{
	const char *name = path_base_name(destination);

	fchmod(draft->fd, mode); /* Fails only where the file system has no modes. */
	if (fsync(draft->fd) < 0 && errno != EINVAL)
		return -errno;
	/* Unlike RENAME_NOREPLACE, a link works on NFS. The draft's own name goes when it is discarded. */
	if (!replace && linkat(draft->folder, draft->name, draft->folder, name, 0) == 0)
		return 0;
	if (!replace && faccessat(draft->folder, name, F_OK, 0) == 0)
		return -EEXIST;
	return renameat(draft->folder, draft->name, draft->folder, name) < 0 ? -errno : 0;
}

void draft_discard(struct draft *draft)
{
	if (!draft->name)
		return;
	unlinkat(draft->folder, draft->name, 0);
	unfinished = NULL;
	free(TAKE(draft->name));
	close_fd(&draft->folder);
	close_fd(&draft->fd);
}
