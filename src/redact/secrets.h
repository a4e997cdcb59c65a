/* Finding secrets in text: by the name before them, by their shape, or from having met them elsewhere. */
#pragma once

#include <spotter/redact.h>

/* Whether the variable's value is worth keeping in an incident. */
bool variable_bears_on_failure(const char *name);

struct secrets;

struct secrets *secrets_new(void);
void secrets_free(struct secrets **secrets);
/* Whether this, under a secret's name, could be one: "true", "none" and "<eos>" could not. */
bool value_may_be_secret(const char *value, size_t length);
/* Whether it only says where the secret is, as the value of GOOGLE_APPLICATION_CREDENTIALS does. */
bool value_is_path(const char *value);
/* Remembers a secret, so as to know it wherever else it appears. */
void secrets_learn_value(struct secrets *secrets, const char *value, size_t length);
/* Remembers those that the text gives away by a name or a shape. */
void secrets_learn_from_text(struct secrets *secrets, const char *text);
void secrets_remove(struct secrets *secrets, char **text);
