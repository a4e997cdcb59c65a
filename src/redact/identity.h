/* What tells who ran a job and where, and how it is taken out of text. */
#pragma once

#include <spotter/base.h>

#define USER_LABEL "[user]"
#define HOST_LABEL "[host]"
#define OTHER_HOST_LABEL "[other-host]"
#define ADDRESS_LABEL "[address]"

struct known_name {
	char *text;
	char *label;
	bool is_host;
	bool ordinary; /* a word too, such as "train", so it goes only where its context shows it to be a name
	                */
};

/* Zero knows nobody. */
struct identity {
	struct strings homes;
	VECTOR(struct known_name) names;
	size_t host_count;
	bool overflowed;         /* some names were not learnt */
	struct strings domains;  /* ".cluster.example.org" */
	struct strings versions; /* which may look like addresses: 10.3.2.106 */
};

/* Each passes over NULL, and what tells nothing, such as localhost. */
void identity_learn_home(struct identity *identity, const char *path);
void identity_learn_user(struct identity *identity, const char *name);
void identity_learn_host(struct identity *identity, const char *name);
/* "node[01-03,07],login:22" */
void identity_learn_host_list(struct identity *identity, const char *list);
/* Text of somebody else's making, such as a library's function: the names in it are ordinary words. */
void identity_learn_vocabulary(struct identity *identity, const char *text);
void identity_clear(struct identity *identity);

/* The label of a user or host of exactly this name, or NULL. */
const char *identity_label(const struct identity *identity, const char *name, bool is_host);
/* `key` names the variable that holds the text, and may be NULL. */
void identity_remove(const struct identity *identity, const char *key, char **text);
