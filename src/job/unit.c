/* Keeps the service manager told of the job: that its loop is alive, of its saves, its incidents and its end.
 */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <spotter/cause.h>
#include <spotter/checkpoint.h>
#include <spotter/render.h>
#include <spotter/service.h>

#include "unit.h"

/* Looks at the checkpoints grow rarer as an attempt ages. */
#define LOOK_AGE_DIVISOR 10
#define LOOK_INTERVAL_MIN (1 * SECOND)
#define LOOK_INTERVAL_MAX (1 * MINUTE)
#define LOOK_INTERVAL_STOPPING (250 * MILLISECOND)
#define LOOK_TIME_MAX (2 * MINUTE)
#define LOOK_MEMORY_MAX (1024 * MIB)
/* A file that is open but has not changed for this long is no save. Syncing a large one takes minutes. */
#define SAVE_PAUSE_MAX (5 * MINUTE)
/* As long as systemd waits for a shutdown. */
#define STOP_TIME_MAX (30 * MINUTE)
#define EXTENSION_INTERVAL (1 * SECOND)
/* Beyond the grace, for recording the end. */
#define EXTENSION_MARGIN (10 * SECOND)
#define WRITE_TIME_MAX (10 * SECOND)
/* A worker in uninterruptible sleep outlives its deadline. */
#define WRITE_OVERTIME (3 * SECOND)
#define STATUS_BYTES_MAX 360

struct unit {
	char *status;
	usec_t next_alive;

	pid_t looker;
	int look_result; /* a memfd */
	usec_t look_started;
	usec_t next_look;
	struct checkpoint last_checkpoint;

	usec_t stop_started;
	usec_t next_extension;
	enum {
		SAVE_NONE,
		SAVE_POSSIBLE,
		SAVE_SEEN
	} save;
	bool extending;

	pid_t writer;
	usec_t writer_deadline;
	size_t logged_attempt;
	struct strings logged; /* the ids of that attempt's incidents that the journal has */
	bool end_noted;
	bool ending_chosen;
};

static struct unit *unit_of(struct job *job)
{
	if (!job->unit) {
		job->unit = NEW(struct unit);
		job->unit->look_result = -1;
	}
	return job->unit;
}

PRINTF_LIKE(2, 3) static void send_notice(const struct job *job, const char *format, ...)
{
	struct order order = { .kind = ORDER_NOTICE };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(order.text, sizeof(order.text), format, arguments);
	va_end(arguments);
	stand_in_order(&job->stand_in, order);
}

void unit_set_status(struct job *job, const char *line)
{
	struct unit *unit = unit_of(job);
	AUTO(free_string) char *fitted = service_text(line, STATUS_BYTES_MAX);

	if (text_equal(fitted, unit->status))
		return;
	text_replace(&unit->status, TAKE(fitted));
	send_notice(job, "STATUS=%s", unit->status);
}

/* With the status, which the stand-in replaces if this comes late. */
static void say_alive(struct job *job, struct unit *unit)
{
	if (service_alive_interval() == 0 || !job_due(job, unit->next_alive))
		return;
	send_notice(job, SERVICE_ALIVE "\nSTATUS=%s", unit->status);
	unit->next_alive = time_monotonic() + service_alive_interval();
	job_due(job, unit->next_alive);
}

/* Checkpoints */

/* Hands back only those that are being written, and the newest usable one. */
static int look_in_worker(void *context)
{
	const struct job *job = context;
	struct checkpoint_survey survey = { 0 };
	size_t kept = 0;
	bool have_usable = false;

	close_other_fds(&job->unit->look_result, 1);
	if (worker_enter_checkpoints(job, job->unit->look_result) == 0)
		checkpoints_find(&job->options->checkpoints, &survey);
	FOREACH(checkpoint, &survey.found) {
		if (checkpoint->being_written || (checkpoint->usable && !have_usable))
			survey.found.items[kept++] = *checkpoint;
		have_usable |= checkpoint->usable;
	}
	survey.found.count = kept;
	/* The rest goes with the process. */
	_exit(record_to_fd(&checkpoint_survey_record, &survey, job->unit->look_result) < 0);
}

