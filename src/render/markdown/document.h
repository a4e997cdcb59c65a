/*
 * Markdown in which the job's text stays text. GitHub finds mentions, references and links after it has
 * removed backslashes, so only code spans and fences are safe, and all that is not a plain word goes in one.
 */
#pragma once

#include <spotter/base.h>

/* inline.c. Each gives one line, cut to a bounded length. */

/* Printable, with no run of backticks too long for a parser to count. */
char *markdown_literal(const char *text);
size_t markdown_longest_backticks(const char *text);
char *markdown_code(const char *text);
char *markdown_prose(const char *text);
char *markdown_cell(const char *text);

/* document.c */

/* The title is spotter's own text. A part with no lines is left out. */
struct part {
	const char *title;
	bool fenced;    /* its lines are any text; otherwise they are Markdown */
	bool folded;    /* in <details> */
	bool keeps_end; /* where it must be cut */
	struct strings lines;
};

struct document {
	struct part *items;
	size_t count;
};

/* Takes the part's lines. */
void document_add(struct document *document, struct part part);
/* Cuts the longest parts, at whole lines, until all fits. */
char *document_write(const struct document *document, size_t bytes_max);
void document_clear(struct document *document);
