/* Reads what the pumps have recorded, while they may still be writing. */
#include "channel.h"

#define PROMPT_BATCHES 2
#define BLOCKED_AFTER (20 * MILLISECOND)

struct line {
	char *text;
	usec_t time;
};

struct lines {
	struct line *items; /* newest first */
	size_t count;
};

/* When the byte before `length` arrived; 0 if that is older than every mark. */
static usec_t arrival_time(const struct record_of_output *output, uint64_t length)
{
	uint64_t made = output->marks_made;
	usec_t time = 0;

	for (uint64_t i = made; i > 0 && made - i < MARKS; i--) {
		const struct mark *mark = &output->marks[(i - 1) % MARKS];
		if (mark->length < length)
			return time;
		time = mark->time;
	}
	return made <= MARKS ? time : 0;
}

/* Returns whether it reached the start of the output. */
static bool collect_lines(const struct record_of_output *output, size_t lines_max, struct lines *lines)
{
	uint64_t end = output->length;
	uint64_t start = end - MIN(end, RING_READABLE);
	AUTO(free_string) char *copy = allocate(end - start);

	size_t before_wrap = MIN(end - start, RING_BYTES - start % RING_BYTES);
	memcpy(copy, output->ring + start % RING_BYTES, before_wrap);
	memcpy(copy + before_wrap, output->ring, end - start - before_wrap);
	/* What the pump overwrote meanwhile is dropped. */
	uint64_t now = output->length;
	size_t first = MIN(now - MIN(now, RING_READABLE), end) - start;

	size_t line_end = end - start;
	if (line_end > first && copy[line_end - 1] == '\n')
		line_end--;
	else if (line_end == first)
		return end == 0;
	while (lines->count < lines_max) {
		const char *newline = memrchr(copy + first, '\n', line_end - first);
		size_t line_start = newline ? (size_t)(newline - copy) + 1 : first;
		/* A line whose beginning is lost could be the end of a secret, but may be all that there is.
		 */
		if (!newline && start + first > 0 && lines->count > 0)
			return false;
		*PUSH(lines) = (struct line){
			.text = output_line_clean(copy + line_start, line_end - line_start),
			.time = arrival_time(output, MIN(start + line_end + 1, end)),
		};
		if (!newline)
			return start + first == 0;
		line_end = line_start - 1;
	}
	return false;
}

bool relay_tail(const struct relay *relay, size_t lines_max, struct strings *ret)
{
	struct lines streams[2] = { 0 };
	bool whole = true;

	for (size_t i = 0; i < relay->count; i++)
		whole &= collect_lines(relay->channels[i].output, lines_max, &streams[i]);

	/* Each stream keeps its own last lines, so that a chatty one cannot push out the other's traceback.
	 */
	while (streams[0].count + streams[1].count > 0) {
		bool second = streams[0].count == 0 ||
		              (streams[1].count > 0 && streams[1].items[streams[1].count - 1].time <
		                                               streams[0].items[streams[0].count - 1].time);
		struct lines *older = &streams[second];
		strings_take(ret, older->items[--older->count].text);
	}
	free(streams[0].items);
	free(streams[1].items);
	return whole;
}

struct relay_step relay_step(const struct relay *relay)
{
	const struct channel *best = NULL;

	FOREACH_CHANNEL(channel, relay) {
		const struct record_of_output *output = channel->output;
		if (!output->step_found)
			continue;
		if (!best || output->step_strength > best->output->step_strength ||
		    (output->step_strength == best->output->step_strength &&
		     output->step_time > best->output->step_time))
			best = channel;
	}
	if (!best)
		return (struct relay_step){ 0 };
	return (struct relay_step){
		.found = true,
		.step = best->output->step,
		.time = best->output->step_time,
		.latest = !best->output->skipped_since_step && best->flushes_pending == 0,
		.never_buffered = !best->carries[0],
		.prompt = !best->carries[0] || best->kind == CHANNEL_TERMINAL ||
		          best->output->small_step_batches >= PROMPT_BATCHES,
	};
}

struct relay_flow relay_flow(const struct relay *relay)
{
	struct relay_flow flow = { 0 };

	FOREACH_CHANNEL(channel, relay) {
		usec_t writing_since = channel->output->writing_since;
		flow.bytes += channel->output->length;
		flow.news += channel->output->news;
		flow.rounds += channel->output->rounds;
		flow.repeated_complaints += channel->output->repeated_complaints;
		flow.writing |= channel->pump > 0 && writing_since != 0;
		flow.blocked |= channel->pump > 0 && writing_since != 0 &&
		                time_monotonic() - writing_since > BLOCKED_AFTER;
	}
	return flow;
}

bool relay_line_is_open(const struct relay *relay)
{
	FOREACH_CHANNEL(channel, relay) {
		uint64_t length = channel->output->length;
		if (channel->carries[1] && length > 0)
			return channel->output->ring[(length - 1) % RING_BYTES] != '\n';
	}
	return false;
}
