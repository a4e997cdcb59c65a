/*
 * Stores and prints, through workers, so that neither a stalled disk nor a stalled terminal holds up the
 * job. One of each runs at a time, on a forked copy of the state. What is printed was stored first.
 */
#include <sys/mman.h>

#include <spotter/redact.h>
#include <spotter/store.h>

#include "unit.h"

#define SAVE_TIME_MAX (20 * SECOND)
/* A worker in uninterruptible sleep outlives its deadline. */
#define SAVE_OVERTIME (3 * SECOND)
#define MESSAGE_BYTES_MAX (4 * KIB)
/* A launcher normally ends the attempt sooner, and one report then tells the whole story. */
#define EARLY_REPORT_DELAY (10 * SECOND)
#define EARLY_REPORTS_MAX 3
#define LATE_REPORTS_MAX 3
/* After this, an early report has scrolled away. */
#define REPORT_AGAIN_AFTER (1 * MINUTE)

void job_say(struct job *job, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	strings_take(&job->recorder.notices, text_vformat(format, arguments));
	va_end(arguments);
}

static int store(const struct job *job, const struct run *run, struct incident *const *incidents,
                 size_t count)
{
	AUTO(free_string) char *message = NULL;
	int r = -ENOENT;

	if (job->options->state_directory)
		r = store_save(job->options->state_directory, run, (const struct incident *const *)incidents,
		               count, &message);
	else
		message = text_copy("there is no home folder; name a folder with --state-dir");
	if (message && run)
		write_all(job->recorder.message, message, strlen(message));
	return r;
}

/* An inquest reads the job's files and takes time, so the incident is made safe before it. */
static void examine(struct job *job, struct casualty *casualty)
{
	if (!casualty->stored_once) {
		AUTO(incident_clear) struct incident bare = { 0 };
		incident_compose(job, casualty, &bare);
		incident_redact(&bare);
		bare.revision--;
		store(job, NULL, (struct incident *[]){ &bare }, 1);
	}
	incident_examine(job, casualty);
}

static int save_in_worker(void *context)
{
	struct job *job = context;
	VECTOR(struct incident *) incidents = { 0 };

	FOREACH(casualty, &job->attempt.casualties) {
		if (!(*casualty)->unsaved)
			continue;
		if ((*casualty)->examined >= 0)
			examine(job, *casualty);
		struct incident *incident = NEW(struct incident);
		incident_finish(job, *casualty, incident);
		*PUSH(&incidents) = incident;
		if (*casualty == job->attempt.root)
			attempt_note_incident(current_attempt(job), incident);
	}
	/* A job file's variables may be secrets that the command repeats. */
	FOREACH(entry, &job->options->environment)
		putenv(*entry);
	run_redact(&job->run);

	/* The incidents go with the process. */
	_exit(store(job, &job->run, incidents.items, incidents.count) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static bool anything_unsaved(const struct job *job)
{
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->unsaved)
			return true;
	return job->recorder.run_unsaved;
}

static void note_save_result(struct recorder *recorder, bool lost, const char *fallback)
{
	size_t length = 0;

	free_string(&recorder->problem);
	if (lseek(recorder->message, 0, SEEK_SET) == 0)
		read_fd(recorder->message, MESSAGE_BYTES_MAX, &recorder->problem, &length);
	if (length == 0)
		text_replace(&recorder->problem, lost ? text_copy(fallback) : NULL);
	close_fd(&recorder->message);
	recorder->lost = lost;
	recorder->worker = 0;
}

static void start_saving(struct job *job)
{
	struct recorder *recorder = &job->recorder;
	struct worker_limits limits = { .time = SAVE_TIME_MAX };

	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->unsaved && (*casualty)->examine) {
			close_fd(&(*casualty)->examined);
			(*casualty)->examined = memfd_create("incident", MFD_CLOEXEC);
			limits.time += INQUEST_TIME_MAX;
		}
	/* One revision for what is stored before an inquest, and one for after. */
	job->run.revision += 2;
	recorder->message = memfd_create("message", MFD_CLOEXEC);
	recorder->deadline = time_monotonic() + limits.time;
	recorder->worker = worker_start(HELPER_NAME_PREFIX "store", limits, save_in_worker, job);
	if (recorder->worker < 0)
		note_save_result(recorder, true, strerror(-recorder->worker));

	recorder->run_unsaved = false;
	FOREACH(casualty, &job->attempt.casualties) {
		(*casualty)->stored_once |= (*casualty)->unsaved;
		(*casualty)->unsaved = false;
	}
}

