/* The parts of the keeper. */
#pragma once

#include <sys/stat.h>

#include <spotter/checkpoint.h>
#include <spotter/keep.h>

#define KEEP_DEPTH_MAX 16

/* original.c: the files of a checkpoint, as they were at one moment */

struct original_entry {
	char *path; /* relative to the checkpoint's parent */
	struct stat status;
};

struct original {
	char *parent;
	char *name;
	VECTOR(struct original_entry) entries; /* each folder before its content */
	uint64_t size;
	usec_t time;
};

int original_read(const struct checkpoint *checkpoint, struct original *ret);
void original_clear(struct original *original);
/* -EAGAIN if it changed meanwhile, -ENOSPC if the job would lack room, -ECANCELED once `link` is shut. */
int original_copy(const struct original *original, int target, int link);
int original_sync_copy(const struct original *original, int target);
/* Whether `needed` bytes can be written and still leave room for the job's next save. */
bool original_leaves_room(const struct original *original, uint64_t needed);

/* shelf.c: the KEEP_FOLDER in one parent */

bool shelf_holds(const struct original *original);
int shelf_add(const struct original *original, enum checkpoint_state state, size_t count, int link);
/* Removes the unfinished copies of keepers that were killed. */
void shelf_sweep(const char *parent);

/* watch.c */

enum watch_news {
	WATCH_NOTHING,
	WATCH_FILE,
	WATCH_FOLDER,
};

void watch_places(int inotify, const struct strings *places);
enum watch_news watch_read(int inotify);

/* The folder that holds `path`, which may end in slashes. */
char *keep_path_parent(const char *path);

/* What root keeps for another user must be that user's to resume from, and to go on with. */
void give_as_root(int fd, const struct stat *like);
