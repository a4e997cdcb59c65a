/* Decisions about a job, as pure functions of what was seen. Time is an argument. */
#pragma once

#include <spotter/model.h>

enum death_role {
	DEATH_UNRELATED,   /* part of a healthy job's day, such as a grep that found nothing */
	DEATH_ROOT,        /* an incident of its own */
	DEATH_ALIKE,       /* a crash that repeats its leader's */
	DEATH_CONSEQUENCE, /* it followed from its leader */
};

/* A process that did not exit with 0. */
struct death {
	pid_t pid;
	pid_t parent;
	usec_t started;
	usec_t died; /* for a crash, the time of the fault */
	int wait_status;
	enum incident_kind kind;
	int signal;      /* the original one */
	char *signature; /* equal for crashes that are alike; NULL where no stack tells */
	bool main;
	bool daemon;
	bool ranked;           /* a launcher gave it a rank of its own */
	bool ended_on_purpose; /* by spotter, or by a signal from another of the job's processes */
	bool only_raised;      /* it sent the signal to itself, and no fault or abort() lay behind that */
	bool parent_is_shell;  /* or another wrapper that ends as its child did */
	bool same_program;     /* as its parent: a forked or spawned worker */
	bool followed;         /* its parent went on to start another process */
	bool outlived;         /* the job went on making steps */

	enum death_role role;
	const struct death *leader;
};

/*
 * Sets each death's role and leader. `failure` is the death that failed the attempt, or NULL if none has.
 * Returns the root of that failure: the earliest abnormal event that can have led to it.
 */
struct death *blame(struct death *const *all, size_t count, struct death *failure);
