/* Whether another attempt is worth making, and after how long. */
#include <inttypes.h>

#include <spotter/cause.h>
#include <spotter/model/resources.h>
#include <spotter/policy.h>

#define SAME_FAILURES_MAX 3
#define DELAY_MAX (5 * MINUTE)

enum retry {
	RETRY_IF_PROGRESS,
	RETRY_NEVER,
};

/* A finding that is not listed is worth another try for as long as the failure moves. */
static const struct {
	const char *id;
	enum retry retry;
	const char *why;
} retries[] = {
	{ "stack-overflow", RETRY_NEVER, "the stack would overflow again" },
	{ "divide-by-zero", RETRY_NEVER, "it would divide by zero again" },
	{ "assertion", RETRY_NEVER, "the same check would fail again" },
	{ "uncaught-exception", RETRY_NEVER, "the same exception would be thrown again" },
	{ "missing-file", RETRY_NEVER, "the file is still missing" },
	{ "library-mismatch", RETRY_NEVER, "the same libraries would be loaded again" },
	{ "cpu-feature", RETRY_NEVER, "this processor cannot run that instruction" },
	{ "shm-full", RETRY_NEVER, "shared memory would fill up again" },
	{ "file-truncated", RETRY_NEVER, "the file would still be cut short" },
	{ "disk-full", RETRY_NEVER, "the disk is still full" },
	{ "gpu-out-of-memory", RETRY_NEVER, "the GPU's memory would run out again" },
	{ "blocked-output", RETRY_NEVER, "its output would block again" },
	{ "gpu-fault", RETRY_NEVER, "the GPU error is the program's or its set-up's, not the hardware's" },
	{ "python-exception", RETRY_NEVER, "the program itself has to be corrected" },
	{ "out-of-memory", RETRY_IF_PROGRESS, "memory ran out before it made any progress" },
	{ "resource-limit", RETRY_IF_PROGRESS, "it reached the limit before it made any progress" },
};

bool checkpoints_are_same(const struct checkpoint *a, const struct checkpoint *b)
{
	if (!a || !b)
		return a == b;
	/* A copy has its original's time and name. */
	return a->time == b->time && text_equal(path_base_name(a->path), path_base_name(b->path));
}

/* Progress is a newer checkpoint. Where none is watched, the job may resume by itself, so steps must do. */
static bool made_progress(const struct run *run, const struct attempt *attempt)
{
	const struct checkpoint *from = attempt->resumed_from;
	const struct checkpoint *left = attempt->left;

	if (run->checkpoints_watched && left && from && left->step.known && from->step.known)
		return left->step.value > from->step.value;
	if (run->checkpoints_watched)
		return left && !checkpoints_are_same(left, from);

	for (const struct attempt *earlier = run->attempts.items; earlier < attempt; earlier++)
		if (earlier->last_step.known && earlier->last_step.value >= attempt->last_step.value)
			return false;
	return attempt->last_step.known;
}

static bool fail_alike(const struct attempt *a, const struct attempt *b)
{
	return a->fingerprint && text_equal(a->fingerprint, b->fingerprint);
}

/* How many attempts in a row, up to the last, failed alike with no progress between them. */
static size_t count_repeats(const struct run *run, const struct attempt *last)
{
	const struct attempt *first = last;

	while (first > run->attempts.items && fail_alike(first, first - 1) && !made_progress(run, first))
		first--;
	return (size_t)(last - first) + 1;
}

/* A collective that times out or loses its peer ends in an abort too, and says nothing about this rank. */
static bool is_about_a_peer(const struct finding *finding)
{
	static const char *const words[] = {
		"NCCL", "gloo", "c10d", "DistBackendError", "DistNetworkError", "timeout", "timed out"
	};

	FOREACH_ARRAY(word, words)
		if (finding->summary && strcasestr(finding->summary, *word))
			return true;
	return false;
}

static bool applies(const struct incident *incident, const struct finding *finding)
{
	static const char *const program_errors[] = { "SyntaxError", "IndentationError", "TabError",
		                                      "ModuleNotFoundError", "NameError" };

	if (text_equal(finding->id, "python-exception"))
		return incident->exception &&
		       text_is_one_of(incident->exception->type, program_errors, COUNT(program_errors));
	if (text_equal(finding->id, "gpu-fault"))
		return incident->resources && (incident->resources->gpu_blame == GPU_BLAME_PROGRAM ||
		                               incident->resources->gpu_blame == GPU_BLAME_SETUP);
	if (text_equal(finding->id, "assertion") || text_equal(finding->id, "uncaught-exception"))
		return !is_about_a_peer(finding);
	return true;
}

/* Only a certain finding forbids the first restart. A likely one has to be borne out by a second failure. */
static char *find_incurable(const struct restart_case *facts, const struct attempt *last)
{
	FOREACH_ARRAY(row, retries) {
		const struct finding *finding = cause_find(facts->incident, row->id);
		if (!finding || finding->confidence == CONFIDENCE_HINT || !applies(facts->incident, finding))
			continue;
		if (row->retry == RETRY_IF_PROGRESS && made_progress(facts->run, last))
			continue;
		if (finding->confidence == CONFIDENCE_CERTAIN || count_repeats(facts->run, last) > 1)
			return text_format("a restart cannot cure %s: %s", row->id, row->why);
	}
	return NULL;
}

