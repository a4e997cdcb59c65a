#include "job.h"

void inventory_advance(UNUSED struct job *job)
{
}

void inventory_note_exit(UNUSED struct job *job, UNUSED struct traced_process *process,
                         UNUSED pid_t readable_tid)
{
}

void inventory_child_ended(UNUSED struct job *job, UNUSED pid_t pid)
{
}

bool inventory_settle(UNUSED struct job *job)
{
	return true;
}
