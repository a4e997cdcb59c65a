/* Everything else that the record holds, for --full. */
#include <inttypes.h>

#include <spotter/model/fault.h>

#include "sections.h"
#include "words.h"

static void draw_title(struct screen *screen, const char *title)
{
	if (screen->lines.count > 0)
		screen_end_line(screen);
	screen_pad(screen, MARGIN);
	screen_wrap(screen, STYLE_BOLD, title, UNLIMITED);
}

static void draw_item(struct screen *screen, const char *text)
{
	screen_pad(screen, 2 * MARGIN);
	screen_put(screen, STYLE_PLAIN, text);
	screen_end_line(screen);
}

static void draw_fact(struct screen *screen, const char *name, const char *value)
{
	AUTO(free_string) char *text = value ? text_format("%s: %s", name, value) : NULL;
	if (text)
		draw_item(screen, text);
}

static void draw_number(struct screen *screen, const char *name, struct maybe number)
{
	AUTO(free_string) char *text = number.known ? text_format("%" PRId64, number.value) : NULL;
	draw_fact(screen, name, text);
}

static void draw_pairs(struct screen *screen, const char *label, const struct pairs *pairs)
{
	AUTO(strings_clear) struct strings words = { 0 };

	FOREACH(pair, pairs)
		strings_addf(&words, "%s=%s", pair->name, pair->value ? pair->value : "?");
	if (words.count == 0)
		return;
	AUTO(free_string) char *text = strings_join(&words, " ");
	screen_pad(screen, 2 * MARGIN);
	screen_put(screen, STYLE_PLAIN, label);
	screen_wrap(screen, STYLE_PLAIN, text, UNLIMITED);
}

static bool same_stack(const struct thread *a, const struct thread *b)
{
	AUTO(free_string) char *wait_of_a = describe_wait(a, NULL);
	AUTO(free_string) char *wait_of_b = describe_wait(b, NULL);

	return text_equal(wait_of_a, wait_of_b) && frames_equal(&a->frames, &b->frames) &&
	       text_equal(a->cut_short, b->cut_short);
}

/* Threads with one stack share it, and are all named. */
static void draw_threads(struct screen *screen, const struct threads *threads, size_t first)
{
	AUTO(free_bytes) uint8_t *drawn = allocate(threads->count + 1);

	for (size_t i = first; i < threads->count; i++) {
		AUTO(strings_clear) struct strings names = { 0 };

		if (drawn[i])
			continue;
		for (size_t j = i; j < threads->count; j++) {
			const struct thread *thread = &threads->items[j];
			if (drawn[j] || !same_stack(&threads->items[i], thread))
				continue;
			drawn[j] = true;
			strings_addf(&names, "%" PRId64 " (%s)", thread->tid,
			             thread->name ? thread->name : "?");
		}
		AUTO(free_string) char *list = strings_join(&names, ", ");
		AUTO(free_string)
		char *title = names.count == 1
		                      ? text_format("Thread %s", list)
		                      : text_format("%zu threads with one stack: %s", names.count, list);
		AUTO(free_string) char *wait = describe_wait(&threads->items[i], NULL);
		draw_title(screen, title);
		draw_fact(screen, "state", wait);
		draw_whole_stack(screen, &threads->items[i]);
		draw_pairs(screen, "registers: ", &threads->items[i].registers);
	}
}

void draw_all_threads(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	draw_threads(screen, &report->incident->threads, 1);
}

static void draw_region(struct screen *screen, const char *name, const struct memory_region *region)
{
	AUTO(free_string)
	char *text = region ? text_format("0x%" PRIx64 " to 0x%" PRIx64 ", %s, %s", region->start.value,
	                                  region->end.value, region->permissions ? region->permissions : "?",
	                                  region->name ? region->name : "anonymous")
	                    : NULL;
	draw_fact(screen, name, text);
}

void draw_fault(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	const struct fault_facts *fault = report->incident->fault;
	if (!fault)
		return;

	draw_title(screen, "Fault");
	if (fault->instruction) {
		draw_fact(screen, "instruction", fault->instruction->text);
		draw_fact(screen, "its extension", fault->instruction->extension);
	}
	draw_fact(screen, "access", fault->access ? fault->access->kind : NULL);
	draw_region(screen, "mapping at the address", fault->region);
	draw_region(screen, "mapping below it", fault->region_below);
	draw_fact(screen, "message of the C library", fault->abort_message);
	draw_fact(screen, "errno, which may be stale", fault->last_error);
	FOREACH(path, &fault->paths)
		draw_fact(screen, "path held by the failing frames", path->path);
	if (screen->lines.count == 1)
		screen_clear(screen);
}

static void draw_opens_of(struct screen *screen, const struct threads *threads)
{
	FOREACH(thread, threads) {
		AUTO(free_string)
		char *title = text_format("Last opens of thread %" PRId64 ", newest first", thread->tid);

		if (thread->opens.count > 0)
			draw_title(screen, title);
		FOREACH(opened, &thread->opens) {
			AUTO(free_string)
			char *line = text_format("%s%s%s%s", opened->path ? opened->path : "?",
			                         opened->writing ? ", for writing" : "",
			                         opened->error ? ", failed with " : "",
			                         opened->error ? opened->error : "");
			draw_item(screen, line);
		}
	}
}

