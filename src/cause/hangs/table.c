/* Why a job stopped getting anywhere. */
#include <ctype.h>
#include <inttypes.h>

#include <spotter/model/hang.h>

#include "../rules.h"

#define LOCK_DEPTH 12
#define GROUPS_SHOWN_MAX 3

/* What the suspect is blocked in, provided that it stayed there. */
static const struct thread_wait *lasting_wait(const struct incident *incident)
{
	const struct thread_wait *wait = incident->threads.count > 0 ? incident->threads.items[0].wait : NULL;

	return wait && wait->blocked && incident->hang && !incident->hang->moved ? wait : NULL;
}

/* "Rank 1 is stuck in read_batch (train.py:10)" */
static char *who_and_where(const struct incident *incident)
{
	const struct frame *frame = frames_place(failing_stack(incident));
	AUTO(free_string) char *who = hang_suspect_name(incident);
	AUTO(free_string) char *place = frame ? frame_describe(frame) : NULL;

	who[0] = (char)toupper((unsigned char)who[0]);
	return text_format("%s is stuck%s%s", who, place ? " in " : "", place ? place : "");
}

static bool is_openmp(const struct frame *frame)
{
	static const char *const runtimes[] = { "libgomp", "libiomp", "libomp" };

	FOREACH_ARRAY(runtime, runtimes)
		if (frame && frame->module && text_after_prefix(path_base_name(frame->module), *runtime))
			return true;
	return false;
}

/* A child that started a pool of its own waits for threads that exist. */
static bool waits_for_missing_pool(const struct incident *incident)
{
	for (size_t i = 1; i < incident->threads.count; i++)
		FOREACH(frame, &incident->threads.items[i].frames)
			if (is_openmp(frame))
				return false;
	return is_openmp(frames_first_own(failing_stack(incident)));
}

static bool has_thread(const struct incident *incident, int64_t tid)
{
	FOREACH(thread, &incident->threads)
		if (thread->tid == tid)
			return true;
	return false;
}

static bool match_fork_deadlock(const struct incident *incident, struct finding *finding)
{
	static const char *const allocators[] = { "*malloc*", "*calloc", "*realloc", "*_free", "free" };
	const struct thread_wait *wait = lasting_wait(incident);
	const struct frames *frames = failing_stack(incident);

	if (!wait || !wait->forked || wait->kind != WAIT_FUTEX || wait->shared || wait->has_timeout)
		return false;

	bool openmp = waits_for_missing_pool(incident);
	bool owner_gone = wait->owner.known && !has_thread(incident, wait->owner.value);
	bool alone = incident->threads.count == 1;
	/* With other threads about, one of them may hold the lock, and the fork be innocent. */
	if (wait->owner.known ? !owner_gone : !openmp && !alone)
		return false;

	if (openmp)
		add_evidence(finding, "It waits in OpenMP for a pool of threads that only its parent has.");
	else if (owner_gone)
		add_evidence(finding, "The lock is held by thread %" PRId64 ", which is not in this process.",
		             wait->owner.value);
	else
		add_evidence(finding, "It waits for a private lock%s, and has no other thread to release it.",
		             stack_find(frames, LOCK_DEPTH, allocators, COUNT(allocators))
		                     ? " of the allocator's"
		                     : "");
	add_evidence(finding, "A fork copies the parent's locks, but none of its other threads.");
	add_advice(finding, incident->process.python
	                            ? "Start workers with spawn or forkserver: "
	                              "multiprocessing.set_start_method(\"spawn\"), "
	                              "or multiprocessing_context=\"spawn\" for a DataLoader."
	                            : "Fork before the first thread starts, or have the child call exec.");
	if (openmp)
		add_advice(finding,
		           "Or set OMP_NUM_THREADS=1, so that the parent has no pool when it forks.");

	AUTO(free_string) char *opening = who_and_where(incident);
	/* An event that nobody sets looks the same as an inherited lock, in Python. */
	const struct frame *own = frames_first_own(frames);
	bool vague =
		!openmp && !owner_gone && own && (own->kind == FRAME_PYTHON || frame_is_interpreter(own));
	return conclude(finding, vague ? CONFIDENCE_HINT : CONFIDENCE_LIKELY,
	                "%s, on a lock that it inherited through fork.", opening);
}

