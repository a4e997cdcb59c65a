/*
 * The supervisor's state, shared by the files of this folder.
 *
 * Event handlers only note what happened. After each event, attempt_advance() looks at the whole state
 * and takes whatever step is due, so the order in which events arrive does not matter.
 */
#pragma once

#include <spotter/base/rights.h>
#include <spotter/capture.h>
#include <spotter/job.h>
#include <spotter/model/resources.h>
#include <spotter/policy.h>
#include <spotter/proc/view.h>
#include <spotter/relay.h>
#include <spotter/suspect.h>
#include <spotter/trace.h>

#include "stand_in.h"

#define INQUEST_TIME_MAX (15 * SECOND)
/* The incident is stored after this, even if whatever reads the output has stalled. */
#define FLUSH_WAIT (1 * SECOND)

enum phase {
	PHASE_RUNNING,
	PHASE_CLEARING,  /* ending what is left */
	PHASE_FLUSHING,  /* waiting for the last output and captures */
	PHASE_RECORDING, /* storing and printing */
	PHASE_LEAVING,   /* the stand-in is told; letting go of the rest */
};

/* What the output said at some moment. */
struct output_snapshot {
	bool taken;
	struct strings lines;
	struct strings long_tail; /* in which to look for a traceback; never stored */
	bool long_tail_is_cut;
	struct relay_step step;
};

/* Zero is none. */
struct capture_worker {
	pid_t pid;
	int result;
	usec_t started;
	sd_event_source *release_request;
	bool has_read; /* all that needs the process held */
};

struct casualty {
	struct death death;       /* first, for casualty_of() */
	struct incident incident; /* only what concerns this process; not redacted */
	struct signal_event fatal_signal;
	struct output_snapshot output;
	const struct death *former_leader;
	struct traced_process *held; /* until its capture is over */
	bool wants_capture;
	struct capture_worker capture;
	bool ended_by_spotter;
	bool may_begin_cascade;
	unsigned steps_since;
	char *id;     /* once it has a record of its own */
	bool unsaved; /* that record has changed */
	bool capture_unsaved;
	bool to_print;
	bool printing;
	bool examine; /* the slower evidence is worth gathering */
	bool stored_once;
	bool uncommitted; /* saved as a draft, or by a save that is under way or has failed */
	bool notified;
	bool live;      /* a hang or a snapshot, not a death */
	bool keep_held; /* past its capture, so that its launcher does not yet see it die */
	int examined;   /* a memfd with the incident that came of that, or -1 */
	usec_t printed;
	struct view *view; /* of its files, where that is not spotter's */
	struct rights rights;
};

static inline struct casualty *casualty_of(const struct death *death)
{
	return (struct casualty *)death;
}

/* One signal, as it was seen at the stand-in, at the supervisor and at the job's main process. */
struct arrival {
	siginfo_t info;
	struct signal_event event;
	usec_t time;
	bool at_stand_in;
	bool at_supervisor;
	bool at_job;
	bool counted; /* as a cancel */
	bool settled;
	bool forwarded;
	bool forward_delivered;
};

struct cancel {
	usec_t time; /* 0 for none */
	struct signal_event signal;
	unsigned count;
	bool terminal_lost;
};

enum restart_state {
	RESTART_NONE,
	RESTART_OPEN, /* the attempt failed, and what follows is not yet decided */
	RESTART_SURVEYING,
	RESTART_PLANNED,
};

struct survey {
	pid_t worker;
	int result;   /* a memfd */
	int lifeline; /* a pipe that the first worker holds until it ends */
	usec_t deadline;
};

