/*
 * Stores and prints, through workers, so that neither a stalled disk nor a stalled terminal holds up the
 * job. One of each runs at a time, on a forked copy of the state. What is printed was stored first.
 *
 * A commit costs several syncs, so a run's start and the first facts of a crash are saved as drafts. They are
 * committed with the report, with the run's end, or after COMMIT_DELAY.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <spotter/redact.h>
#include <spotter/store.h>

#include "unit.h"

#define SAVE_TIME_MAX (20 * SECOND)
/* A worker in uninterruptible sleep outlives its deadline. */
#define SAVE_OVERTIME (3 * SECOND)
#define COMMIT_DELAY (1 * SECOND)
#define FIRST_DRAFT_WAIT (1 * SECOND)
#define QUICK_INQUEST (200 * MILLISECOND)
#define SAVE_RETRIES 2
/* For this long, a state folder that did not answer is not tried again. */
#define STALL_MEMORY (1 * MINUTE)
#define MESSAGE_BYTES_MAX (4 * KIB)
/* A launcher normally ends the attempt sooner, and one report then tells the whole story. */
#define EARLY_REPORT_DELAY (10 * SECOND)
#define EARLY_REPORTS_MAX 3
#define LATE_REPORTS_MAX 3
/* A printer may be short of memory, or the victim of the OOM killer, just when the job is. */
#define PRINT_TRIES_MAX 3
/* After this, an early report has scrolled away. */
#define REPORT_AGAIN_AFTER (1 * MINUTE)

void job_say(struct job *job, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	strings_take(&job->recorder.notices, text_vformat(format, arguments));
	va_end(arguments);
}

static int store(const struct job *job, enum store_way way, const struct run *run,
                 struct incident *const *incidents, size_t count, char **ret_message)
{
	if (time_monotonic() < job->recorder.stalled_until)
		way = STORE_ELSEWHERE;
	if (job->options->state_directory)
		return store_save_as(way, job->options->state_directory, run,
		                     (const struct incident *const *)incidents, count, ret_message);
	*ret_message = text_copy("there is no home folder; name a folder with --state-dir");
	return -ENOENT;
}

struct draft {
	const struct job *job;
	const struct casualty *casualty;
	int inquest_over; /* an eventfd */
};

static void store_draft(const struct job *job, const struct casualty *casualty)
{
	AUTO(incident_clear) struct incident bare = { 0 };
	AUTO(free_string) char *ignored = NULL;

	incident_compose(job, casualty, &bare);
	incident_redact(&bare);
	bare.revision--;
	store(job, STORE_SYNCED_DRAFT, NULL, (struct incident *[]){ &bare }, 1, &ignored);
}

static int store_draft_if_slow(void *context)
{
	const struct draft *draft = context;

	if (poll(&(struct pollfd){ .fd = draft->inquest_over, .events = POLLIN }, 1,
	         QUICK_INQUEST / MILLISECOND) <= 0)
		store_draft(draft->job, draft->casualty);
	return EXIT_SUCCESS;
}

/*
 * An inquest reads the job's files and may take long. So a failure is made safe before it, and stacks that
 * are not yet stored once it proves slow.
 */
static void examine(struct job *job, struct casualty *casualty)
{
	bool may_wait = casualty->stored_once || casualty->death.kind == INCIDENT_SNAPSHOT;
	bool needs_draft = !casualty->stored_once || casualty->capture_unsaved;
	AUTO(close_fd) int over = needs_draft && may_wait ? eventfd(0, EFD_CLOEXEC) : -1;
	pid_t drafter = -1;

	if (over >= 0)
		drafter = worker_start(HELPER_NAME_PREFIX "store", (struct worker_limits){ 0 },
		                       store_draft_if_slow, &(struct draft){ job, casualty, over });
	if (needs_draft && drafter < 0)
		store_draft(job, casualty);
	incident_examine(job, casualty);
	if (drafter > 0 && eventfd_write(over, 1) == 0)
		worker_wait(drafter);
}

/* A job file's variables may be secrets that the command repeats. Its TMPDIR is not spotter's, though. */
static void redact_run(struct job *job)
{
	FOREACH(entry, &job->options->environment)
		if (!text_after_prefix(*entry, "TMPDIR="))
			putenv(*entry);
	run_redact(&job->run);
}

