#include "job.h"

void control_advance(UNUSED struct job *job)
{
}

void control_child_ended(UNUSED struct job *job, UNUSED pid_t pid)
{
}

void control_stop(UNUSED struct job *job)
{
}