struct attempt_state {
	enum phase phase;
	usec_t phase_started;
	usec_t started;
	struct relay *relay;
	pid_t main_pid;
	bool main_ended;
	bool main_lingers; /* it counts as ended, but the kernel is still freeing its memory */
	usec_t main_ended_at;
	int wait_status;
	usec_t main_told_to_end; /* when it last got INT, QUIT, TERM or HUP from outside */
	int suspension;          /* a stop of the main process that the stand-in has yet to copy */
	usec_t suspended_at;
	enum outcome outcome;
	VECTOR(struct casualty *) casualties;
	size_t crashes;
	size_t crashes_left_out;
	usec_t last_forgotten; /* the latest of the deaths that had to make way */
	size_t early_reports;
	struct casualty *strict_failure;
	struct casualty *hang_failure; /* set it to end the attempt for this hang */
	struct casualty *debugged;     /* kept for a debugger by --hold */
	struct casualty *root;
	bool debugger_offered;
	usec_t debugger_deadline;
	bool blame_is_stale;
	bool concluded; /* its outcome and root are final */
	bool output_stalled;
	bool broken_pipe; /* it ended because its reader left */
	bool line_closed;
	struct output_snapshot last_output;
	struct relay_step step;
	usec_t next_look_at_leftovers;
	bool leftovers_slept; /* at the last */
	uint64_t leftovers_output;
	usec_t terminated_at; /* when spotter sent SIGTERM to what is left */
	usec_t killed_at;
	unsigned cancels_before_phase;
	usec_t stop_wanted_at; /* since when a stop has waited for a save to end */
	pid_t save_watcher;
	enum restart_state restart;
	usec_t restart_at;
	bool pumps_may_stay;
	bool stand_in_dismissed;
	bool said_waiting;
};

struct recorder {
	pid_t worker;
	usec_t deadline;
	bool committing;   /* that worker writes no mere draft */
	usec_t commit_at;  /* while there are drafts */
	unsigned failures; /* of workers, in a row */
	usec_t stalled_until;
	char *problem; /* with the last commit */
	bool run_unsaved;
	bool lost;   /* the last commit kept nothing */
	int message; /* a memfd, in which the worker says what went wrong */
	pid_t printer;
	unsigned failed_prints; /* in a row */
	struct strings notices; /* lines that wait for the printer */
};

struct job {
	const struct job_options *options;
	job_reporter report;
	struct inheritance inherited;
	struct stand_in_link stand_in;
	sd_event *loop;
	int loop_fd;
	int stops; /* a signalfd for SIGCHLD */
	struct tracer *tracer;
	int trace_refusal;
	struct rights user; /* under root: the latest other user that a process of the job ran as */
	bool attached_to_user;
	struct run run;
	struct attempt_state attempt;
	struct attempt plan; /* the checkpoints of the next attempt */
	struct survey survey;
	struct checkpoints unloadable;
	bool found_checkpoints_at_start;
	struct recorder recorder;
	struct sampling *sampling;
	struct inventory *inventory;
	struct keeping *keeping;
	struct notifier *notifier;
	struct looking *looking;
	struct watchdog *watchdog;
	struct control *control;
	struct bystanders *bystanders;
	struct unit *unit;
	struct vitals *vitals;
	VECTOR(struct arrival) arrivals;
	struct cancel cancel;
	int terminal;       /* the controlling one, or -1 */
	bool terminal_lent; /* to a process group that the main process made */
	bool said_ready;
	bool starved; /* the supervisor ran out of memory, and stopped watching */
	usec_t next_tick;
	usec_t wake; /* when to look again without an event */
};

/* Whether the time has come. If not, the loop wakes then. */
bool job_due(struct job *job, usec_t time);

/* attempt.c */
void attempt_start(struct job *job);
void attempt_advance(struct job *job);
struct attempt *current_attempt(const struct job *job);

/* outcome.c */
bool outcome_decide(struct job *job);
/* Whether nothing outside the failure itself, such as a cancel, rules out another attempt. */
bool outcome_allows_restart(const struct job *job);
void outcome_conclude(struct job *job);
void outcome_end_run(struct job *job, enum outcome outcome);

/* restart.c */
/* Returns false, having said why, if the job must not start. */
bool restart_plan_first(struct job *job);
void restart_advance(struct job *job);
void attempt_note_incident(struct attempt *attempt, const struct incident *incident);