static void look_at_checkpoints(struct job *job, struct unit *unit)
{
	static const struct worker_limits limits = { .time = LOOK_TIME_MAX, .memory = LOOK_MEMORY_MAX };

	if (!job->run.checkpoints_watched || job->attempt.concluded || unit->looker != 0 ||
	    !job_due(job, unit->next_look))
		return;
	unit->look_started = time_monotonic();
	unit->look_result = memfd_create("checkpoints", MFD_CLOEXEC);
	unit->looker = worker_start(HELPER_NAME_PREFIX "checkpoint", limits, look_in_worker, job);
	if (unit->looker > 0)
		return;
	close_fd(&unit->look_result);
	unit->looker = 0;
	unit->next_look = unit->look_started + LOOK_INTERVAL_MIN;
	job_due(job, unit->next_look);
}

static void take_look(const struct job *job, struct unit *unit)
{
	AUTO(checkpoint_survey_clear) struct checkpoint_survey survey = { 0 };
	AUTO(close_fd) int result = take_fd(&unit->look_result);
	usec_t now = time_monotonic();
	usec_t interval = MAX((now - job->attempt.started) / LOOK_AGE_DIVISOR, LOOK_INTERVAL_MIN);
	bool saving = false;

	/* Looking must not take the disk from the save. */
	if (unit->stop_started != 0)
		interval = MAX(now - unit->look_started, LOOK_INTERVAL_STOPPING);
	interval = MIN(interval, unit->stop_started != 0 ? EXTENSION_INTERVAL : LOOK_INTERVAL_MAX);
	unit->looker = 0;
	unit->next_look = now + interval;
	if (record_from_fd(&checkpoint_survey_record, result, &survey) == 0)
		checkpoint_clear(&unit->last_checkpoint);
	FOREACH(checkpoint, &survey.found) {
		if (checkpoint->usable && !unit->last_checkpoint.path)
			record_copy(&checkpoint_record, &unit->last_checkpoint, checkpoint);
		saving |= checkpoint->being_written && !checkpoint->kept &&
		          time_wall() - checkpoint->time < SAVE_PAUSE_MAX;
	}
	if (unit->stop_started != 0 && unit->look_started >= unit->stop_started)
		unit->save = saving ? SAVE_SEEN : SAVE_NONE;
}

const struct checkpoint *unit_last_checkpoint(const struct job *job)
{
	return job->unit && job->unit->last_checkpoint.path ? &job->unit->last_checkpoint : NULL;
}

/* Stopping */

bool unit_awaits_save(const struct job *job)
{
	const struct unit *unit = job->unit;

	return unit && unit->save != SAVE_NONE && !job->attempt.concluded &&
	       time_monotonic() < unit->stop_started + STOP_TIME_MAX;
}

bool unit_sees_save(const struct job *job)
{
	return unit_awaits_save(job) && job->unit->save == SAVE_SEEN;
}

/* The job gets its whole grace from the end of its last save, and spotter the time to clear up after it. */
static void extend_stop(struct job *job, struct unit *unit)
{
	usec_t now = time_monotonic();

	if (job->cancel.time == 0 || job->cancel.signal.number != SIGTERM)
		return;
	if (unit->stop_started == 0) {
		unit->stop_started = unit->next_look = now;
		unit->save = job->run.checkpoints_watched ? SAVE_POSSIBLE : SAVE_NONE;
		unit->extending = true;
	}
	bool clearing_up = job->attempt.main_ended && now < unit->stop_started + STOP_TIME_MAX;
	bool wanted = unit_awaits_save(job) || clearing_up;

	if (wanted ? job_due(job, unit->next_extension) : unit->extending) {
		send_notice(job, "EXTEND_TIMEOUT_USEC=%" PRId64, job->options->grace + EXTENSION_MARGIN);
		unit->next_extension = now + EXTENSION_INTERVAL;
		job_due(job, unit->next_extension);
	}
	unit->extending = wanted;
}

/*
 * To systemd, an exit with 143 is a failure and a death by SIGTERM is none, whoever sent it. So a stop ends
 * by that signal unless the job crashed, and a failure never does.
 */
