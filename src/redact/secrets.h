/* Finding secrets in text: by the name before them, by their shape, or from having met them elsewhere. */
#pragma once

#include <spotter/redact.h>

/* Whether the variable's value is worth keeping in an incident. */
bool variable_bears_on_failure(const char *name);

/* Not "true", "<eos>" or "$HF_TOKEN", nor a path, which only says where a secret is. */
bool value_may_be_secret(const char *value);
bool value_is_plain_word(const char *value);
/* Whether both the name and the value are those of a secret. */
bool setting_is_secret(const char *name, const char *value);

/* Models have tokens and keys too: new_token and sample_key, but not hf_token or api_key. */
bool name_may_be_data(const char *name);

/* From this length, a value is not taken for an innocent word, or for a part of one. */
#define UNMISTAKABLE_LENGTH 12

struct secrets;

struct secrets *secrets_new(void);
void secrets_free(struct secrets **secrets);

/* Remembers a secret, so as to know it wherever else it appears. */
void secrets_learn_value(struct secrets *secrets, const char *value, size_t length);
/* Remembers those that the text gives away by a name or a shape. */
void secrets_learn_from_text(struct secrets *secrets, const char *text);
size_t secrets_count(const struct secrets *secrets);
/* Whether there were too many to remember. */
bool secrets_overflowed(const struct secrets *secrets);
void secrets_remove(struct secrets *secrets, char **text);
/* Only those that are known by their shape, or were learnt. */
void secrets_remove_unnamed(struct secrets *secrets, char **text);

/* Learns and removes the secrets of its locals and its source, unless that is among `clean_lines`. */
void redact_python_frame(struct secrets *secrets, struct frame *frame, struct text_set *clean_lines);
