/* A checkpoint while it is being judged. */
#include "finder.h"

/* Cuts KEEP_FOLDER/STAMP/ from the end of a folder's path, if it is there. */
static bool cut_keep_folder(char *folder)
{
	char *keep = strstr(folder, KEEP_FOLDER "/");
	if (!keep)
		return false;

	const char *end = strchr(keep + strlen(KEEP_FOLDER "/"), '/');
	if (end)
		memmove(keep, end + 1, strlen(end + 1) + 1);
	return true;
}

void candidate_begin(struct candidate *candidate, const struct path_entry *entry)
{
	const struct name_facts *facts = &entry->facts;
	AUTO(free_string) char *folder = entry_folder(entry->path);
	bool kept = cut_keep_folder(folder);
	char *identity = realpath(entry->path, NULL);

	*candidate = (struct candidate){
		.checkpoint = { .path = text_copy(entry->path),
		                .state = CHECKPOINT_COMPLETE,
		                .step = facts->step,
		                .temporary = facts->temporary,
		                .kept = kept },
		.identity = identity ? identity : text_copy(entry->path),
		.series = text_format("%s%s", folder, facts->series),
		.epoch = facts->epoch,
		.order_step = facts->step,
		.link = entry->link,
		.sibling_only = entry->interest == INTEREST_SIBLING,
		.secondary = facts->best || facts->part,
	};
}

static usec_t time_of_change(const struct stat *status)
{
	/* Any time can be set on a file, and must not overflow. */
	int64_t seconds = MAX(0, MIN(status->st_mtim.tv_sec, INT64_MAX / SECOND / 2));

	return seconds * SECOND + status->st_mtim.tv_nsec / 1000;
}

void candidate_add_file(struct candidate *candidate, const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 && lstat(path, &status) < 0)
		return;
	*PUSH(&candidate->files) = (struct sighting){ .path = text_copy(path), .status = status };
}

void candidate_take_verdict(struct candidate *candidate, const struct file_verdict *verdict)
{
	struct checkpoint *checkpoint = &candidate->checkpoint;

	text_replace(&checkpoint->format, text_copy(verdict->format ? verdict->format : "unknown"));
	text_replace(&checkpoint->reason, text_copy(verdict->reason ? verdict->reason : "unknown format"));
	checkpoint->state = verdict->state;
	if (!checkpoint->step.known)
		checkpoint->step = verdict->step;
}

void candidate_lower(struct candidate *candidate, enum checkpoint_state state, const char *format, ...)
{
	struct checkpoint *checkpoint = &candidate->checkpoint;
	va_list arguments;

	if (state == CHECKPOINT_COMPLETE || checkpoint->state == CHECKPOINT_TORN ||
	    checkpoint->state == state)
		return;
	va_start(arguments, format);
	text_replace(&checkpoint->reason, text_vformat(format, arguments));
	va_end(arguments);
	checkpoint->state = state;
}

/* A folder's own time counts only if it is empty: adding a note to it does not make it newer. */
static usec_t latest_change(const struct candidate *candidate)
{
	usec_t of_files = 0;
	usec_t of_folders = 0;

	FOREACH(file, &candidate->files) {
		usec_t *latest = S_ISDIR(file->status.st_mode) ? &of_folders : &of_files;
		*latest = MAX(*latest, time_of_change(&file->status));
	}
	return of_files ? of_files : of_folders;
}

void candidate_submit(struct search *search, struct candidate *candidate)
{
	struct checkpoint *checkpoint = &candidate->checkpoint;

	if (candidate->files.count == 0) /* It was removed meanwhile. */
		return;
	checkpoint->time = latest_change(candidate);
	*PUSH(&search->found) = *candidate;
	*candidate = (struct candidate){ 0 };
}

void candidate_clear(struct candidate *candidate)
{
	checkpoint_clear(&candidate->checkpoint);
	FOREACH(file, &candidate->files)
		free(file->path);
	free(candidate->files.items);
	free(candidate->identity);
	free(candidate->series);
	*candidate = (struct candidate){ 0 };
}