static int print_in_worker(void *context)
{
	const struct job *job = context;
	const struct recorder *recorder = &job->recorder;
	bool reported = false;

	if (relay_line_is_open(job->attempt.relay) && !job->attempt.line_closed)
		write_all(STDERR_FILENO, "\n", 1);

	/* The root of the failure goes last, where the eye lands. */
	for (int pass = 0; pass < 2; pass++)
		FOREACH(casualty, &job->attempt.casualties) {
			if (!(*casualty)->to_print || (*casualty == job->attempt.root) != (pass == 1))
				continue;
			AUTO(incident_clear) struct incident incident = { 0 };
			incident_finish(job, *casualty, &incident);
			job->report(&incident, !recorder->lost, job->options);
			reported = true;
		}

	if (reported && recorder->problem)
		say("%s: %s",
		    recorder->lost ? "this incident was not stored"
		                   : "this incident is kept aside until the history can be written",
		    recorder->problem);
	FOREACH(notice, &recorder->notices)
		say("%s", *notice);
	return EXIT_SUCCESS;
}

static void choose_early_reports(struct job *job)
{
	FOREACH(item, &job->attempt.casualties) {
		struct casualty *casualty = *item;
		if (casualty->death.role != DEATH_ROOT || casualty->live || casualty->examine ||
		    casualty->wants_capture || job->attempt.early_reports >= EARLY_REPORTS_MAX ||
		    !job_due(job, casualty->death.died + EARLY_REPORT_DELAY))
			continue;
		job->attempt.early_reports++;
		casualty->to_print = casualty->examine = casualty->unsaved = true;
	}
}

void recorder_choose_reports(struct job *job)
{
	size_t survived = 0;

	FOREACH(item, &job->attempt.casualties) {
		struct casualty *casualty = *item;
		if (casualty->death.role != DEATH_ROOT)
			continue;
		if (casualty != job->attempt.root)
			casualty->to_print = !casualty->printed && ++survived <= LATE_REPORTS_MAX;
		else if (!casualty->printed || time_monotonic() - casualty->printed > REPORT_AGAIN_AFTER)
			/* Whoever closed the pipe has seen enough, and needs no report on the broken pipe. */
			casualty->to_print =
				casualty->death.kind != INCIDENT_EXIT || !job->attempt.broken_pipe;
		else
			job_say(job, "%s failed because of the %s above, incident %s", job->run.name,
			        incident_kind_names[casualty->death.kind], casualty->id);
		casualty->examine |= casualty->to_print || casualty == job->attempt.root;
	}
	if (survived > LATE_REPORTS_MAX)
		job_say(job, "%zu more crashes: spotter list --run %s", survived - LATE_REPORTS_MAX,
		        job->run.id);
}

static bool anything_to_print(const struct job *job)
{
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->to_print)
			return true;
	return false;
}

static void start_printing(struct job *job)
{
	struct recorder *recorder = &job->recorder;

	recorder->printer =
		worker_start(HELPER_NAME_PREFIX "report", (struct worker_limits){ 0 }, print_in_worker, job);
	/* With no process to spare, blocking is better than silence, once nothing of the job is left to harm.
	 */
	if (recorder->printer < 0 && job->attempt.concluded)
		print_in_worker(job);
	recorder->printer = MAX(recorder->printer, 0);

	job->attempt.line_closed = job->attempt.concluded;
	strings_clear(&recorder->notices);
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->to_print) {
			(*casualty)->to_print = false;
			(*casualty)->printed = time_monotonic();
		}
}

void recorder_advance(struct job *job)
{
	struct recorder *recorder = &job->recorder;

	if (recorder->worker != 0 && job_due(job, recorder->deadline + SAVE_OVERTIME))
		note_save_result(recorder, true, "the state folder does not answer");
	if (job->attempt.phase == PHASE_RUNNING && recorder_is_saved(job))
		choose_early_reports(job);
	if (recorder->worker == 0 && anything_unsaved(job))
		start_saving(job);

	if (recorder->printer != 0)
		return;
	bool ready = !job->attempt.concluded || relay_is_flushed(job->attempt.relay);
	if (anything_to_print(job) ? ready && recorder_is_saved(job) : ready && recorder->notices.count > 0)
		start_printing(job);
}

bool recorder_is_saved(const struct job *job)
{
	return job->recorder.worker == 0 && !anything_unsaved(job);
}

bool recorder_is_printed(const struct job *job)
{
	return job->recorder.printer == 0 && job->recorder.notices.count == 0 && !anything_to_print(job) &&
	       !unit_is_writing(job);
}

void recorder_worker_ended(struct job *job, pid_t pid, int wait_status)
{
	struct recorder *recorder = &job->recorder;

	if (pid == recorder->printer)
		recorder->printer = 0;
	if (pid != recorder->worker)
		return;

	bool timed_out = time_monotonic() >= recorder->deadline;
	note_save_result(recorder, wait_status != 0,
	                 timed_out ? "the state folder does not answer"
	                           : "the process that writes the history died");
}
