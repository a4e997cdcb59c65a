#include "job.h"

void sampling_attempt_started(UNUSED struct job *job)
{
}

void sampling_advance(UNUSED struct job *job)
{
}

void sampling_note_death(UNUSED struct job *job, UNUSED struct casualty *casualty, UNUSED pid_t readable_tid)
{
}

void sampling_child_ended(UNUSED struct job *job, UNUSED pid_t pid)
{
}

void sampling_fill(UNUSED const struct job *job, UNUSED const struct casualty *casualty,
                   UNUSED struct incident *incident)
{
}

bool sampling_stop(UNUSED struct job *job)
{
	return true;
}
