/* Parts, and how they share a limited size. */
#include "document.h"

#include "../words.h"

#define FENCE_LENGTH_MIN ((size_t)3)

void document_add(struct document *document, struct part part)
{
	if (part.lines.count == 0)
		return;
	if (part.fenced)
		FOREACH(line, &part.lines)
			text_replace(line, markdown_literal(*line));
	*PUSH(document) = part;
}

void document_clear(struct document *document)
{
	FOREACH(part, document)
		strings_clear(&part->lines);
	free(document->items);
	*document = (struct document){ 0 };
}

/* A view of the part's lines. */
static struct strings lines_that_fit(const struct part *part, size_t bytes)
{
	const struct strings *all = &part->lines;
	size_t count = 0;

	for (; count < all->count; count++) {
		size_t size = strlen(all->items[part->keeps_end ? all->count - 1 - count : count]) + 1;
		if (size > bytes)
			break;
		bytes -= size;
	}
	return (struct strings){ all->items + (part->keeps_end ? all->count - count : 0), count };
}

static void write_fence(struct buffer *out, const struct strings *lines, const char *language)
{
	size_t length = FENCE_LENGTH_MIN;

	FOREACH(line, lines)
		length = MAX(length, markdown_longest_backticks(*line) + 1);
	for (size_t i = 0; i < length; i++)
		buffer_add_text(out, "`");
	buffer_addf(out, "%s\n", language);
}

static void write_part(struct buffer *out, const struct part *part, size_t bytes)
{
	const struct strings lines = lines_that_fit(part, bytes);
	size_t omitted = part->lines.count - lines.count;

	if (out->length > 0)
		buffer_add_text(out, "\n");
	if (part->title)
		buffer_addf(out, part->folded ? "<details>\n<summary>%s</summary>\n\n" : "### %s\n\n",
		            part->title);
	if (part->fenced)
		write_fence(out, &lines, "text");
	FOREACH(line, &lines)
		buffer_addf(out, "%s\n", *line);
	if (part->fenced)
		write_fence(out, &lines, "");
	if (omitted > 0)
		buffer_addf(out, "\n*%zu %s line%s left out for length.*\n", omitted,
		            part->keeps_end ? "earlier" : "more", plural(omitted));
	if (part->folded)
		buffer_add_text(out, "\n</details>\n");
}

char *document_write(const struct document *document, size_t bytes_max)
{
	for (size_t share = bytes_max;; share = share * 15 / 16) {
		AUTO(buffer_clear) struct buffer out = { 0 };

		FOREACH(part, document)
			write_part(&out, part, share);
		if (out.length <= bytes_max || share == 0)
			return buffer_take(&out);
	}
}
