/* Looks at the job's checkpoints in a worker: to choose one, and to wait for a save that is going on. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <spotter/checkpoint.h>
#include <spotter/cluster.h>
#include <spotter/keep.h>
#include <spotter/store.h>

#include "job.h"

#define SURVEY_TIME (2 * MINUTE)
/* A worker in uninterruptible sleep outlives its deadline. */
#define SURVEY_OVERTIME (3 * SECOND)
#define SURVEY_MEMORY_MAX (1024 * MIB)
#define SAVE_POLL (50 * MILLISECOND)

/* Only those that a job would pick ahead of a usable one. Once the job is dead, a fresh one is no longer a
 * save. */
static void set_aside_torn(struct checkpoint_survey *survey, bool job_just_died)
{
	FOREACH(checkpoint, &survey->found) {
		if (checkpoint->usable && !checkpoint->kept)
			return;
		if (checkpoint->state != CHECKPOINT_TORN || checkpoint->kept || checkpoint->temporary ||
		    (checkpoint->being_written && !job_just_died))
			continue;
		int r = checkpoint_set_aside(checkpoint, &checkpoint->set_aside_as);
		if (r < 0)
			strings_addf(&survey->problems, "cannot set aside %s: %s", checkpoint->path,
			             strerror(-r));
	}
}

/* Without an agreement the job still runs, as it does without a store. */
static void agree_with_other_ranks(const struct job *job, struct checkpoint_survey *survey)
{
	const struct launch *launch = job->run.launch;
	const char *state = job->options->state_directory;
	AUTO(free_string) char *directory = NULL;

	if (!launch->key || launch->key_reused || !launch->rank.known) {
		if (launch->rank.value == 0 && survey->found.count > 0)
			say("nothing names this launch, so each spotter chooses its own checkpoint; to have "
			    "them "
			    "agree, set SPOTTER_LAUNCH to a word that is new each time");
		return;
	}
	struct loan loan = rights_borrow(rights_for_history(state, NULL));
	int r = state ? store_make_launches_directory(state, &directory) : -ENOENT;
	rights_return(&loan);
	if (r >= 0)
		r = launch_agree(launch, directory, &job->options->checkpoints, survey);
	if (r < 0)
		say_error(r,
		          "this rank chooses its own checkpoint, for it cannot agree with the others in %s",
		          state ? state : "the state folder");
}

static int survey_in_worker(void *context)
{
	const struct job *job = context;
	AUTO(checkpoint_survey_clear) struct checkpoint_survey survey = { 0 };
	int64_t attempts = (int64_t)job->run.attempts.count;
	/* A folder that cannot be entered is reported by the attempt that needs it. */
	bool entered = worker_enter_folder(job) == 0;
	struct rights rights = checkpoints_rights(&job->options->checkpoints);
	bool launched = job->run.launch && attempts == 0;

	/* Ranks agree in the history, which needs other rights afterwards. */
	if (rights.user != 0 && !launched) {
		keep_only_fds((const int[]){ job->survey.result, job->survey.lifeline }, 2);
		rights_take(&rights);
	}
	struct loan loan = rights_borrow(rights);
	if (entered)
		checkpoints_find(&job->options->checkpoints, &survey);
	if (job->options->set_aside_torn && attempts <= job->options->restarts)
		set_aside_torn(&survey, attempts > 0);
	rights_return(&loan);
	if (launched)
		agree_with_other_ranks(job, &survey);
	return record_to_fd(&checkpoint_survey_record, &survey, job->survey.result) < 0 ? EXIT_FAILURE
	                                                                                : EXIT_SUCCESS;
}

void survey_start(struct job *job)
{
	static const struct worker_limits limits = { .time = SURVEY_TIME, .memory = SURVEY_MEMORY_MAX };

	job->survey.result = memfd_create("checkpoints", MFD_CLOEXEC);
	job->survey.deadline = time_monotonic() + SURVEY_TIME + SURVEY_OVERTIME;
	job_look_for_users(job);
	job->survey.worker = worker_start(HELPER_NAME_PREFIX "checkpoint", limits, survey_in_worker, job);
}

bool survey_is_over(struct job *job)
{
	return job->survey.worker <= 0 || job_due(job, job->survey.deadline);
}

int survey_take(struct job *job, struct checkpoint_survey *ret)
{
	AUTO(close_fd) int result = take_fd(&job->survey.result);

	job->survey.worker = 0;
	return record_from_fd(&checkpoint_survey_record, result, ret);
}

int survey_before_first_attempt(struct job *job)
{
	int ends[2];
	siginfo_t info;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return 0;
	AUTO(close_fd) int worker_lives = ends[0];
	job->survey.lifeline = ends[1];
	survey_start(job);
	close_fd(&job->survey.lifeline);

	while (job->survey.worker > 0 && time_monotonic() < job->survey.deadline) {
		struct pollfd fds[] = { { .fd = worker_lives, .events = POLLIN },
			                { .fd = job->stand_in.socket, .events = POLLIN } };
		poll(fds, COUNT(fds), SECOND / MILLISECOND);
		if (fds[1].revents && recv(job->stand_in.socket, &info, sizeof(info), 0) != sizeof(info))
			return SIGKILL;
		if (fds[1].revents && signal_cancels(info.si_signo) &&
		    !sigismember(&job->inherited.ignored, info.si_signo))
			return info.si_signo;
		if (fds[0].revents) {
			worker_wait(job->survey.worker);
			job->survey.worker = 0;
		}
	}
	return 0;
}

static int wait_for_save_in_worker(void *context)
{
	const struct job *job = context;

	for (bool saving = worker_enter_checkpoints(job, -1) == 0; saving;) {
		AUTO(checkpoint_survey_clear) struct checkpoint_survey survey = { 0 };
		checkpoints_find(&job->options->checkpoints, &survey);
		saving = false;
		FOREACH(checkpoint, &survey.found)
			saving |= checkpoint->being_written && !checkpoint->kept;
		if (saving)
			usleep(SAVE_POLL);
	}
	return EXIT_SUCCESS;
}

bool survey_may_stop_job(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;
	usec_t grace = job->options->grace;

	if (job->options->checkpoints.count == 0 || grace == 0)
		return true;
	if (attempt->stop_wanted_at == 0) {
		attempt->stop_wanted_at = time_monotonic();
		attempt->save_watcher =
			worker_start(HELPER_NAME_PREFIX "checkpoint", (struct worker_limits){ .time = grace },
		                     wait_for_save_in_worker, job);
	}
	return attempt->save_watcher <= 0 || job_due(job, attempt->stop_wanted_at + grace);
}

void survey_child_ended(struct job *job, pid_t pid)
{
	if (pid == job->survey.worker)
		job->survey.worker = 0;
	if (pid == job->attempt.save_watcher)
		job->attempt.save_watcher = 0;
}
