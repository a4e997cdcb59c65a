/* The sections of the history's page, and the small things that they share. */
#pragma once

#include <inttypes.h>

#include <spotter/render/overview.h>

#include "../html/markup.h"

struct board {
	FILE *out;
	const struct overview *overview;
	const struct overview_context *context;
};

void board_timeline(const struct board *board); /* timeline.c */
void board_runs(const struct board *board);     /* runs.c */
void board_bugs(const struct board *board);     /* bugs.c */
void board_hosts(const struct board *board);    /* hosts.c */
void board_host_alarms(const struct board *board);

/* Text from a job, cut short so that the page stays bounded. */
void board_text(FILE *out, const char *text);
char *board_fit(const char *text);
void board_number(FILE *out, int64_t number);                 /* 1,000 */
void board_count(FILE *out, int64_t count, const char *noun); /* 1,000 runs */
void board_duration(FILE *out, usec_t duration);
void board_time(FILE *out, usec_t wall); /* local, to the minute */
/* `spotter VERB ID`, for this history. */
void board_command(const struct board *board, const char *verb, const char *id);
/* Says that `count` more things are not shown, and which verb lists them. Nothing for 0. */
void board_left_out(FILE *out, size_t count, const char *noun, const char *verb);
/* From 0 to 100. */
double board_percent(int64_t part, int64_t whole);
