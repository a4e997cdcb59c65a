/* Figures for Prometheus. docs/upkeep.md lists them. */
#pragma once

#include <spotter/store.h>

/* [{"name", "type", "help", "samples": [{"labels", "value"}]}]. `state_dir` may be NULL. */
json_t *metrics_gather(struct store *store, const struct store_filter *filter, const char *state_dir);

char *metrics_as_text(const json_t *metrics);
char *metrics_as_json(const json_t *metrics);
