/*
 * The stand-in is the process that the shell or the scheduler started. It stops, goes on and ends as
 * the job does. The supervisor is its child, because a tracer must never stop: the job would freeze at
 * its next signal. Both get a signal that is sent to their group, which tells it from one sent to spotter.
 */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include <spotter/job.h>

/* What the job must start with, as spotter found it. */
struct inheritance {
	sigset_t mask;
	sigset_t ignored;
	VECTOR(int) descriptors; /* from 3 up */
};

/* To the stand-in. In the other direction go the siginfo_t of the signals that it gets. */
enum order_kind {
	ORDER_NOTICE, /* for the service manager, which listens to the stand-in alone */
	ORDER_SUSPEND,
	ORDER_EXIT,
};

struct order {
	enum order_kind kind;
	int wait_status;
	bool supervisor_lingers;
	char text[400];
};

struct stand_in_link {
	pid_t pid;
	pid_t parent;
	bool managed;           /* a service manager listens to it */
	int socket;             /* -1 once the other end is gone */
	atomic_int *suspension; /* shared: the signal by which the job is stopped, or 0 */
};

void stand_in_order(const struct stand_in_link *link, struct order order);
void stand_in_suspend(const struct stand_in_link *link, int signal);
void stand_in_continue(const struct stand_in_link *link);

/* Takes one pending signal, if there is any. */
bool signal_take(siginfo_t *ret);

/* supervisor.c */
_Noreturn void supervisor_run(const struct job_options *options, job_reporter report,
                              const struct inheritance *inherited, const struct stand_in_link *link);
