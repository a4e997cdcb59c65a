#include "job.h"

void notify_advance(UNUSED struct job *job)
{
}

void notify_child_ended(UNUSED struct job *job, UNUSED pid_t pid, UNUSED int wait_status)
{
}

bool notify_settle(UNUSED struct job *job)
{
	return true;
}
