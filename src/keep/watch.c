/* Tells promptly that a save may have ended. Whatever it misses, the keeper's slow polling finds. */
#include <limits.h>
#include <sys/inotify.h>

#include "keeper.h"

/* Watches are a scarce resource of the user's, and a place may hold a whole data set. */
#define FOLDERS_MAX 128
#define ENTRIES_MAX 4096
#define READS_MAX 64
#define ARRIVALS (IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_MASK_ADD)

static bool is_folder(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void watch_tree(int inotify, const char *top)
{
	AUTO(strings_clear) struct strings folders = { 0 };
	size_t entries = 0;

	strings_add(&folders, top);
	for (size_t i = 0; i < folders.count; i++) {
		inotify_add_watch(inotify, folders.items[i], ARRIVALS | IN_CLOSE_WRITE);

		AUTO(close_directory) DIR *directory = opendir(folders.items[i]);
		for (struct dirent *entry; directory && folders.count < FOLDERS_MAX &&
		                           entries++ < ENTRIES_MAX && (entry = readdir(directory));)
			if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
				strings_addf(&folders, "%s/%s", folders.items[i], entry->d_name);
	}
}

static void watch_place(int inotify, const char *place)
{
	AUTO(free_string) char *folder = text_copy(place);
	bool has_folder_pattern = false;
	size_t climbed = 0;

	for (; !is_folder(folder) && climbed < KEEP_DEPTH_MAX; climbed++) {
		has_folder_pattern |= climbed > 0 && strpbrk(path_base_name(folder), "*?[");
		text_replace(&folder, keep_path_parent(folder));
	}
	if (climbed == 0 || has_folder_pattern)
		watch_tree(inotify, folder);
	else
		inotify_add_watch(inotify, folder, climbed == 1 ? ARRIVALS | IN_CLOSE_WRITE : ARRIVALS);
}

void watch_places(int inotify, const struct strings *places)
{
	FOREACH(place, places)
		watch_place(inotify, *place);
}

static enum watch_news news_of(const struct inotify_event *event)
{
	if (event->len > 0 && text_equal(event->name, KEEP_FOLDER))
		return WATCH_NOTHING;
	if (event->mask & (IN_ISDIR | IN_Q_OVERFLOW | IN_IGNORED))
		return WATCH_FOLDER;
	return event->mask & IN_CREATE ? WATCH_NOTHING : WATCH_FILE;
}

enum watch_news watch_read(int inotify)
{
	_Alignas(struct inotify_event) char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
	enum watch_news news = WATCH_NOTHING;
	ssize_t length;

	for (int i = 0; i < READS_MAX && (length = read(inotify, events, sizeof(events))) > 0; i++)
		for (const char *at = events; at < events + length;) {
			const struct inotify_event *event = (const struct inotify_event *)at;
			news = MAX(news, news_of(event));
			at += sizeof(*event) + event->len;
		}
	return news;
}
