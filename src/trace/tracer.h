/* The tracer's state, shared by the files of this folder. */
#pragma once

#include <sys/ptrace.h>
#include <sys/queue.h>

#include <spotter/trace.h>

#define TRACE_OPTIONS                                                                          \
	(PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | \
	 PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)
#define SYSCALL_STOP_SIGNAL (SIGTRAP | 0x80)

#define THREAD_BUCKETS 4096
#define RECENT_THREADS 4
#define FAULTS_PER_THREAD 16
#define SIGNALS_PER_PROCESS 4
#define OPENS_PER_THREAD 16

/* The kernel's own results: restart the call, or fail with EINTR if a handler runs. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514

struct open_log {
	struct file_open opens[OPENS_PER_THREAD]; /* a ring */
	size_t count;
};

struct fault_log {
	struct saved_fault faults[FAULTS_PER_THREAD]; /* oldest first */
	size_t count;
};

/* A system call that tracing interrupted, and that is being run again. See repair.c. */
struct repair {
	const struct repairable_call *call;
	bool entered;
	struct registers interrupted; /* what the thread gets if the repair stops here */
	usec_t deadline;              /* of a timed wait, or 0 */
	bool woken;                   /* for that deadline */
};

/* The system call that a thread was last known to be in. See seen.c. */
struct seen_call {
	bool valid;
	long number;
	uint64_t first_argument;
	struct maybe writes_before; /* where it was found asleep, rather than stopped at the entry */
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_HELD,
	THREAD_EXITING, /* past its exit stop */
};

struct traced_thread {
	pid_t tid;
	enum thread_state state;
	bool spared;      /* it no longer dies with the tracer */
	bool interrupted; /* by the tracer, at any time */
	struct traced_process *process;
	struct fault_log *faults;
	struct repair *repair;
	struct seen_call seen;
	struct open_log *opens;
	bool parked; /* in a stop, for a pause, with the request that will end that stop */
	int parked_request;
	int parked_signal;
	LIST_ENTRY(traced_thread) in_bucket, in_process, in_repairs;
};

enum hold_state {
	HOLD_NONE,
	HOLD_GATHERING,
	HOLD_HELD,
	HOLD_OVER,
};

struct traced_process {
	struct process_facts facts;
	struct traced_process *parent; /* NULL once that is gone */
	LIST_HEAD(, traced_process) children;
	LIST_HEAD(, traced_thread) threads;
	size_t running; /* threads that have not reached their exit stops */
	pid_t inner_pid;
	struct delivered_signal signals[SIGNALS_PER_PROCESS];
	usec_t last_fault;
	struct saved_fault *unheld_fault; /* of a thread that died with no exit stop */
	pid_t fatal_tid;
	enum hold_state hold;
	enum hold_state pause; /* it ends when a hold begins, so the two share a list and a deadline */
	usec_t hold_deadline;
	size_t parked;
	bool detaching;
	bool starter_succeeded;
	LIST_ENTRY(traced_process) in_tracer, in_parent, in_holds;
};

struct wait_report {
	pid_t tid;
	int status;
};

struct tracer {
	const struct tracer_events *events;
	void *context;
	usec_t hold_limit;
	LIST_HEAD(, traced_thread) buckets[THREAD_BUCKETS], repairs;
	LIST_HEAD(, traced_process) processes, holds;
	pid_t main_pid;
	pid_t session;
	bool main_suspended;
	bool ends_latecomers;
	bool untraced;
	pid_t spawner; /* a worker that lists the job has another pid */
	bool attached; /* the main process is not the caller's child */
	bool main_detached;
	usec_t detached_poll;
	bool trace_files;
	bool letting_go;
	int spawn_report; /* where a command that could not start says why */
	bool spawn_waits;
	usec_t daemon_review;
	usec_t daemon_review_interval;
	VECTOR(struct wait_report) reports;
	size_t reports_handled;
	size_t thread_count;
	pid_t recent[RECENT_THREADS]; /* the likeliest to report next */
	size_t recent_turn;
	usec_t next_sweep; /* at the earliest */
	usec_t sweep_due;  /* 0 unless a report may have been passed over */
	usec_t repair_due; /* no repair's deadline is sooner */
};

