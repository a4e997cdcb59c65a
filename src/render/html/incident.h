/* The parts of an incident's page, which incident.c arranges. A part with nothing to say writes nothing. */
#pragma once

#include "../sections.h"
#include "markup.h"

struct incident_page {
	FILE *out;
	const struct incident *incident;
	const struct software *software; /* NULL if it is not known */
	size_t frames_left;              /* which bounds the page, however many threads there are */
};

/* passage.c: sections of the text report, so that the page has the same words. */

enum extent {
	AS_ON_SCREEN, /* what the short report picks, uncut */
	AS_IN_FULL,
};

/* Without their indentation. */
struct strings passage_lines(const struct incident *incident, section_function *draw, enum extent extent);
/* A section of labelled fields, as the terms and values of a <dl>. */
void write_fields(struct incident_page *page, section_function *draw, enum extent extent);
/* Their values alone, as paragraphs. */
void write_values(struct incident_page *page, section_function *draw, enum extent extent);
/* A section of --full, folded under each of its titles. On paper it is open or absent. */
void write_listings(struct incident_page *page, section_function *draw, bool printed);

/* stack.c */
void write_stack(struct incident_page *page, const struct frames *frames, const char *cut_short);
bool failing_stack_is_shown(const struct incident *incident);
void write_failing_stack(struct incident_page *page);
void write_message(FILE *out, const struct exception *exception);
void write_related_exceptions(struct incident_page *page);

/* threads.c */
void write_other_threads(struct incident_page *page);
void write_other_processes(struct incident_page *page);

/* course.c: the plots of step and memory. */
void write_course(struct incident_page *page);
