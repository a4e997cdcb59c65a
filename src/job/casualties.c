/* Keeps the cheap facts about each process that ends abnormally, and decides which deserve a capture. */
#include <malloc.h>
#include <sys/wait.h>

#include <spotter/cluster.h>
#include <spotter/model/hang.h>
#include <spotter/proc.h>

#include "job.h"

/* Per attempt. Beyond these, further crashes are only counted, and the oldest other deaths are forgotten. */
#define CRASHES_MAX 256
#define OTHER_DEATHS_MAX 512
#define OTHER_CAPTURES_MAX 16
#define CASCADE_PAUSE (1 * SECOND)
#define OUTPUT_LINES_MAX 200
/* Enough for a RecursionError: a thousand frames of three lines. */
#define TRACEBACK_LINES_MAX 4000
/* A child that fails sooner is a shell's test or a probe, and holding it would slow the job. */
#define WORTH_CAPTURE_LIFE (300 * MILLISECOND)
/* Steps that were already on their way show nothing about survival. */
#define SURVIVAL_DELAY (2 * SECOND)
#define SURVIVAL_STEPS 2

usec_t wall_time_of(usec_t monotonic)
{
	return time_wall() - (time_monotonic() - monotonic);
}

void output_snapshot_clear(struct output_snapshot *snapshot)
{
	strings_clear(&snapshot->lines);
	strings_clear(&snapshot->long_tail);
}

void output_snapshot_take(const struct job *job, struct output_snapshot *snapshot)
{
	output_snapshot_clear(snapshot);
	snapshot->long_tail_is_cut =
		!relay_tail(job->attempt.relay, TRACEBACK_LINES_MAX, &snapshot->long_tail);
	relay_tail(job->attempt.relay, OUTPUT_LINES_MAX, &snapshot->lines);
	snapshot->step = relay_step(job->attempt.relay);
	snapshot->taken = true;
}

static void casualty_free(struct job *job, struct casualty *casualty)
{
	struct traced_process *process = tracer_find(job->tracer, casualty->death.pid);

	if (process && process_facts(process)->user == casualty) {
		process_facts(process)->user = NULL;
		tracer_release(job->tracer, process);
	}
	incident_clear(&casualty->incident);
	output_snapshot_clear(&casualty->output);
	capture_worker_clear(&casualty->capture);
	close_fd(&casualty->examined);
	view_free(&casualty->view);
	free(casualty->death.signature);
	free(casualty->id);
	free(casualty);
}

void casualties_clear(struct job *job)
{
	FOREACH(casualty, &job->attempt.casualties)
		casualty_free(job, *casualty);
	free(TAKE(job->attempt.casualties.items));
	job->attempt.casualties.count = 0;
}

static bool is_forgettable(const struct casualty *casualty)
{
	return !casualty->id && !casualty->wants_capture && !casualty->held && !casualty->death.main &&
	       !casualty->death.ranked;
}

static bool may_begin_cascade(const struct attempt_state *attempt, const struct death *death)
{
	size_t count = attempt->casualties.count;

	return (death->signal == SIGKILL && !death->ended_on_purpose) || count == 0 ||
	       death->died - attempt->casualties.items[count - 1]->death.died > CASCADE_PAUSE;
}

/*
 * A job may run for weeks with a child that fails every minute. Those that may have begun a cascade are
 * counted apart, so that the rest of a large pool cannot push out the death that they followed.
 */
static void forget_old_deaths(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;
	size_t deaths[2] = { 0 };
	size_t captures[2] = { 0 };

	for (size_t i = attempt->casualties.count; i-- > 0;) {
		struct casualty **slot = &attempt->casualties.items[i];
		if (!is_forgettable(*slot))
			continue;
		bool captured = (*slot)->output.taken;
		bool first = (*slot)->may_begin_cascade;
		if (++deaths[first] > OTHER_DEATHS_MAX ||
		    (captured && ++captures[first] > OTHER_CAPTURES_MAX)) {
			attempt->last_forgotten = MAX(attempt->last_forgotten, (*slot)->death.died);
			casualty_free(job, *slot);
			memmove(slot, slot + 1,
			        (--attempt->casualties.count - i) * sizeof(struct casualty *));
		}
	}
}

static bool passes_status_on(const char *program)
{
	static const char *const wrappers[] = { "sh",      "bash",    "dash",  "zsh",        "ksh",  "fish",
		                                "ash",     "busybox", "make",  "time",       "uv",   "pixi",
		                                "timeout", "flock",   "xargs", "micromamba", "tini", "su",
		                                "runuser", "unshare", "bwrap", "setsid",     "nice" };
	return text_is_one_of(program, wrappers, COUNT(wrappers));
}

