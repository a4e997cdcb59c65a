#include "job.h"

void keeping_advance(UNUSED struct job *job)
{
}

void keeping_child_ended(UNUSED struct job *job, UNUSED pid_t pid)
{
}

bool keeping_settle(UNUSED struct job *job)
{
	return true;
}
