#include <spotter/suspect.h>

void suspect_describe(const struct looks *looks, UNUSED pid_t main_pid, struct incident *incident)
{
	FOREACH(process, &looks->items[looks->count - 1]) {
		record_copy(&process_record, &incident->process, &process->process);
		FOREACH(thread, &process->threads)
			record_copy(&thread_record, PUSH(&incident->threads), thread);
		return;
	}
}

bool suspect_sees_movement(UNUSED const struct looks *looks)
{
	return false;
}