/* The parent's environment tells a rank from the children that inherited its variables. */
static void read_parent(struct casualty *casualty, bool has_local_rank)
{
	AUTO(close_fd) int proc_dir = proc_open(casualty->death.parent);
	AUTO(strings_clear) struct strings environment = { 0 };
	AUTO(free_string) char *executable = NULL;
	struct maybe rank = casualty->incident.process.rank;

	if (proc_dir < 0 || read_link_at(proc_dir, "exe", &executable) < 0)
		return;
	casualty->death.parent_is_shell = passes_status_on(path_base_name(executable));
	casualty->death.same_program = text_equal(executable, casualty->incident.process.executable);
	if (rank.known && proc_read_environment(proc_dir, &environment) == 0) {
		struct maybe parents = rank_from_environment(&environment);
		/* Under srun a launcher has a rank of its own, which may equal its first worker's. */
		casualty->death.ranked = !parents.known || parents.value != rank.value ||
		                         (has_local_rank && !environment_get(&environment, "LOCAL_RANK"));
	}
}

static void read_process(const struct job *job, struct casualty *casualty, pid_t tid)
{
	struct process *process = &casualty->incident.process;
	AUTO(close_fd) int proc_dir = tid > 0 ? proc_open(tid) : -1;
	AUTO(strings_clear) struct strings environment = { 0 };

	if (proc_dir >= 0) {
		proc_read_command(proc_dir, &process->command);
		read_link_at(proc_dir, "exe", &process->executable);
		proc_read_environment(proc_dir, &environment);
	} else if (casualty->death.main) {
		for (char **entry = environ; *entry; entry++)
			strings_add(&environment, *entry);
	}
	if (process->command.count == 0 && casualty->death.main)
		strings_add_all(&process->command, &job->options->command);

	process->rank = rank_from_environment(&environment);
	if (!casualty->death.main) {
		process->parent = known(casualty->death.parent);
		read_parent(casualty, environment_get(&environment, "LOCAL_RANK") != NULL);
	}
}

static void describe_ending(struct job *job, struct casualty *casualty, struct traced_process *process)
{
	struct death *death = &casualty->death;
	struct incident *incident = &casualty->incident;

	death->kind = INCIDENT_EXIT;
	if (WIFSIGNALED(death->wait_status)) {
		death->signal = WTERMSIG(death->wait_status);
		const struct delivered_signal *delivered = process_last_signal(process, death->signal);
		struct signal_event event =
			delivered ? delivered->event : (struct signal_event){ .number = death->signal };
		bool sent_by_another = event.described && event.code <= 0 && !event.sent_by_itself;

		casualty->fatal_signal = event;
		death->kind =
			signal_is_fault(death->signal) && !sent_by_another ? INCIDENT_CRASH : INCIDENT_KILLED;
		death->ended_on_purpose = event.sender_in_job && !event.sent_by_itself;
		death->only_raised =
			event.sent_by_itself && death->signal != SIGABRT && death->signal != SIGPIPE;
		incident->signal = signal_info_new(&event);
	} else {
		const struct delivered_signal *told = process_last_signal(process, SIGTERM);
		/* DataLoader workers and many trainers turn their launcher's SIGTERM into an exit. */
		death->ended_on_purpose = told && told->event.sender_in_job && !told->event.sent_by_itself;
		incident->exit_status = known(WEXITSTATUS(death->wait_status));
	}
	incident->kind = death->kind;
	casualty->ended_by_spotter = job->attempt.terminated_at != 0 && death->kind != INCIDENT_CRASH;
	death->ended_on_purpose |= casualty->ended_by_spotter;
}

static struct casualty *casualty_add(struct job *job, struct traced_process *process)
{
	struct process_facts *facts = process_facts(process);
	struct casualty *casualty = NEW(struct casualty);

	casualty->death = (struct death){
		.pid = facts->pid,
		.parent = facts->starter,
		.started = facts->started,
		.died = time_monotonic(),
		.wait_status = facts->wait_status,
		.main = facts->main && facts->pid == job->attempt.main_pid,
		.daemon = facts->daemon,
	};
	casualty->examined = -1;
	casualty->incident.time = time_wall();
	casualty->incident.process.pid = facts->pid;
	describe_ending(job, casualty, process);
	facts->noted = true;

	bool crashed = casualty->death.kind == INCIDENT_CRASH;
	if (crashed && job->attempt.crashes >= CRASHES_MAX && !casualty->death.main) {
		job->attempt.crashes_left_out++;
		casualty_free(job, casualty);
		return NULL;
	}
	read_process(job, casualty, facts->readable_tid);
	casualty->rights = job_note_user(job, facts->readable_tid);
	sampling_note_death(job, casualty, facts->readable_tid);
	job->attempt.crashes += crashed;
	job->attempt.blame_is_stale |= crashed;

	casualty->may_begin_cascade = may_begin_cascade(&job->attempt, &casualty->death);
	forget_old_deaths(job);
	*PUSH(&job->attempt.casualties) = casualty;
	facts->user = casualty;
	return casualty;
}

