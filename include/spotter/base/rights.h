/*
 * Root acts as another user wherever that user could choose what a path leads to. The kernel then checks
 * every link, swap and name. For anybody but root, all of this does nothing. See docs/privileges.md.
 */
#pragma once

#include <spotter/base.h>

#define RIGHTS_GROUPS_MAX 256

/* Zero stands for spotter's own. */
struct rights {
	uid_t user;
	gid_t group;
	size_t group_count;
	gid_t groups[RIGHTS_GROUPS_MAX];
};

/* Like close_other_fds(), and those of the first three that are not listed become /dev/null. */
void keep_only_fds(const int *keep, size_t count);

/* For a worker, for good. If that cannot be done, the worker ends. */
void rights_take(const struct rights *rights);

/* For a while. If that cannot be done, the process ends. */
struct loan {
	bool open;
	struct rights own;
};

struct loan rights_borrow(struct rights rights);
void rights_return(struct loan *loan);
/* Declares `loan`, which ends with the scope. */
#define ACT_AS(rights)             \
	UNUSED AUTO(rights_return) \
	struct loan loan = rights_borrow(rights)
bool rights_are_borrowed(void);

/* Notes a user whose code runs in the job, for this process and its later workers. True if it is news. */
bool rights_distrust(const struct rights *rights);
/* Those of such a user, if one could change the file at `path`, or put another there. */
struct rights rights_of_meddler(const char *path);

/* For checkpoints: files, folders, prefixes or globs, and all that is below them. */
struct rights rights_for_places(const struct strings *places);
/* For a state folder, which need not exist. `ret_shared`, or NULL: whether they are not its owner's. */
struct rights rights_for_history(const char *directory, bool *ret_shared);

/* Returns an O_PATH descriptor. Another user's link is followed only to where that user has `access`. */
int rights_open_folder(const char *path, int access);
/* chdir(), by the same rule. */
int rights_enter_folder(const char *path);
