/* Decides what to copy, and when. */
#include <poll.h>
#include <regex.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <time.h>

#include "keeper.h"

#define POLL_INTERVAL (2 * SECOND)
/* Files that are saved one after another may each be whole, and yet be of two saves. */
#define QUIET_OF_SEVERAL (200 * MILLISECOND)
/* All that speaks for an unverified file is that the job lived on after writing it. */
#define QUIET_OF_UNVERIFIED (1 * SECOND)
/* Of what was there before the attempt, only the last save is about to be overwritten. */
#define ONE_SAVE (1 * MINUTE)
/* The keeper takes one part in so many of a processor, and may save up for a burst. */
#define PROCESSOR_SHARE 10
#define SAVED_UP_MAX (10 * SECOND)
#define REST_MAX (30 * SECOND)
#define STEP_IN_NAME "(step|iter|iteration|epoch)s?[-_=]?[0-9]|(checkpoint|ckpt)-[0-9]|^[0-9]+(\\.|$)"
#define DIGITS "0123456789"
#define SIGHTINGS_MAX 4096

struct first_sight {
	char *path;
	time_t time;
};

struct keeper {
	const struct strings *places;
	size_t count;
	int link;
	int inotify;
	regex_t step_in_name;
	usec_t started;
	bool has_looked;
	bool last_look;
	usec_t next_look;
	usec_t rested; /* when the processor time used so far is paid for */
	VECTOR(struct first_sight) numbered;
	struct strings complained_of;
	struct strings given_up; /* versions that would only fail again */
};

