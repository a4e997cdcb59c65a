/* Which process and thread, on which host. */
#include <inttypes.h>

#include "sections.h"
#include "words.h"

void draw_process(struct screen *screen, const struct report *report, size_t room)
{
	const struct process *process = &report->incident->process;
	if (process->pid <= 0)
		return;

	AUTO(free_string) char *who = words_process(process->pid, process->rank);
	AUTO(free_string) char *command = words_command(&process->command, report->options->full);
	const char *host = report->incident->launch ? report->incident->host : NULL;
	AUTO(free_string)
	char *text = text_format("%s%s%s%s%s", who, host ? " on " : "", host ? host : "",
	                         command[0] != '\0' ? ": " : "", command);
	screen_start_field(screen, "Process");
	screen_wrap(screen, STYLE_PLAIN, text, room);
}

void draw_thread(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	const struct incident *incident = report->incident;
	if (incident->threads.count == 0 || (!report->options->full && incident->kind != INCIDENT_CRASH &&
	                                     (incident->exception || !stack_matters(incident))))
		return;

	const struct thread *thread = &incident->threads.items[0];
	AUTO(buffer_clear) struct buffer words = { 0 };
	if (thread->tid == incident->process.pid)
		buffer_add_text(&words, "the main thread");
	else
		buffer_addf(&words, "a background thread, tid %" PRId64, thread->tid);
	if (thread->name)
		buffer_addf(&words, ", named %s", thread->name);
	if (incident->threads.count > 1)
		buffer_addf(&words, " (one of %zu)", incident->threads.count);
	screen_field(screen, "Thread", STYLE_PLAIN, "%s", words.data);
}

/* The bare facts, where a finding has taken the place of the sentence that held them. */
void draw_signal(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	const struct signal_info *signal = report->incident->signal;

	if (!signal || !signal->name || !signal->code || !signal->address.known ||
	    !findings_explain_signal(report->incident))
		return;
	/* With this code the kernel reports 0, whatever the address was. */
	if (text_equal(signal->code, "SI_KERNEL"))
		screen_field(screen, "Signal", STYLE_PLAIN, "%s, %s", signal->name, signal->code);
	else
		screen_field(screen, "Signal", STYLE_PLAIN, "%s, %s at 0x%" PRIx64, signal->name,
		             signal->code, signal->address.value);
}

void draw_when(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	const struct scheduler *scheduler = incident->scheduler;
	AUTO(free_string) char *time = words_local_time(incident->time, true);
	AUTO(buffer_clear) struct buffer words = { 0 };

	if (incident->time == 0)
		return;
	buffer_add_text(&words, time);
	if (incident->host)
		buffer_addf(&words, " on %s", incident->host);
	if (incident->attempt > 1)
		buffer_addf(&words, ", attempt %" PRId64, incident->attempt);
	if (scheduler && scheduler->kind && scheduler->job)
		buffer_addf(&words, ", %s job %s", scheduler->kind, scheduler->array_task ?: scheduler->job);
	if (scheduler && scheduler->restart.value > 0)
		buffer_addf(&words, ", restart %" PRId64, scheduler->restart.value);
	screen_start_field(screen, "When");
	screen_wrap(screen, STYLE_PLAIN, words.data, room);
}
