/* Memory, limits and free space, for --full. */
#include <inttypes.h>

#include <spotter/model/resources.h>

#include "sections.h"
#include "words.h"

#define SAMPLES_SHOWN 8

static void add_size(struct strings *lines, const char *name, struct maybe size)
{
	AUTO(free_string) char *text = memory_size_format(size.value);

	if (size.known)
		strings_addf(lines, "%s: %s", name, text);
}

static void add_gauge(struct strings *lines, const char *name, const struct resource_gauge *gauge)
{
	if (gauge->used.known && gauge->limit.known)
		strings_addf(lines, "%s: %" PRId64 " of %" PRId64, name, gauge->used.value,
		             gauge->limit.value);
}

static void add_samples(struct strings *lines, const struct resource_facts *facts)
{
	size_t shown = MIN(facts->samples.count, SAMPLES_SHOWN);

	for (size_t i = 0; i < shown; i++) {
		const struct resource_sample *sample =
			&facts->samples.items[i * (facts->samples.count - 1) / MAX(shown - 1, 1)];
		AUTO(free_string) char *time = words_local_time(sample->time, false);
		AUTO(buffer_clear) struct buffer name = { 0 };

		buffer_addf(&name, "the job's memory at %s", time);
		if (sample->step.known)
			buffer_addf(&name, ", step %" PRId64, sample->step.value);
		add_size(lines, name.data, sample->memory);
	}
}

void draw_all_resources(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	const struct resource_facts *facts = report->incident->resources;
	AUTO(strings_clear) struct strings lines = { 0 };

	if (!facts)
		return;
	add_size(&lines, "peak memory of the process", facts->peak_memory);
	add_size(&lines, "memory limit", facts->memory_limit);
	add_size(&lines, "the machine's memory", facts->machine_memory);
	add_samples(&lines, facts);
	add_gauge(&lines, "descriptors", &facts->descriptors);
	add_gauge(&lines, "mappings", &facts->mappings);
	add_gauge(&lines, "threads", &facts->tasks);
	add_gauge(&lines, "threads in the cgroup", &facts->cgroup_tasks);
	FOREACH(disk, &facts->disks) {
		AUTO(free_string) char *name = text_format("free on %s", disk->mount ? disk->mount : "?");
		add_size(&lines, name, known(disk->free));
	}
	if (facts->oom_log)
		strings_addf(&lines, "kernel log: %s", facts->oom_log);
	FOREACH(xid, &facts->xids)
		strings_addf(&lines, "kernel log: %s", xid->line ? xid->line : "?");
	if (lines.count == 0)
		return;

	screen_pad(screen, MARGIN);
	screen_wrap(screen, STYLE_BOLD, "Resources", UNLIMITED);
	FOREACH(line, &lines) {
		screen_pad(screen, 2 * MARGIN);
		screen_wrap(screen, STYLE_PLAIN, *line, UNLIMITED);
	}
}
