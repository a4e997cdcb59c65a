#include "job.h"

void looks_request(UNUSED struct job *job, UNUSED struct look_request request)
{
}

struct casualty *looks_record(UNUSED struct job *job, UNUSED const struct looks *looks,
                              UNUSED struct hang_facts *hang)
{
	return NULL;
}

void looks_advance(UNUSED struct job *job)
{
}

void looks_note_held(UNUSED struct job *job, UNUSED struct traced_process *process)
{
}

void looks_child_ended(UNUSED struct job *job, UNUSED pid_t pid)
{
}