/* Those that have been stored and handed over. Each is megabytes, and the run may go on for weeks. */
void casualties_forget_snapshots(struct job *job)
{
	size_t kept = 0;

	FOREACH(item, &job->attempt.casualties)
		if ((*item)->death.kind == INCIDENT_SNAPSHOT && !(*item)->examine && !(*item)->unsaved)
			casualty_free(job, *item);
		else
			job->attempt.casualties.items[kept++] = *item;
	job->attempt.casualties.count = kept;
	malloc_trim(0);
}

struct casualty *casualty_add_live(struct job *job)
{
	struct casualty *casualty = NEW(struct casualty);

	casualty->examined = -1;
	casualty->live = casualty->examine = casualty->unsaved = true;
	casualty->id = id_generate();
	*PUSH(&job->attempt.casualties) = casualty;
	return casualty;
}

static bool worth_capture(const struct job *job, const struct casualty *casualty, bool has_faults)
{
	const struct death *death = &casualty->death;

	if (death->kind == INCIDENT_CRASH || (has_faults && job->attempt.crashes < CRASHES_MAX))
		return true;
	if (death->main)
		return !casualty->ended_by_spotter;
	if (death->ended_on_purpose || death->daemon || death->signal == SIGPIPE || job->attempt.main_ended)
		return false;
	return death->ranked || death->died - death->started >= WORTH_CAPTURE_LIFE ||
	       (death->kind == INCIDENT_KILLED && !death->parent_is_shell && death->signal == SIGKILL);
}

bool casualty_dying(struct job *job, struct traced_process *process)
{
	struct casualty *casualty = job->attempt.concluded ? NULL : casualty_add(job, process);

	if (!casualty || !worth_capture(job, casualty, process_facts(process)->has_faults))
		return false;
	casualty->wants_capture = true;
	inquest_keep_view(casualty, process_facts(process)->readable_tid);
	if (process_facts(process)->kept_tid != 0) {
		job->attempt.debugged = casualty;
		job->attempt.debugger_offered = true;
	}
	relay_flush(job->attempt.relay);
	return true;
}

void casualty_gone(struct job *job, struct traced_process *process)
{
	struct process_facts *facts = process_facts(process);
	struct casualty *casualty = facts->user;

	/* It gave no exit stop, as when it is not traced. */
	if (!facts->noted && facts->wait_status != 0 && !job->attempt.concluded)
		casualty = casualty_add(job, process);
	if (!casualty)
		return;
	casualty->held = NULL;
	if (casualty->capture.pid == 0)
		casualty->wants_capture = false;
}

void casualties_note_fork(struct job *job, pid_t parent)
{
	for (size_t i = job->attempt.casualties.count; i-- > 0;) {
		struct death *death = &job->attempt.casualties.items[i]->death;
		if (death->parent != parent)
			continue;
		if (death->followed)
			return;
		death->followed = true;
	}
}

void casualties_note_step(struct job *job)
{
	usec_t now = time_monotonic();

	FOREACH(item, &job->attempt.casualties)
		if (now - (*item)->death.died > SURVIVAL_DELAY && ++(*item)->steps_since >= SURVIVAL_STEPS)
			(*item)->death.outlived = true;
}

struct casualty *casualty_of_main(const struct job *job)
{
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->death.main)
			return *casualty;
	return NULL;
}

/* A wrapper that only raises its child's signal again has nothing to add. */
static bool deserves_record(const struct death *death)
{
	return death->role == DEATH_ROOT ||
	       (death->kind == INCIDENT_CRASH && !(death->role == DEATH_CONSEQUENCE && death->only_raised));
}

/* One that exited 0 was only looked at, in case a handler hid a crash. A hang that was only noted stands
 * alone. */
static bool may_be_blamed(const struct job *job, const struct casualty *casualty)
{
	if (casualty->live)
		return job->attempt.concluded &&
		       (casualty == job->attempt.hang_failure ||
		        (casualty->incident.hang && casualty->incident.hang->peer_timed_out));
	return casualty->death.wait_status != 0 || casualty->death.kind == INCIDENT_CRASH;
}

void casualties_blame(struct job *job, struct casualty *failure)
{
	VECTOR(struct death *) deaths = { 0 };

	FOREACH(item, &job->attempt.casualties)
		if (may_be_blamed(job, *item)) {
			(*item)->former_leader = (*item)->death.leader;
			*PUSH(&deaths) = &(*item)->death;
		}
	job->attempt.root = casualty_of(blame(deaths.items, deaths.count, failure ? &failure->death : NULL));

	FOREACH(death, &deaths) {
		struct casualty *casualty = casualty_of(*death);
		if (!casualty->id && deserves_record(*death)) {
			casualty->id = id_generate();
			casualty->unsaved = true;
		}
		casualty->unsaved |= casualty->id &&
		                     (job->attempt.concluded || casualty->former_leader != (*death)->leader);
	}
	FOREACH(death, &deaths)
		if ((*death)->leader && casualty_of(*death)->unsaved)
			casualty_of((*death)->leader)->unsaved = true;
	free(deaths.items);
	job->attempt.blame_is_stale = false;
}
