/* Gathers the evidence that lies outside the dead process, in files and in the history, and explains it. */
#include <spotter/cause.h>
#include <spotter/dataset.h>
#include <spotter/history.h>
#include <spotter/redact.h>
#include <spotter/resources.h>
#include <spotter/sections.h>
#include <spotter/software.h>

#include "job.h"

#define INQUEST_MEMORY_MAX (512 * MIB)

struct inquest {
	const struct job *job;
	struct incident incident;
	int result_fd;
};

static void examine_resources(struct inquest *inquest)
{
	resources_examine(&inquest->incident);
}

static void examine_data(struct inquest *inquest)
{
	dataset_examine(&inquest->incident);
}

static void examine_software(struct inquest *inquest)
{
	software_examine(&inquest->incident, &inquest->job->run, inquest->job->options->state_directory);
}

static void examine_history(struct inquest *inquest)
{
	recurrence_examine(&inquest->incident, inquest->job->options->state_directory);
}

static const struct {
	struct section section;
	void (*run)(struct inquest *inquest);
} sections[] = {
	{ { "the kernel's log and the free space", 3 * SECOND }, examine_resources },
	{ { "the data files", 5 * SECOND }, examine_data },
	{ { "the installed packages and the last good run", 6 * SECOND }, examine_software },
	{ { "earlier incidents", 3 * SECOND }, examine_history },
};

static void run_section(size_t index, void *inquest)
{
	sections[index].run(inquest);
}

static int finish(void *state, const struct strings *losses)
{
	struct inquest *inquest = state;

	strings_add_all(&inquest->incident.gaps, losses);
	cause_explain(&inquest->incident);
	incident_redact(&inquest->incident);
	return record_to_fd(&incident_record, &inquest->incident, inquest->result_fd);
}

void incident_examine(const struct job *job, const struct casualty *casualty)
{
	static const struct section_plan plan = {
		.rows = sections,
		.row_size = sizeof(sections[0]),
		.count = COUNT(sections),
		.time = INQUEST_TIME_MAX,
		.memory = INQUEST_MEMORY_MAX,
		.run = run_section,
		.finish = finish,
	};
	struct inquest inquest = { .job = job, .result_fd = casualty->examined };

	incident_compose(job, casualty, &inquest.incident);
	fingerprint_set(&inquest.incident);
	sections_run(&plan, &inquest);
	incident_clear(&inquest.incident);
}

void incident_finish(const struct job *job, const struct casualty *casualty, struct incident *ret)
{
	if (casualty->examined >= 0 && record_from_fd(&incident_record, casualty->examined, ret) == 0)
		return;

	incident_compose(job, casualty, ret);
	fingerprint_set(ret);
	/* A bug in a rule is the likeliest reason for an inquest to give nothing, and must not cost the
	 * incident. */
	if (casualty->examined >= 0)
		incident_add_gap(ret, "spotter could not work out the cause");
	else if (!casualty->wants_capture)
		cause_explain(ret);
	incident_redact(ret);
}