static bool match_blocked_output(const struct incident *incident, struct finding *finding)
{
	const struct thread_wait *wait = lasting_wait(incident);

	if (!wait || wait->kind != WAIT_PIPE || !wait->writing || !wait->pipe_full)
		return false;

	AUTO(free_string) char *opening = who_and_where(incident);
	if (wait->descriptor.known &&
	    (wait->descriptor.value == STDOUT_FILENO || wait->descriptor.value == STDERR_FILENO))
		add_evidence(finding, "The pipe is its standard %s.",
		             wait->descriptor.value == STDOUT_FILENO ? "output" : "error");
	else if (wait->descriptor.known)
		add_evidence(finding, "The pipe is its descriptor %" PRId64 ".", wait->descriptor.value);
	add_evidence(finding, "The other end is still open, but is not being read.");
	add_advice(finding,
	           "Read the pipe while the writer runs (with subprocess, communicate() in place of wait()), "
	           "or send the output to a file.");
	return conclude(finding, CONFIDENCE_CERTAIN, "%s, writing to a full pipe.", opening);
}

static void add_peers(const struct incident *incident, struct finding *finding)
{
	const struct hang_facts *hang = incident->hang;
	size_t shown = 0;

	if (hang->peer_timed_out) {
		AUTO(free_string) char *who = hang_timed_out_name(incident);
		add_evidence(finding, "%s waited for it until the timeout, and is not to blame.", who);
	}
	FOREACH(group, &hang->groups) {
		if (group->role != ROLE_MAIN ||
		    !(group->in_collective ||
		      (group->members.count > 0 && group->members.items[0].rank.known)) ||
		    shown++ >= GROUPS_SHOWN_MAX)
			continue;
		AUTO(free_string) char *who = process_group_name(group);
		bool one = group->members.count == 1;
		const char *place = group->place ? group->place : "an unknown place";

		if (text_after_prefix(who, "rank"))
			who[0] = 'R';
		if (group->in_collective && hang->oddity == ODDITY_OUTSIDE_COLLECTIVE)
			add_evidence(finding, "%s wait%s for it in a collective, in %s.", who, one ? "s" : "",
			             place);
		else
			add_evidence(finding, "%s %s in %s%s.", who, one ? "is" : "are",
			             group->in_collective ? "a collective in " : "", place);
	}
}

static bool match_rank_mismatch(const struct incident *incident, struct finding *finding)
{
	const struct hang_facts *hang = incident->hang;

	if (!hang || hang->oddity == ODDITY_NONE || hang->moved)
		return false;

	const struct thread_wait *wait = lasting_wait(incident);
	AUTO(free_string) char *opening = who_and_where(incident);
	AUTO(free_string)
	char *waits = frames_are_in_collective(failing_stack(incident))
	                      ? text_copy("is in a collective that others have not reached")
	                      : thread_wait_words(wait, incident->process.directory);

	add_peers(incident, finding);
	if (hang->looks > 1)
		add_evidence(finding, "It did not move between %" PRId64 " looks.", hang->looks);
	if (wait && wait->path)
		add_advice(finding, "Check that file, and the file system that it is on, from this host.");
	else
		add_advice(finding,
		           "Look for a branch or an uneven number of batches: every rank must make the same "
		           "collective calls, in the same order.");
	if (hang->oddity == ODDITY_NO_MAJORITY)
		return conclude(finding, CONFIDENCE_HINT,
		                "The ranks are at different places, and any may be the wrong one. %s.",
		                opening);
	return conclude(finding, CONFIDENCE_LIKELY, "%s%s%s.", opening, waits ? ": it " : "",
	                waits ? waits : "");
}

const struct cause_rule hang_rules[] = {
	{ "blocked-output", true, match_blocked_output },
	{ "fork-deadlock", true, match_fork_deadlock },
	{ "rank-mismatch", true, match_rank_mismatch },
	{ 0 },
};