static int save_in_worker(void *context)
{
	struct job *job = context;
	const struct recorder *recorder = &job->recorder;
	enum store_way way = recorder->committing ? STORE_COMMIT : STORE_DRAFT;
	bool with_run = recorder->committing || recorder->run_unsaved;
	VECTOR(struct incident *) incidents = { 0 };
	char *message = NULL;

	FOREACH(item, &job->attempt.casualties) {
		struct casualty *casualty = *item;
		if (!casualty->unsaved && !(casualty->uncommitted && recorder->committing))
			continue;
		if (way == STORE_DRAFT && !casualty->stored_once)
			way = STORE_SYNCED_DRAFT;
		if (casualty->unsaved && casualty->examined >= 0)
			examine(job, casualty);
		struct incident *incident = NEW(struct incident);
		incident_finish(job, casualty, incident);
		*PUSH(&incidents) = incident;
		if (casualty == job->attempt.root)
			attempt_note_incident(current_attempt(job), incident);
	}
	if (with_run)
		redact_run(job);

	int r = store(job, way, with_run ? &job->run : NULL, incidents.items, incidents.count, &message);
	if (message)
		write_all(recorder->message, message, strlen(message));
	/* What was allocated goes with the process. */
	_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* The main process's end brings the report in a moment, and one save then serves for both. */
void recorder_note_capture(struct job *job, struct casualty *casualty)
{
	casualty->capture_unsaved = true;
	if (casualty->death.main && casualty->uncommitted && job->recorder.commit_at != 0)
		return;
	casualty->unsaved = casualty->id != NULL;
}

static bool anything_unsaved(const struct job *job)
{
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->unsaved)
			return true;
	return job->recorder.run_unsaved;
}

/* The worker died, or ran out of time, before it could say how the save went. */
static void retry_save(struct job *job)
{
	struct recorder *recorder = &job->recorder;

	if (time_monotonic() >= recorder->deadline)
		recorder->stalled_until = time_monotonic() + STALL_MEMORY;
	if (++recorder->failures > SAVE_RETRIES)
		return;
	recorder->run_unsaved = true;
	FOREACH(casualty, &job->attempt.casualties)
		(*casualty)->unsaved |= (*casualty)->uncommitted;
}

static void note_save_result(struct job *job, bool lost, const char *fallback)
{
	struct recorder *recorder = &job->recorder;
	AUTO(free_string) char *message = NULL;
	size_t length = 0;

	if (lseek(recorder->message, 0, SEEK_SET) == 0)
		read_fd(recorder->message, MESSAGE_BYTES_MAX, &message, &length);
	close_fd(&recorder->message);
	recorder->worker = 0;
	if (lost && length == 0)
		retry_save(job);
	else
		recorder->failures = 0;

	FOREACH(casualty, &job->attempt.casualties)
		if (lost)
			(*casualty)->stored_once &= !(*casualty)->uncommitted;
		else if (recorder->committing)
			(*casualty)->uncommitted = false;
	/* Every report follows a commit, and tells how that went. */
	if (recorder->committing) {
		recorder->lost = lost;
		text_replace(&recorder->problem, text_copy(length > 0 ? message : lost ? fallback : NULL));
	}
}

void recorder_commit_soon(struct job *job)
{
	job->recorder.commit_at = earliest(job->recorder.commit_at, time_monotonic() + COMMIT_DELAY);
}

static void start_saving(struct job *job)
{
	struct recorder *recorder = &job->recorder;
	struct worker_limits limits = { .time = SAVE_TIME_MAX };
	usec_t now = time_monotonic();

	recorder->committing =
		job->run.ended != 0 || (recorder->commit_at != 0 && now >= recorder->commit_at);
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->unsaved && (*casualty)->examine) {
			close_fd(&(*casualty)->examined);
			(*casualty)->examined = memfd_create("incident", MFD_CLOEXEC);
			limits.time += INQUEST_TIME_MAX;
			job_look_for_users(job);
			recorder->committing = true;
		}
	if (recorder->committing)
		recorder->commit_at = 0;
	else
		recorder_commit_soon(job);
	/* One revision for what is stored before an inquest, and one for after. */
	job->run.revision += 2;
	recorder->message = memfd_create("message", MFD_CLOEXEC);
	recorder->deadline = now + limits.time;
	recorder->worker = worker_start(HELPER_NAME_PREFIX "store", limits, save_in_worker, job);

	recorder->run_unsaved = false;
	FOREACH(casualty, &job->attempt.casualties) {
		(*casualty)->stored_once |= (*casualty)->unsaved;
		(*casualty)->uncommitted |= (*casualty)->unsaved;
		(*casualty)->capture_unsaved &= !(*casualty)->unsaved && !recorder->committing;
		(*casualty)->unsaved = false;
	}
	if (recorder->worker < 0) {
		note_save_result(job, true, strerror(-recorder->worker));
		job->wake = now;
	}
}