void draw_opens(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	draw_opens_of(screen, &report->incident->threads);
}

void draw_registers(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	const struct threads *threads = &report->incident->threads;

	if (threads->count == 0 || threads->items[0].registers.count == 0)
		return;
	draw_title(screen, "Registers");
	draw_pairs(screen, "", &threads->items[0].registers);
}

static void draw_files(struct screen *screen, const char *title, const struct data_files *files)
{
	if (files->count > 0)
		draw_title(screen, title);
	FOREACH(file, files) {
		AUTO(free_string) char *words = describe_file(file, NULL, UNLIMITED);
		AUTO(buffer_clear) struct buffer line = { 0 };

		buffer_add_text(&line, words);
		if (file->descriptor.known)
			buffer_addf(&line, ", descriptor %" PRId64, file->descriptor.value);
		if (file->mapped_at.known)
			buffer_addf(&line, ", address 0x%" PRIx64, file->mapped_at.value);
		if (file->mapped_size.known && file->mapped_offset.known)
			buffer_addf(&line, " (%" PRId64 " bytes from byte %" PRId64 ")",
			            file->mapped_size.value, file->mapped_offset.value);
		if (file->holds_fault)
			buffer_add_text(&line, ", holds the fault's address");
		draw_item(screen, line.data);
	}
}

void draw_all_files(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	draw_files(screen, "Open and mapped files", &report->incident->files);
}

void draw_modules(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	if (report->incident->modules.count > 0)
		draw_title(screen, "Modules");
	FOREACH(module, &report->incident->modules) {
		AUTO(buffer_clear) struct buffer line = { 0 };

		buffer_addf(&line, "%s%s", module->path ? module->path : "?",
		            module->deleted ? " (deleted or replaced)" : "");
		if (module->package)
			buffer_addf(&line, ", %s %s", module->package,
			            module->version ? module->version : "");
		if (module->address.known)
			buffer_addf(&line, ", at 0x%" PRIx64, module->address.value);
		if (module->build_id)
			buffer_addf(&line, ", build id %s", module->build_id);
		draw_item(screen, line.data);
	}
}

static void draw_process_facts(struct screen *screen, const struct process *process)
{
	draw_fact(screen, "executable", process->executable);
	draw_fact(screen, "folder", process->directory);
	draw_number(screen, "parent", process->parent);
	draw_pairs(screen, "limits: ", &process->limits);
}

void draw_setting(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	const struct incident *incident = report->incident;

	draw_title(screen, "Details");
	draw_fact(screen, "incident", incident->id);
	draw_fact(screen, "run", incident->run);
	draw_number(screen, "attempt", known(incident->attempt));
	draw_fact(screen, "signal", incident->signal ? incident->signal->name : NULL);
	draw_fact(screen, "signal code", incident->signal ? incident->signal->code : NULL);
	draw_number(screen, "exit status", incident->exit_status);
	draw_fact(screen, "source of the step", incident->progress.source);
	draw_fact(screen, "fingerprint", incident->fingerprint);
	if (incident->scheduler) {
		draw_fact(screen, "scheduler's step", incident->scheduler->step);
		draw_number(screen, "scheduler's restart", incident->scheduler->restart);
	}
	if (incident->launch) {
		draw_fact(screen, "launcher", incident->launch->launcher);
		draw_fact(screen, "launch", incident->launch->key);
		draw_number(screen, "spotters in the launch", incident->launch->size);
		draw_number(screen, "node", incident->launch->node);
	}
	draw_process_facts(screen, &incident->process);
}

void draw_environment(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	AUTO(strings_clear) struct strings names = { 0 };

	if (report->incident->environment.count > 0)
		draw_title(screen, "Environment");
	FOREACH(variable, &report->incident->environment) {
		AUTO(free_string)
		char *line = variable->value ? text_format("%s=%s", variable->name, variable->value) : NULL;
		if (line)
			draw_item(screen, line);
		else
			strings_add(&names, variable->name);
	}
	if (names.count == 0)
		return;
	AUTO(free_string) char *list = strings_join(&names, " ");
	AUTO(free_string) char *text = text_format("Set, but not recorded: %s", list);
	screen_pad(screen, 2 * MARGIN);
	screen_wrap(screen, STYLE_DIM, text, UNLIMITED);
}

void draw_other_processes(struct screen *screen, const struct report *report, UNUSED size_t room)
{
	FOREACH(other, &report->incident->others) {
		AUTO(free_string) char *who = words_process(other->process.pid, other->process.rank);
		AUTO(free_string) char *command = words_command(&other->process.command, true);
		AUTO(free_string) char *title = text_format("Other process, %s: %s", who, command);
		AUTO(free_string) char *signal = words_signal(other->signal, other->process.pid);

		draw_title(screen, title);
		if (signal)
			draw_item(screen, signal);
		draw_process_facts(screen, &other->process);
		draw_threads(screen, &other->threads, 0);
		draw_opens_of(screen, &other->threads);
		draw_files(screen, "Files of that process", &other->files);
	}
}
