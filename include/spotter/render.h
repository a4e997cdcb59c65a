/* Incidents as text for people. Whatever came from the job is made inert on the way. */
#pragma once

#include <spotter/model.h>

#define RENDER_MAX_LINES 40

struct render_options {
	bool colour;
	size_t width;          /* columns; 0 for the width of a file or pipe */
	bool full;             /* hide nothing, however many lines it takes */
	bool no_legend;        /* a table has no heading */
	bool output_just_seen; /* the report follows the job's own output, so it need not repeat it */
	bool not_stored;       /* so there is nothing more for `spotter show` to show */
	const char *state_dir; /* as the user named it, for the `spotter show` hint; NULL if they did not */
};

/* Colour and width to suit the descriptor. */
struct render_options render_options_for(int fd);

/* The report: at most RENDER_MAX_LINES lines, none wider than `width`, unless it is `full`. */
void render_incident(FILE *out, const struct incident *incident, const struct render_options *options);

/* One inert line, such as "Segmentation fault in rle_decode (librle.so)". */
char *render_summary(const struct incident *incident);

/* As one would type it. It is not yet inert. */
char *render_command(const struct strings *command);

/* One inert line, such as "seen 4 times, always at step 104". */
char *render_recurrence(const struct recurrence *seen);
/* A few lines on the incidents of one fingerprint. */
void render_group(FILE *out, const struct incident *newest, const struct recurrence *shared,
                  const struct render_options *options);

void render_checkpoints(FILE *out, const struct checkpoints *found, const struct render_options *options);

/* A table of incidents, one to a row. */
struct incident_table;

struct incident_table *incident_table_new(const struct render_options *options, bool with_caused_by);
void incident_table_add(struct incident_table *table, const struct incident *incident);
void incident_table_print(struct incident_table *table, FILE *out);
void incident_table_free(struct incident_table **table);
