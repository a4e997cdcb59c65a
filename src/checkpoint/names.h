/* What the name of a file or folder says. */
#pragma once

#include <spotter/checkpoint.h>

#define TENSORFLOW_SHARD "*.data-[0-9]*-of-[0-9][0-9][0-9][0-9][0-9]"

struct name_facts {
	struct maybe step;
	struct maybe epoch; /* or another count of saves: it orders, but is no step */
	struct maybe rank;  /* or the number of a shard */
	struct maybe shard_count;
	char *series;   /* the name without its numbers */
	char *rankless; /* the name without its rank */
	bool like_checkpoint;
	bool like_data;
	bool like_model; /* its number follows "model", which in a folder's name is seldom a step */
	bool last;
	bool best;
	bool part; /* an optimizer's state or the like, which is not enough to resume from */
	bool temporary;
};

void name_read(const char *name, struct name_facts *ret);
void name_facts_clear(struct name_facts *facts);

static inline bool name_is_numbered(const struct name_facts *facts)
{
	return facts->step.known || facts->epoch.known;
}

bool name_is_set_aside(const char *name);
/* A log, a configuration, an image and so on. */
bool name_is_of_other_kind(const char *name);
bool name_has_checkpoint_extension(const char *name);
