#include "job.h"

void bystanders_on_exec(UNUSED struct job *job, UNUSED struct traced_process *process)
{
}
