/* Keeps the service manager told of the job. */
#include "job.h"

void unit_advance(UNUSED struct job *job)
{
}

void unit_child_ended(UNUSED struct job *job, UNUSED pid_t pid)
{
}
