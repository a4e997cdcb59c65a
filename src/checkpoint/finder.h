/* What the steps of one search share: walking, judging, comparing, watching for writers, and ordering. */
#pragma once

#include <sys/stat.h>

#include "files.h"
#include "names.h"

#define TRAINER_STATE "trainer_state.json"

/* How an entry came to be looked at, from the least wanted to the most. */
enum interest {
	INTEREST_SIBLING, /* only to compare others with */
	INTEREST_WALKED,
	INTEREST_MATCHED, /* by a glob that takes any extension */
	INTEREST_NAMED,
};

struct path_entry {
	char *path;
	const char *name; /* within `path` */
	struct name_facts facts;
	enum interest interest;
	mode_t type; /* of what it leads to; 0 if that cannot be reached */
	int error;   /* why not */
	bool link;
};

struct entries {
	struct path_entry *items;
	size_t count;
};

/* A file as it was before it was judged. */
struct sighting {
	char *path;
	struct stat status;
};

struct candidate {
	struct checkpoint checkpoint;
	VECTOR(struct sighting) files;
	char *identity; /* its path without links */
	char *series;   /* its folder, and its name without numbers; a kept copy has its original's */
	struct maybe epoch;
	struct maybe order_step;
	usec_t order_time;
	size_t parts; /* to compare with its siblings' */
	bool has_parts;
	bool multi_file;
	bool link;
	bool sibling_only;
	bool doubtful;    /* a checkpoint only if its siblings are */
	bool lacks_state; /* sound but for the Trainer's state, which a script of one's own never writes */
	bool secondary;   /* never taken for the latest */
};

struct candidates {
	struct candidate *items;
	size_t count;
};

struct search {
	struct candidates found;
	struct strings *problems;
	void *visited; /* a tsearch() tree of folders */
	size_t entries_seen;
	bool one_path; /* which is asked about as a checkpoint, not as a place to look in */
};

/* entries.c */
char *entry_path(const char *folder, const char *name);
/* With its last slash, so empty for a bare name. */
char *entry_folder(const char *path);
/* Takes `path`. Returns false if there is nothing of that name. */
bool entries_add(struct entries *entries, char *path, enum interest interest);
/* Adds a folder's files and folders, sorted, but not those set aside. */
int entries_list(struct search *search, const char *folder, struct entries *entries);
const struct path_entry *entries_match(const struct entries *entries, const char *pattern);
void entries_clear(struct entries *entries);

/* candidate.c */
void candidate_begin(struct candidate *candidate, const struct path_entry *entry);
void candidate_add_file(struct candidate *candidate, const char *path);
void candidate_take_verdict(struct candidate *candidate, const struct file_verdict *verdict);
/* Changes the verdict only for the worse. */
PRINTF_LIKE(3, 4)
void candidate_lower(struct candidate *candidate, enum checkpoint_state state, const char *format, ...);
/* Moves it into the search. */
void candidate_submit(struct search *search, struct candidate *candidate);
void candidate_clear(struct candidate *candidate);

/* walk.c: judges entries of one folder, and what lies below them. */
void search_entries(struct search *search, const struct entries *entries, unsigned depth);
/* loose.c: the files among them. */
void search_loose_files(struct search *search, const struct entries *entries);
/* folders.c: returns false if the folder is not one checkpoint, though it may hold some. */
bool search_folder_format(struct search *search, const struct path_entry *folder,
                          const struct entries *inside);

/* members.c */
/* Whether torch.distributed.checkpoint wrote them. */
bool members_are_distributed(const struct entries *inside);
/* Judges the files in and below a folder, and counts those that hold state. */
void members_verify(struct search *search, struct candidate *candidate, const char *folder,
                    const struct entries *inside);
/* Lowers the verdict if the ranks or shards of these files, which belong together, are not all there. */
void members_check_ranks(struct candidate *candidate, const struct path_entry *const *files, size_t count);

/* order.c */
void candidates_drop_duplicates(struct candidates *found);
void candidates_compare_siblings(struct candidates *found);
void candidates_order(struct candidates *found);

/* writers.c */
void candidates_mark_being_written(struct candidates *found);
