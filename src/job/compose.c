/* Puts an incident together from one casualty, those that followed it, and the run. */
#include <sys/wait.h>

#include "job.h"

#define CONSEQUENCES_MAX 256
/* If the attempt ends this soon after a death, what was printed meanwhile belongs to the same story. */
#define AFTERMATH (15 * SECOND)

static char *describe_consequence(const struct casualty *casualty, const struct casualty *root)
{
	const struct death *death = &casualty->death;
	AUTO(free_string) char *gap = duration_format(death->died - root->death.died);
	/* A hang has no one moment to count from. */
	AUTO(free_string) char *delay = root->live ? text_copy("") : text_format(", %s later", gap);
	AUTO(free_string) char *signal = signal_name(death->signal);

	if (casualty->ended_by_spotter)
		return text_format("was ended by spotter%s", delay);
	if (death->kind == INCIDENT_HANG)
		return text_format("was found hanging%s", delay);
	if (death->kind == INCIDENT_EXIT)
		return text_format("exited %d%s", WEXITSTATUS(death->wait_status), delay);
	if (death->kind == INCIDENT_CRASH && !death->only_raised)
		return text_format("crashed with %s%s", signal, delay);
	return text_format("was ended by %s%s", signal, delay);
}

static void add_consequence(struct incident *incident, const struct casualty *casualty,
                            const struct casualty *root)
{
	struct consequence *consequence = PUSH(&incident->consequences);

	consequence->pid = casualty->death.pid;
	consequence->rank = casualty->incident.process.rank;
	consequence->summary = describe_consequence(casualty, root);
	consequence->main = casualty->death.main;
	strings_add_all(&consequence->command, &casualty->incident.process.command);
}

static void add_other(struct incident *incident, const struct incident *alike)
{
	const struct other_process borrowed = {
		.process = alike->process,
		.signal = alike->signal,
		.threads = alike->threads,
		.files = alike->files,
	};
	record_copy(&other_process_record, PUSH(&incident->others), &borrowed);
}

static void add_followers(const struct job *job, const struct casualty *root, struct incident *incident)
{
	size_t left_out = 0;

	FOREACH(item, &job->attempt.casualties) {
		const struct casualty *casualty = *item;
		if (casualty->death.leader != &root->death)
			continue;
		if (casualty->death.role == DEATH_ALIKE)
			add_other(incident, &casualty->incident);
		else if (incident->consequences.count < CONSEQUENCES_MAX || casualty->death.main)
			add_consequence(incident, casualty, root);
		else
			left_out++;
	}
	if (left_out > 0)
		incident_add_gap(incident, "%zu more processes ended afterwards, and are not listed",
		                 left_out);
}

static void add_output(const struct job *job, const struct casualty *casualty, struct incident *incident)
{
	const struct attempt_state *attempt = &job->attempt;
	const struct output_snapshot *output = &casualty->output;
	struct output_snapshot now = { 0 };

	bool ended_soon = attempt->concluded && !casualty->death.outlived && incident->fatal &&
	                  attempt->main_ended_at - casualty->death.died < AFTERMATH;
	if (attempt->concluded && (ended_soon || !output->taken)) {
		output = &attempt->last_output;
	} else if (!output->taken) {
		output_snapshot_take(job, &now);
		output = &now;
	}

	strings_add_all(&incident->output, &output->lines);
	if (output->step.found) {
		/* A process that exits writes out its buffers first. */
		bool unbuffered = output->step.never_buffered || incident->process.unbuffered ||
		                  (incident->kind == INCIDENT_EXIT && casualty->death.main);
		incident->progress = (struct progress){
			.step = known(output->step.step),
			.source = text_copy("output"),
			.exact = output->step.latest && unbuffered,
		};
	}
	output_snapshot_clear(&now);
}

static void add_gaps(const struct job *job, const struct casualty *casualty, struct incident *incident)
{
	const char *output_gap = relay_gap(job->attempt.relay);

	if (job->trace_refusal < 0)
		incident_add_gap(incident,
		                 "no stacks, and nothing about child processes: ptrace was refused (%s)",
		                 strerror(-job->trace_refusal));
	else if (casualty->wants_capture)
		incident_add_gap(incident,
		                 "spotter had not finished reading the process when this was stored");
	else if (!casualty->output.taken && casualty->death.kind != INCIDENT_EXIT)
		incident_add_gap(incident, "no stacks: the process was gone before it could be read");
	if (job->starved)
		incident_add_gap(
			incident,
			"spotter ran out of memory, and saw nothing from then on but how the job ended");
	if (job->options->attach)
		incident_add_gap(incident, "no output and no step: spotter attached to the job while it ran");
	if (output_gap)
		incident_add_gap(incident, "%s", output_gap);
	if (job->attempt.output_stalled)
		incident_add_gap(incident, "the last output may be missing: whatever reads it had stalled");
	if (!casualty->live && job->attempt.last_forgotten != 0 &&
	    casualty->death.died - job->attempt.last_forgotten < AFTERMATH)
		incident_add_gap(incident, "some deaths around this one are left out: there were too many");
	if (job->attempt.crashes_left_out > 0)
		incident_add_gap(incident, "%zu more crashes in this attempt were only counted",
		                 job->attempt.crashes_left_out);
}

void incident_compose(const struct job *job, const struct casualty *casualty, struct incident *ret)
{
	const struct death *death = &casualty->death;
	const struct casualty *leader = death->leader ? casualty_of(death->leader) : casualty;
	struct incident borrowed = casualty->incident;

	borrowed.schema_version = INCIDENT_SCHEMA_VERSION;
	borrowed.id = casualty->id;
	borrowed.run = job->run.id;
	borrowed.attempt = current_attempt(job)->number;
	borrowed.attempt_started = current_attempt(job)->started;
	borrowed.attempt_running = !job->attempt.concluded;
	borrowed.name = job->run.name;
	borrowed.host = job->run.host;
	borrowed.scheduler = job->run.scheduler;
	borrowed.launch = job->run.launch;
	borrowed.fatal = leader == job->attempt.root || death->main;
	borrowed.caused_by = leader == casualty ? NULL : leader->id;
	borrowed.files_traced = job->options->trace_files && job->trace_refusal == 0;
	borrowed.revision = job->run.revision;
	record_copy(&incident_record, ret, &borrowed);

	add_followers(job, casualty, ret);
	add_output(job, casualty, ret);
	incident_add_exception(job, casualty, ret);
	add_gaps(job, casualty, ret);
	sampling_fill(job, casualty, ret);
}