/* survey.c */
void survey_start(struct job *job);
bool survey_is_over(struct job *job);
int survey_take(struct job *job, struct checkpoint_survey *ret);
/* With no job yet, this may wait. Returns the signal that cancelled the run meanwhile, or 0. */
int survey_before_first_attempt(struct job *job);
/* Whether no checkpoint is being saved, or the grace for that is over. */
bool survey_may_stop_job(struct job *job);
void survey_child_ended(struct job *job, pid_t pid);

/* status.c */
void status_announce(struct job *job);
void status_advance(struct job *job);

/* leftovers.c. Returns whether they are dealt with. */
bool leftovers_advance(struct job *job, bool with_daemons, bool restarting);

/* signals.c */
void signals_at_spotter(struct job *job, const siginfo_t *info, bool at_stand_in);
bool signals_at_main(struct job *job, struct traced_process *process, siginfo_t *info);
void signals_advance(struct job *job);
bool signal_cancels(int signal);

/* terminal.c */
void terminal_on_exec(struct job *job, struct traced_process *process);
bool terminal_on_signal(struct job *job, struct traced_process *process, const siginfo_t *info);
void terminal_take_back(struct job *job);
bool terminal_was_lost(const struct job *job);

/* casualties.c */
bool casualty_dying(struct job *job, struct traced_process *process);
void casualty_gone(struct job *job, struct traced_process *process);
struct casualty *casualty_add_live(struct job *job);
void casualties_forget_snapshots(struct job *job);
void casualties_note_fork(struct job *job, pid_t parent);
void casualties_note_step(struct job *job);
struct casualty *casualty_of_main(const struct job *job);
void casualties_blame(struct job *job, struct casualty *failure);
void casualties_clear(struct job *job);
void output_snapshot_take(const struct job *job, struct output_snapshot *snapshot);
void output_snapshot_clear(struct output_snapshot *snapshot);
usec_t wall_time_of(usec_t monotonic);

/* captures.c */
/* Fills in the rest of `target` from the held process. */
int capture_worker_start(struct job *job, struct capture_worker *worker, struct traced_process *process,
                         const struct capture_target *target);
void capture_worker_clear(struct capture_worker *worker);
void captures_advance(struct job *job);
bool captures_pending(const struct job *job);
void capture_worker_ended(struct job *job, pid_t pid);

/* compose.c. In a worker: the incident of a casualty that has an id, not yet explained or redacted. */
void incident_compose(const struct job *job, const struct casualty *casualty, struct incident *ret);

/* exception.c */
void incident_add_exception(const struct job *job, const struct casualty *casualty,
                            struct incident *incident);

/* inquest.c. In a worker: the finished incident, from the cheap evidence alone or from all of it. */
void incident_finish(const struct job *job, const struct casualty *casualty, struct incident *ret);
void incident_examine(const struct job *job, const struct casualty *casualty);
/* In the loop: keeps a dying process's mounts for its inquest, and lets go of those that will have none. */
void inquest_keep_view(struct casualty *casualty, pid_t readable_tid);
void inquest_release_views(struct job *job);

/* sampling.c */
void sampling_attempt_started(struct job *job);
void sampling_advance(struct job *job);
/* Takes a sample now, out of turn. */
void sampling_take(struct job *job);
/* The memory in use against its limit, at most a second ago. */
struct resource_gauge sampling_memory(const struct job *job);
void sampling_note_death(struct job *job, struct casualty *casualty, pid_t readable_tid);
void sampling_child_ended(struct job *job, pid_t pid);
void sampling_fill(const struct job *job, const struct casualty *casualty, struct incident *incident);
/* Returns whether nothing of it is left running. */
bool sampling_stop(struct job *job);

/* vitals.c */
void vitals_advance(struct job *job);
void vitals_child_ended(struct job *job, pid_t pid);
/* Once the run's end is stored. Returns whether its samples are removed and its termination log written. */
bool vitals_settle(struct job *job);
/* The same, in a worker and without the loop. */
void vitals_close_now(struct job *job);

/* unit.c */
void unit_advance(struct job *job);
void unit_child_ended(struct job *job, pid_t pid);