static void complain(struct keeper *keeper, const char *path, int error)
{
	const char *why = error == -ENOSPC    ? "it would leave too little room for the job's next save"
	                  : error == -EBADMSG ? "the copy did not verify"
	                  : error == -E2BIG   ? "it has too many files or levels"
	                  : error == -ENOTDIR ? KEEP_FOLDER " beside it is not a real folder"
	                                      : strerror(-error);
	AUTO(free_string) char *line = text_format("not keeping a copy of %s: %s", path, why);

	if (strings_contain(&keeper->complained_of, line))
		return;
	send(keeper->link, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
	strings_add(&keeper->complained_of, line);
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, DIGITS);
		b += strspn(b, DIGITS);
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/* A lone `model_224.pt` need not be step 224. */
static bool is_numbered(const struct keeper *keeper, const struct checkpoint *checkpoint,
                        const struct checkpoints *all)
{
	AUTO(free_string) char *real = realpath(checkpoint->path, NULL);

	if (regexec(&keeper->step_in_name, path_base_name(real ?: checkpoint->path), 0, NULL, 0) == 0)
		return true;
	FOREACH(other, all)
		if (checkpoint->step.known && other->step.known &&
		    other->step.value != checkpoint->step.value &&
		    !text_equal(path_base_name(other->path), path_base_name(checkpoint->path)) &&
		    differ_only_in_numbers(other->path, checkpoint->path))
			return true;
	return false;
}

/* The save after `step_100.pt` goes elsewhere, so it needs no copy unless it is seen to change. */
static bool is_overwritten(struct keeper *keeper, const struct checkpoint *checkpoint,
                           const struct checkpoints *all)
{
	if (!is_numbered(keeper, checkpoint, all))
		return true;
	if (checkpoint->state != CHECKPOINT_COMPLETE || checkpoint->members.count > 1)
		return false;

	AUTO(free_string) char *real = realpath(checkpoint->path, NULL);
	struct stat status;
	if (!real || stat(real, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	FOREACH(sighting, &keeper->numbered)
		if (text_equal(sighting->path, real))
			return sighting->time != status.st_mtime;
	if (keeper->numbered.count < SIGHTINGS_MAX)
		*PUSH(&keeper->numbered) = (struct first_sight){ TAKE(real), status.st_mtime };
	return false;
}

static bool is_ripe(struct keeper *keeper, const struct checkpoint *checkpoint,
                    const struct original *original)
{
	bool unverified = checkpoint->state == CHECKPOINT_UNVERIFIED;
	usec_t quiet = unverified ? QUIET_OF_UNVERIFIED : original->entries.count > 1 ? QUIET_OF_SEVERAL : 0;
	usec_t age = time_wall() - original->time;

	if (unverified && (keeper->last_look || original->time < keeper->started))
		return false;
	if (keeper->last_look || age < 0 || age >= quiet)
		return true;
	keeper->next_look = MIN(keeper->next_look, time_monotonic() + quiet - age);
	return false;
}

/* A save that began after the survey may have been caught standing still. That is no fault of the copy. */
static bool is_still_the_same(const struct checkpoint *checkpoint, const struct original *original)
{
	AUTO(checkpoint_clear) struct checkpoint again = { 0 };
	AUTO(original_clear) struct original now = { 0 };

	return checkpoint_verify(checkpoint->path, &again) && again.state == checkpoint->state &&
	       original_read(checkpoint, &now) == 0 && now.time == original->time &&
	       now.size == original->size;
}

static int keep_one(struct keeper *keeper, const struct checkpoint *checkpoint)
{
	AUTO(original_clear) struct original original = { 0 };
	int r = original_read(checkpoint, &original);

	if (r < 0 || shelf_holds(&original) || !is_ripe(keeper, checkpoint, &original))
		return r;

	AUTO(free_string) char *version = text_format("%lld %s", (long long)original.time, checkpoint->path);
	if (strings_contain(&keeper->given_up, version))
		return 0;
	r = shelf_add(&original, checkpoint->state, keeper->count, keeper->link);
	if (r == -EBADMSG && !is_still_the_same(checkpoint, &original))
		return -EAGAIN;
	if (r == -EBADMSG || r == -EDQUOT || r == -EFBIG || r == -EIO)
		strings_add(&keeper->given_up, version);
	return r;
}

static void look(struct keeper *keeper)
{
	AUTO(checkpoint_survey_clear) struct checkpoint_survey survey = { 0 };
	usec_t newest = 0;

	keeper->next_look = time_monotonic() + POLL_INTERVAL;
	checkpoints_find(keeper->places, &survey);
	FOREACH(checkpoint, &survey.found)
		newest = MAX(newest, checkpoint->time);
	FOREACH(checkpoint, &survey.found) {
		if (checkpoint->kept || !checkpoint->usable ||
		    checkpoint->time < MIN(newest, keeper->started) - ONE_SAVE ||
		    !is_overwritten(keeper, checkpoint, &survey.found))
			continue;

		int r = keep_one(keeper, checkpoint);
		if (r < 0 && r != -EAGAIN && r != -ENOENT && r != -ECANCELED)
			complain(keeper, checkpoint->path, r);
	}
	if (keeper->has_looked)
		return;
	send(keeper->link, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	FOREACH(checkpoint, &survey.found) {
		AUTO(free_string) char *parent = keep_path_parent(checkpoint->path);
		if (!checkpoint->kept)
			shelf_sweep(parent);
	}
	keeper->has_looked = true;
}

static usec_t processor_time(void)
{
	struct timespec used = { 0 };

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec * SECOND + used.tv_nsec / 1000;
}

/* Returns whether the files have news. */
static bool sleep_until(struct keeper *keeper, usec_t time, int inotify)
{
	struct pollfd sources[] = { { .fd = keeper->link, .events = POLLIN },
		                    { .fd = inotify, .events = POLLIN } };
	usec_t left = MAX(time - time_monotonic(), 0);

	poll(sources, COUNT(sources), (int)((left + MILLISECOND - 1) / MILLISECOND));
	keeper->last_look = sources[0].revents != 0;
	return sources[1].revents != 0;
}

static enum watch_news wait_for_news(struct keeper *keeper, usec_t spent)
{
	usec_t now = time_monotonic();
	enum watch_news news = WATCH_NOTHING;

	keeper->rested =
		MIN(MAX(keeper->rested, now - SAVED_UP_MAX) + spent * PROCESSOR_SHARE, now + REST_MAX);
	sleep_until(keeper, keeper->rested, -1);
	while (news == WATCH_NOTHING && !keeper->last_look && time_monotonic() < keeper->next_look)
		if (sleep_until(keeper, keeper->next_look, keeper->inotify))
			news = watch_read(keeper->inotify);
	return news;
}

void keeper_run(const struct strings *places, size_t count, int link)
{
	struct keeper keeper = { .places = places, .count = count, .link = link, .started = time_wall() };
	AUTO(close_fd) int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	keeper.inotify = inotify;
	if (regcomp(&keeper.step_in_name, STEP_IN_NAME, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
		out_of_memory();
	for (enum watch_news news = WATCH_FOLDER; !keeper.last_look;) {
		usec_t before = processor_time();
		/* Asked anew, for the folder may be made, or given away, at any time. */
		struct loan loan = rights_borrow(checkpoints_rights(places));
		if (news != WATCH_FILE)
			watch_places(inotify, places);
		look(&keeper);
		rights_return(&loan);
		news = wait_for_news(&keeper, processor_time() - before);
	}
	ACT_AS(checkpoints_rights(places));
	look(&keeper);
	FOREACH(sighting, &keeper.numbered)
		free(sighting->path);
	free(keeper.numbered.items);
	regfree(&keeper.step_in_name);
	strings_clear(&keeper.complained_of);
	strings_clear(&keeper.given_up);
}