static inline bool is_exit_stop(const siginfo_t *info)
{
	return info->si_signo == SIGTRAP && info->si_code == (SIGTRAP | PTRACE_EVENT_EXIT << 8);
}

/* tree.c */
struct traced_thread *thread_find(const struct tracer *tracer, pid_t tid);
struct traced_thread *thread_add(struct tracer *tracer, struct traced_process *process, pid_t tid);
struct traced_thread *process_add(struct tracer *tracer, struct traced_process *parent, pid_t pid);
void thread_set_state(struct traced_thread *thread, enum thread_state state);
void thread_remove(struct tracer *tracer, struct traced_thread *thread);
void process_remove(struct tracer *tracer, struct traced_process *process, bool ended);

/* ptrace.c */
long trace_request(int request, pid_t tid, uintptr_t address, uintptr_t data);
int thread_get_registers(pid_t tid, struct registers *ret);
int thread_set_registers(pid_t tid, const struct registers *registers);
int thread_read_words(pid_t tid, uint64_t address, uint64_t *words, size_t count);

/* signals.c. Returns the signal to deliver. */
int signal_stop(struct tracer *tracer, struct traced_thread *thread, int signal);

/* hold.c */
void exit_stop(struct tracer *tracer, struct traced_thread *thread);
void hold_keep_last_fault(struct traced_thread *thread);
void hold_for_debugger(struct tracer *tracer, struct traced_thread *thread,
                       const struct signal_event *signal);
void hold_faulting_init(struct tracer *tracer, struct traced_thread *thread, int signal);
void hold_check(struct tracer *tracer, struct traced_process *process);
usec_t hold_run_timers(struct tracer *tracer, usec_t now);

/* repair.c. `signal` is 0 for a stop that no signal caused. */
void repair_interruption(struct tracer *tracer, struct traced_thread *thread, int signal);
void repair_at_syscall_end(struct tracer *tracer, struct traced_thread *thread);
void repair_syscall_stop(struct traced_thread *thread);
bool repair_is_transfer(const struct traced_thread *thread);
void repair_drop(struct traced_thread *thread);
usec_t repair_run_timers(struct tracer *tracer, usec_t now);

/* seen.c */
void seen_note_entry(struct traced_thread *thread);
void seen_note_sleeping_write(struct traced_thread *thread);
/* Whether all the arguments of the call that the thread is returning from are known. */
bool seen_recover_arguments(const struct traced_thread *thread, struct registers *registers);

/* reports.c: these add to `reports`. */
/* Returns as waitpid() does. */
pid_t reports_ask(struct tracer *tracer, pid_t tid);
void reports_expect(struct tracer *tracer, pid_t tid);
void reports_collect(struct tracer *tracer, pid_t first);

/* stops.c */
usec_t stops_run_timers(struct tracer *tracer, usec_t now);
void thread_resume(struct tracer *tracer, struct traced_thread *thread, int request, int signal);

/* pause.c */
void pause_begin(struct tracer *tracer, struct traced_process *process);
void pause_park(struct tracer *tracer, struct traced_thread *thread, int request, int signal);
pid_t pause_readable_tid(const struct traced_process *process);
void pause_end(struct tracer *tracer, struct traced_process *process, bool dying);

/* detach.c */
bool thread_is_leaving(const struct tracer *tracer, const struct traced_thread *thread);
int thread_detach(struct tracer *tracer, struct traced_thread *thread, int signal);
usec_t detached_run_timers(struct tracer *tracer, usec_t now);

/* opens.c */
void opens_syscall_stop(struct traced_thread *thread);
void opens_copy(const struct traced_thread *thread, struct file_opens *ret);
void opens_forget(struct traced_thread *thread);

/* daemons.c */
void daemons_note_success(struct tracer *tracer, struct traced_process *starter);
void daemons_review(struct tracer *tracer);
usec_t daemons_run_timers(struct tracer *tracer, usec_t now);
void thread_spare(struct traced_thread *thread);
void process_interrupt(struct traced_process *process);

/* untraced.c */
struct pids untraced_survivors(const struct tracer *tracer, bool with_daemons);