/* inventory.c */
void inventory_advance(struct job *job);
void inventory_note_exit(struct job *job, struct traced_process *process, pid_t readable_tid);
void inventory_child_ended(struct job *job, pid_t pid);
/* Once an attempt is over. Returns whether the run's record has all the software that it will get. */
bool inventory_settle(struct job *job);

/* keeping.c */
void keeping_advance(struct job *job);
void keeping_note_user(struct job *job);
void keeping_child_ended(struct job *job, pid_t pid);
/* Once an attempt's processes are gone. Returns whether the last copy is made, or given up. */
bool keeping_settle(struct job *job);

/* notify.c */
void notify_advance(struct job *job);
void notify_child_ended(struct job *job, pid_t pid, int wait_status);
/* Returns whether the run may end. */
bool notify_settle(struct job *job);

/* looks.c */
struct look_request {
	size_t count;
	usec_t interval;
	/* Called once, unless the run ends first. `looks` may be empty, and lasts only for the call. */
	void (*done)(struct job *job, const struct looks *looks, void *context);
	void *context;
};

/* Captures every live process of the job, `count` times. Requests take turns. */
void looks_request(struct job *job, struct look_request request);
/*
 * Makes a casualty of the looks, with an id, to be examined and stored. It takes `hang`, and is a snapshot if
 * that is NULL. The caller may then set to_print, or move death.died back to when the hang began.
 */
struct casualty *looks_record(struct job *job, const struct looks *looks, struct hang_facts *hang);
void looks_advance(struct job *job);
void looks_note_held(struct job *job, struct traced_process *process);
void looks_child_ended(struct job *job, pid_t pid);

/* watchdog.c */
void watchdog_advance(struct job *job);
/* A process is still held after its capture. It stays so while casualty->keep_held is set. */
void watchdog_note_capture(struct job *job, struct casualty *casualty);
void watchdog_child_ended(struct job *job, pid_t pid);

/* control.c */
void control_advance(struct job *job);
void control_child_ended(struct job *job, pid_t pid);
void control_stop(struct job *job);

/* debugger.c */
bool debugger_wants(const struct job *job);
void debugger_advance(struct job *job);

/* attach.c. Returns false, having said why, if it is refused. */
bool attach_to_job(struct job *job);

/* rights.c */
/* Returns the rights with which to read for this process. */
struct rights job_note_user(struct job *job, pid_t tid);
/* Costs next to nothing, for every exec and exit. */
void job_watch_for_user(struct job *job, pid_t tid);
/* Finds those that changed their user and still run, which gives no event. */
void job_look_for_users(struct job *job);
/* The rest is for workers. */
void worker_become_user(const struct rights *rights, const int *keep, size_t count);
void worker_prepare_capture(struct capture_target *target, int result);
int worker_enter_folder(const struct job *job);
/* The same, and then takes the rights for its checkpoints for good, keeping only `result`. */
int worker_enter_checkpoints(const struct job *job, int result);
/* Takes the folder and the rights in which to run a command of spotter's own user. */
int worker_prepare_command(const struct job *job, const struct strings *command);

/* bystanders.c */
void bystanders_on_exec(struct job *job, struct traced_process *process);

/* recorder.c */
/* With no job running yet, this may wait, for a bounded time. */
void recorder_save_first_draft(struct job *job);
void recorder_advance(struct job *job);
void recorder_commit_soon(struct job *job);
void recorder_note_capture(struct job *job, struct casualty *casualty);
void recorder_choose_reports(struct job *job);
bool recorder_is_saved(const struct job *job);
bool recorder_is_printed(const struct job *job);
void recorder_worker_ended(struct job *job, pid_t pid, int wait_status);
/* Without the loop: waits for the workers, and then, in a worker, stores and prints all that is left. */
void recorder_await_workers(const struct job *job);
void recorder_finish_now(struct job *job);
/* Like say(), but never blocks the loop. */
PRINTF_LIKE(2, 3) void job_say(struct job *job, const char *format, ...);

/* coast.c */
void coast_when_out_of_memory(struct job *job);

/* supervisor.c */
void job_release_descriptors(struct job *job);
