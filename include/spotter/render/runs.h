/* The pages of `spotter runs`. */
#pragma once

#include <spotter/render.h>

/* Fills an empty record with at least the summary of an incident, and returns whether there is one. */
struct incident_finder {
	bool (*find)(void *context, const char *id, struct incident *ret);
	void *context;
};

/* One run, attempt by attempt. */
void render_run(FILE *out, const struct run *run, struct incident_finder incidents,
                const struct render_options *options);

/* A table of runs, one to a row. */
struct run_table;

struct run_table *run_table_new(const struct render_options *options);
void run_table_add(struct run_table *table, const struct run *run, struct incident_finder incidents);
void run_table_print(struct run_table *table, FILE *out);
void run_table_free(struct run_table **table);
