/* Gathers the evidence that lies outside the dead process, in files and in the history, and explains it. */
#include <sys/mman.h>
#include <sys/stat.h>

#include <spotter/cause.h>
#include <spotter/cluster.h>
#include <spotter/dataset.h>
#include <spotter/history.h>
#include <spotter/proc.h>
#include <spotter/redact.h>
#include <spotter/resources.h>
#include <spotter/sections.h>
#include <spotter/software.h>

#include "job.h"

#define INQUEST_MEMORY_MAX (512 * MIB)
/* A view keeps a container's tmpfs in memory. Launchers end an attempt sooner than this after a death. */
#define VIEW_LIFE (2 * MINUTE)
#define VIEWS_MAX 32

struct inquest {
	const struct job *job;
	const struct view *view;
	struct rights rights; /* for the job's files */
	struct incident incident;
	struct software software;
	int result_fd;
};

/* A step that reads the job's files, and the one record that it changes. */
struct errand {
	struct inquest *inquest;
	void (*run)(struct inquest *inquest);
	const struct record_type *type;
	void *record;
	int result;
};

static int run_errand(void *context)
{
	const struct errand *errand = context;
	const struct view *view = errand->inquest->view;
	const int keep[] = { errand->result, view_root_fd(view), view_mounts_fd(view) };

	worker_become_user(&errand->inquest->rights, keep, COUNT(keep));
	errand->run(errand->inquest);
	return record_pack(errand->type, errand->record, errand->result) < 0;
}

/* In a process of its own, since later sections need root's history. Its failure is the section's. */
static void run_as_job(struct inquest *inquest, void (*run)(struct inquest *inquest),
                       const struct record_type *type, void *record)
{
	if (inquest->rights.user == 0) {
		run(inquest);
		return;
	}
	AUTO(close_fd) int result = memfd_create("errand", MFD_CLOEXEC);
	pid_t worker = worker_start(HELPER_NAME_PREFIX "reader", (struct worker_limits){ 0 }, run_errand,
	                            &(struct errand){ inquest, run, type, record, result });

	record_clear(type, record);
	if (worker < 0 || worker_wait(worker) != 0 || record_unpack(type, result, record) < 0)
		_exit(EXIT_FAILURE);
}

static void examine_scheduler(struct inquest *inquest)
{
	scheduler_examine(&inquest->incident);
}

static void read_disks(struct inquest *inquest)
{
	resources_examine_disks(&inquest->incident, inquest->view);
}

static void examine_resources(struct inquest *inquest)
{
	resources_examine_logs(&inquest->incident);
	run_as_job(inquest, read_disks, &incident_record, &inquest->incident);
}

static void read_data(struct inquest *inquest)
{
	dataset_examine(&inquest->incident, inquest->view);
}

static void examine_data(struct inquest *inquest)
{
	run_as_job(inquest, read_data, &incident_record, &inquest->incident);
}

static void read_software(struct inquest *inquest)
{
	software_identify(&inquest->incident, &inquest->job->run, &inquest->software);
}

static bool is_same_outside(const struct view *view, const char *path)
{
	AUTO(free_string) char *reached = view_reach(view, path);
	struct stat inside;
	struct stat outside;

	return reached && stat(reached, &inside) == 0 && stat(path, &outside) == 0 &&
	       inside.st_dev == outside.st_dev && inside.st_ino == outside.st_ino;
}

/* Packages are looked up in spotter's own root, which knows nothing of an image's. */
static void examine_software(struct inquest *inquest)
{
	FOREACH(module, &inquest->incident.modules)
		if (inquest->view && text_after_prefix(module->path, "/") && !module->deleted &&
		    !is_same_outside(inquest->view, module->path)) {
			incident_add_gap(&inquest->incident,
			                 "no packages, and no comparison with the last good run: "
			                 "the job's libraries are in a container that spotter is outside of");
			return;
		}
	run_as_job(inquest, read_software, &software_record, &inquest->software);
	software_examine(&inquest->incident, &inquest->software, &inquest->job->run,
	                 inquest->job->options->state_directory);
}

static void examine_history(struct inquest *inquest)
{
	recurrence_examine(&inquest->incident, inquest->job->options->state_directory);
}

static const struct {
	struct section section;
	void (*run)(struct inquest *inquest);
} sections[] = {
	{ { "the scheduler's reason", 3 * SECOND }, examine_scheduler },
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
	return record_pack(&incident_record, &inquest->incident, inquest->result_fd);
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
	struct inquest inquest = { .job = job, .view = casualty->view, .result_fd = casualty->examined };

	/* Any process of the job could have printed the paths that are looked up. */
	inquest.rights = casualty->rights.user != 0 ? casualty->rights : job->user;
	incident_compose(job, casualty, &inquest.incident);
	if (inquest.rights.user != casualty->rights.user && !casualty->live)
		incident_add_gap(
			&inquest.incident,
			"the job's files were read as user %u, since a part of the job ran as that user",
			inquest.rights.user);
	fingerprint_set(&inquest.incident);
	sections_run(&plan, &inquest);
	incident_clear(&inquest.incident);
}

void incident_finish(const struct job *job, const struct casualty *casualty, struct incident *ret)
{
	if (casualty->examined >= 0 && record_unpack(&incident_record, casualty->examined, ret) == 0)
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

void inquest_keep_view(struct casualty *casualty, pid_t readable_tid)
{
	AUTO(close_fd) int proc_dir = proc_open(readable_tid);

	casualty->view = proc_dir < 0 ? NULL : view_of_process(proc_dir);
}

/* The first deaths are the likeliest roots, but the main process's may come after any number of others. */
void inquest_release_views(struct job *job)
{
	size_t kept = 0;

	FOREACH(item, &job->attempt.casualties) {
		struct casualty *casualty = *item;
		if (!casualty->view || view_is_released(casualty->view) || casualty->death.main ||
		    casualty == job->attempt.root || casualty == job->attempt.debugged)
			continue;
		if (++kept > VIEWS_MAX || job_due(job, casualty->death.died + VIEW_LIFE))
			view_release(casualty->view);
	}
}
