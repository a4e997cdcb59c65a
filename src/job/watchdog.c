#include "job.h"

void watchdog_advance(UNUSED struct job *job)
{
}

void watchdog_note_capture(UNUSED struct job *job, UNUSED struct casualty *casualty)
{
}

void watchdog_child_ended(UNUSED struct job *job, UNUSED pid_t pid)
{
}