static int ending_for_manager(const struct job *job)
{
	int status = job->attempt.wait_status;
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	if (job->run.outcome == OUTCOME_CANCELLED && job->unit->stop_started != 0 && status != 0) {
		bool crashed_on_stop = job->attempt.outcome == OUTCOME_CANCELLED && signal_is_fault(signal);
		return crashed_on_stop ? status : W_EXITCODE(0, SIGTERM);
	}
	if (job->run.outcome == OUTCOME_FAILED &&
	    (signal == SIGHUP || signal == SIGINT || signal == SIGTERM || signal == SIGPIPE))
		return W_EXITCODE(128 + signal, 0);
	return status;
}

/* The journal, and the note of the end */

/* It finished or was given up on. A command that could not start may do so after a boot. */
static bool run_is_done(const struct job *job)
{
	return job->run.outcome == OUTCOME_SUCCEEDED ||
	       (job->run.outcome == OUTCOME_FAILED && job->attempt.root);
}

/* An entry cannot be revised, so it waits until the incident is explained. */
static bool is_due_in_journal(const struct job *job, const struct casualty *casualty)
{
	return casualty->id && casualty->death.role == DEATH_ROOT &&
	       (casualty->examine || job->attempt.concluded) &&
	       !strings_contain(&job->unit->logged, casualty->id);
}

static int write_in_worker(void *context)
{
	const struct job *job = context;
	struct loan loan = rights_borrow(rights_for_history(job->options->state_directory, NULL));
	int r = run_is_done(job) && !job->unit->end_noted ? service_note_end(job->unit->status) : 0;
	rights_return(&loan);

	FOREACH(casualty, &job->attempt.casualties) {
		if (!is_due_in_journal(job, *casualty))
			continue;
		AUTO(incident_clear) struct incident incident = { 0 };
		incident_finish(job, *casualty, &incident);
		AUTO(free_string) char *summary = render_summary(&incident);
		int sent = service_log_incident(&incident, summary, cause_leading(&incident));
		if (sent < 0)
			say_error(sent, "cannot send incident %s to the journal", incident.id);
	}
	if (r < 0)
		say_error(r, "cannot note that the job has ended, so the next boot may run it again");
	return EXIT_SUCCESS;
}

static void write_news(struct job *job, struct unit *unit)
{
	bool news = run_is_done(job) && !unit->end_noted;

	if (unit->writer != 0 && job_due(job, unit->writer_deadline))
		unit->writer = 0;
	if (unit->writer != 0 || !recorder_is_saved(job))
		return;
	if (unit->logged_attempt != job->run.attempts.count)
		strings_clear(&unit->logged);
	unit->logged_attempt = job->run.attempts.count;
	FOREACH(casualty, &job->attempt.casualties)
		news |= is_due_in_journal(job, *casualty);
	if (!news)
		return;

	pid_t writer = worker_start(HELPER_NAME_PREFIX "journal",
	                            (struct worker_limits){ .time = WRITE_TIME_MAX }, write_in_worker, job);
	if (writer < 0)
		job_say(job, "cannot write to the journal: %s", strerror(-writer));
	unit->writer = MAX(writer, 0);
	unit->writer_deadline = time_monotonic() + WRITE_TIME_MAX + WRITE_OVERTIME;
	job_due(job, unit->writer_deadline);
	unit->end_noted = run_is_done(job);
	FOREACH(casualty, &job->attempt.casualties)
		if (is_due_in_journal(job, *casualty))
			strings_add(&unit->logged, (*casualty)->id);
}

bool unit_is_writing(const struct job *job)
{
	return job->unit && job->unit->writer != 0;
}

void unit_advance(struct job *job)
{
	if (!job->stand_in.managed)
		return;
	struct unit *unit = unit_of(job);

	extend_stop(job, unit);
	look_at_checkpoints(job, unit);
	status_announce(job);
	say_alive(job, unit);
	if (job->attempt.phase != PHASE_LEAVING) {
		write_news(job, unit);
	} else if (!unit->ending_chosen) {
		job->attempt.wait_status = ending_for_manager(job);
		unit->ending_chosen = true;
	}
}

void unit_child_ended(struct job *job, pid_t pid)
{
	struct unit *unit = job->unit;

	if (unit && pid == unit->looker)
		take_look(job, unit);
	if (unit && pid == unit->writer)
		unit->writer = 0;
}