/* Whoever kills a job from outside does so at a time of their own choosing. */
static bool came_from_outside(const struct incident *incident)
{
	if (cause_find(incident, "out-of-memory"))
		return false;
	return cause_find(incident, "external-signal") ||
	       (incident->kind == INCIDENT_KILLED && incident->signal &&
	        text_equal(incident->signal->name, "SIGKILL") &&
	        !(incident->resources && incident->resources->killed_itself));
}

static bool has_exact_step(const struct attempt *attempt)
{
	return attempt->last_step.known && attempt->step_exact;
}

static char *find_deterministic(const struct restart_case *facts, const struct attempt *last)
{
	size_t repeats = count_repeats(facts->run, last);

	if (repeats < 2 || came_from_outside(facts->incident))
		return NULL;

	const struct attempt *before = last - 1;
	bool exact = has_exact_step(last) && has_exact_step(before);
	bool same_step = exact && last->last_step.value == before->last_step.value;
	if (same_step && checkpoints_are_same(last->resumed_from, before->resumed_from))
		return text_format("the failure is deterministic: the last two attempts failed the same way "
		                   "at step %" PRId64 "%s%s",
		                   last->last_step.value, last->resumed_from ? ", both from " : "",
		                   last->resumed_from ? last->resumed_from->path : "");

	/* Prefetching moves the step at which a loader meets one bad sample. */
	bool in_loader =
		cause_find(facts->incident, "data-pipeline") || cause_find(facts->incident, "odd-record");
	if (repeats < SAME_FAILURES_MAX || (exact && !same_step && !in_loader))
		return NULL;
	return text_format(
		"the failure looks deterministic: %zu attempts in a row failed the same way, with no %s",
		repeats, facts->run->checkpoints_watched ? "newer checkpoint" : "sign of progress");
}

static bool trained_at_all(const struct attempt *attempt)
{
	const struct checkpoint *from = attempt->resumed_from;
	return attempt->last_step.known &&
	       (!from || !from->step.known || attempt->last_step.value != from->step.value);
}

static bool checkpoint_is_to_blame(const struct restart_case *facts, const struct attempt *last)
{
	const struct incident *incident = facts->incident;
	bool steps_were_shown = false;

	if (!last->resumed_from || made_progress(facts->run, last) || came_from_outside(incident) ||
	    cause_find(incident, "out-of-memory") || cause_find(incident, "gpu-out-of-memory"))
		return false;
	if (failed_while_loading(incident, last->resumed_from))
		return true;

	/* Or a new exception, before the first step of a job that is known to print its steps. */
	for (const struct attempt *earlier = facts->run->attempts.items; earlier < last; earlier++) {
		if (fail_alike(earlier, last) &&
		    !checkpoints_are_same(earlier->resumed_from, last->resumed_from))
			return false;
		steps_were_shown |= earlier->last_step.known;
	}
	return incident->exception && !trained_at_all(last) &&
	       (steps_were_shown || count_repeats(facts->run, last) > 1);
}

static struct restart_decision stop(char *reason)
{
	return (struct restart_decision){ .verdict = RESTART_STOP, .reason = reason };
}

static struct restart_decision fall_back(const struct restart_case *facts, const struct attempt *last)
{
	size_t failed_loads = 0;

	FOREACH(attempt, &facts->run->attempts)
		failed_loads += fail_alike(attempt, last);
	if (failed_loads >= SAME_FAILURES_MAX)
		return stop(text_format(
			"%zu attempts failed the same way while loading, so the checkpoints are not at fault",
			failed_loads));
	if (!facts->has_older_checkpoint)
		return stop(text_format("%s failed to load, and there is no earlier checkpoint",
		                        last->resumed_from->path));
	return (struct restart_decision){ .verdict = RESTART_FALL_BACK };
}

static usec_t delay_after(const struct restart_case *facts, const struct attempt *last)
{
	usec_t limit = MAX(facts->backoff, DELAY_MAX);
	usec_t delay = facts->backoff;

	for (; last > facts->run->attempts.items && !made_progress(facts->run, last) && delay < limit; last--)
		delay = MIN(2 * delay, limit);
	return delay;
}

struct restart_decision restart_decide(const struct restart_case *facts)
{
	const struct attempt *last = &facts->run->attempts.items[facts->run->attempts.count - 1];

	if (cause_find(facts->incident, "exit-crash"))
		return stop(text_copy("it crashed while exiting, so its work is probably done"));

	bool failed_to_load = checkpoint_is_to_blame(facts, last);
	char *reason = failed_to_load ? NULL : find_incurable(facts, last);
	if (!reason && !failed_to_load)
		reason = find_deterministic(facts, last);
	if (!reason && last->number > facts->restarts)
		reason = text_format("--restarts %" PRId64 " is used up", facts->restarts);
	if (reason)
		return stop(reason);
	if (failed_to_load)
		return fall_back(facts, last);
	return (struct restart_decision){ .verdict = RESTART_AGAIN, .delay = delay_after(facts, last) };
}