/* A job that ran before this could be killed with spotter and leave no trace. */
void recorder_save_first_draft(struct job *job)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	AUTO(close_fd) int worker_lives = ends[0];
	start_saving(job);
	close(ends[1]);
	poll(&(struct pollfd){ .fd = worker_lives, .events = POLLIN }, 1, FIRST_DRAFT_WAIT / MILLISECOND);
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

/* A capture may show that its process died first, and so change the root. */
static bool has_uncaptured_death(const struct job *job, usec_t before)
{
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->wants_capture && (*casualty)->death.died <= before)
			return true;
	return false;
}

static void choose_early_reports(struct job *job)
{
	FOREACH(item, &job->attempt.casualties) {
		struct casualty *casualty = *item;
		usec_t due = casualty->death.died + EARLY_REPORT_DELAY;
		if (casualty->death.role != DEATH_ROOT || casualty->live || casualty->examine ||
		    job->attempt.early_reports >= EARLY_REPORTS_MAX || !job_due(job, due) ||
		    has_uncaptured_death(job, due))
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
	if (recorder->printer < 0 && job->attempt.concluded) {
		print_in_worker(job);
		job->wake = time_monotonic();
	}
	recorder->printer = MAX(recorder->printer, 0);

	job->attempt.line_closed = job->attempt.concluded;
	strings_clear(&recorder->notices);
	FOREACH(casualty, &job->attempt.casualties) {
		(*casualty)->printing = (*casualty)->to_print;
		(*casualty)->to_print = false;
		if ((*casualty)->printing)
			(*casualty)->printed = time_monotonic();
	}
}

static void printer_ended(struct job *job, int wait_status)
{
	struct recorder *recorder = &job->recorder;

	recorder->printer = 0;
	recorder->failed_prints = wait_status == 0 ? 0 : recorder->failed_prints + 1;
	FOREACH(casualty, &job->attempt.casualties) {
		if (!(*casualty)->printing || wait_status == 0)
			continue;
		if (recorder->failed_prints < PRINT_TRIES_MAX)
			(*casualty)->to_print = true;
		else
			job_say(job, "the report could not be printed; try: spotter show %s",
			        (*casualty)->id);
	}
}

void recorder_advance(struct job *job)
{
	struct recorder *recorder = &job->recorder;

	if (recorder->worker != 0 && job_due(job, recorder->deadline + SAVE_OVERTIME)) {
		note_save_result(job, true, "the state folder does not answer");
		job->wake = time_monotonic();
	}
	if (job->attempt.phase == PHASE_RUNNING && recorder_is_saved(job))
		choose_early_reports(job);
	if (recorder->worker == 0 &&
	    (anything_unsaved(job) || (recorder->commit_at != 0 && job_due(job, recorder->commit_at))))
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

void recorder_await_workers(const struct job *job)
{
	if (job->recorder.worker > 0)
		worker_wait(job->recorder.worker);
	if (job->recorder.printer > 0)
		worker_wait(job->recorder.printer);
}

void recorder_finish_now(struct job *job)
{
	struct recorder *recorder = &job->recorder;
	int status = 0;

	FOREACH(casualty, &job->attempt.casualties)
		(*casualty)->unsaved |= (*casualty)->id != NULL;
	do {
		start_saving(job);
		if (recorder->worker > 0 && (status = worker_wait(recorder->worker)) >= 0)
			recorder_worker_ended(job, recorder->worker, status);
	} while (anything_unsaved(job));
	print_in_worker(job);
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
		printer_ended(job, wait_status);
	if (pid != recorder->worker)
		return;

	bool timed_out = time_monotonic() >= recorder->deadline;
	note_save_result(job, wait_status != 0,
	                 timed_out ? "the state folder does not answer"
	                           : "the process that writes the history died");
}
