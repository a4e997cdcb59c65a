/* What a bug report holds, and in which order. The words are those of the text report's sections. */
#include <spotter/render/markdown.h>

#include "../sections.h"
#include "../words.h"
#include "document.h"
#include "versions.h"

/* So that no sentence is wrapped. */
#define PROSE_WIDTH (64 * KIB)
/* About what GitHub shows of a code block without scrolling. */
#define CODE_WIDTH 100
#define TITLE_WIDTH_MAX 120
#define FIELD_LINES 12
#define STACK_LINES 30
#define MESSAGE_LINES ((size_t)30)
#define OUTPUT_LINES_SHOWN ((size_t)12)

struct writer {
	struct document document;
	const struct incident *incident;
	const struct run *run;
	bool full;
};

static struct strings draw(const struct incident *incident, section_function *section,
                           struct render_options options, size_t room)
{
	struct screen screen = { .width = options.width, .may_overflow = options.full };

	section(&screen, &(struct report){ .incident = incident, .options = &options }, room);
	buffer_clear(&screen.line);
	return screen.lines;
}

static struct strings draw_prose(const struct writer *writer, section_function *section, bool full)
{
	return draw(writer->incident, section, (struct render_options){ .width = PROSE_WIDTH, .full = full },
	            writer->full ? UNLIMITED : FIELD_LINES);
}

static void remove_margin(struct strings *lines)
{
	size_t margin = UNLIMITED;

	FOREACH(line, lines)
		if (**line != '\0')
			margin = MIN(margin, strspn(*line, " "));
	FOREACH(line, lines)
		if (**line != '\0')
			text_replace(line, text_copy(*line + margin));
}

static void add_block(struct writer *writer, struct part part)
{
	part.fenced = true;
	remove_margin(&part.lines);
	document_add(&writer->document, part);
}

/* Folded, and whole as with `show --full`. A section's own title gives way to the summary. */
static void add_details(struct writer *writer, const char *title, section_function *section)
{
	struct strings lines = draw(writer->incident, section,
	                            (struct render_options){ .width = CODE_WIDTH, .full = true }, UNLIMITED);

	if (lines.count > 1 && text_equal(lines.items[0] + strspn(lines.items[0], " "), title)) {
		free(lines.items[0]);
		memmove((void *)lines.items, (void *)(lines.items + 1), --lines.count * sizeof(char *));
	}
	add_block(writer, (struct part){ .title = title, .folded = true, .lines = lines });
}

/* A labelled line becomes an item, and the lines under it become items of that. */
static void add_fields(struct strings *lines, const struct strings *fields)
{
	FOREACH(field, fields) {
		size_t column = MIN(strlen(*field), FIELD_COLUMN);
		AUTO(free_string) char *label = text_copy_n(*field, column);
		const char *text = *field + column;
		AUTO(free_string) char *prose = markdown_prose(text_after_prefix(text, "- ") ?: text);

		while (column > 0 && label[column - 1] == ' ')
			label[--column] = '\0';
		AUTO(free_string) char *name = markdown_prose(label);
		if (name[0] != '\0')
			strings_addf(lines, "- **%s:** %s", name, prose);
		else if (prose[0] != '\0')
			strings_addf(lines, "  - %s", prose);
	}
}

static void add_sections(struct strings *lines, const struct writer *writer,
                         section_function *const *sections, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO(strings_clear) struct strings fields = draw_prose(writer, sections[i], false);

		/* Only the history's owner could run the command. */
		FOREACH(field, &fields) {
			char *hint = sections[i] == draw_changes ? strstr(*field, ": spotter diff ") : NULL;
			if (hint)
				*hint = '\0';
		}
		add_fields(lines, &fields);
	}
}

static void add_title(struct writer *writer)
{
	AUTO(free_string) char *summary = render_summary(writer->incident);
	AUTO(free_string) char *fitted = text_fit_start(summary, TITLE_WIDTH_MAX);
	AUTO(free_string) char *title = markdown_prose(fitted);
	struct part part = { 0 };

	strings_addf(&part.lines, "## %s", title);
	document_add(&writer->document, part);
}

static void add_sentence(struct strings *sentences, const char *text)
{
	AUTO(free_string) char *prose = markdown_prose(text);
	strings_addf(sentences, "%s%s", prose, text_has_suffix(prose, ".") ? "" : ".");
}

static void add_exception(struct writer *writer, const struct exception *exception)
{
	const char *message = exception->message ? exception->message : "";
	struct part part = { .fenced = true };

	strings_take(&part.lines, describe_exception(exception, false));
	while ((message = strchr(message, '\n'))) {
		if (part.lines.count == MESSAGE_LINES && !writer->full) {
			strings_add(&part.lines, "...");
			break;
		}
		message++;
		strings_take(&part.lines, text_copy_n(message, strcspn(message, "\n")));
	}
	document_add(&writer->document, part);
}

static void add_failure(struct writer *writer)
{
	/* Without an id, the headline is one sentence. */
	struct incident nameless = *writer->incident;
	nameless.id = NULL;
	AUTO(strings_clear)
	struct strings headline =
		draw(&nameless, draw_headline, (struct render_options){ .width = PROSE_WIDTH }, 1);
	AUTO(strings_clear) struct strings failure = draw_prose(writer, draw_failure, writer->full);
	AUTO(strings_clear) struct strings sentences = { 0 };
	AUTO(free_string) char *title = render_summary(writer->incident);
	const struct exception *exception = incident_is_live(&nameless) ? NULL : nameless.exception;
	struct part part = { 0 };

	FOREACH(line, &headline)
		add_sentence(&sentences, text_after_prefix(*line, "spotter: ") ?: *line);
	FOREACH(line, &failure)
		if (line > failure.items || !(exception || text_equal(*line + strspn(*line, " "), title)))
			add_sentence(&sentences, *line);
	strings_take(&part.lines, strings_join(&sentences, " "));
	document_add(&writer->document, part);
	if (exception)
		add_exception(writer, exception);
}

static void add_findings(struct writer *writer)
{
	static section_function *const findings[] = { draw_cause, draw_further_findings };
	static section_function *const evidence[] = { draw_recurrence, draw_data, draw_fault_file,
		                                      draw_changes };
	struct part part = { 0 };

	if (writer->full) {
		AUTO(strings_clear) struct strings fields = draw_prose(writer, draw_cause, true);
		add_fields(&part.lines, &fields);
	} else {
		add_sections(&part.lines, writer, findings, COUNT(findings));
	}
	add_sections(&part.lines, writer, evidence, COUNT(evidence));
	document_add(&writer->document, part);
}

static void add_stack(struct writer *writer)
{
	static section_function *const context[] = {
		draw_thread,      draw_wait,          draw_signal, draw_interpreter,  draw_related_exceptions,
		draw_main_thread, draw_other_threads, draw_others, draw_consequences, draw_gaps,
	};
	const struct render_options options = { .width = CODE_WIDTH };
	struct part part = { 0 };

	add_block(writer, (struct part){ .title = "Stack, innermost first",
	                                 .lines = draw(writer->incident, draw_stack, options, STACK_LINES) });
	add_block(writer,
	          (struct part){ .title = "Processes",
	                         .lines = draw(writer->incident, draw_groups, options, STACK_LINES) });
	add_sections(&part.lines, writer, context, COUNT(context));
	part.title = stack_matters(writer->incident) ? NULL : "Circumstances";
	document_add(&writer->document, part);
}

/* The last `count` lines, as the text report spells them, without its title. */
static struct strings output_lines(const struct incident *incident, size_t count)
{
	AUTO(strings_clear)
	struct strings drawn = draw(incident, draw_output,
	                            (struct render_options){ .width = CODE_WIDTH, .full = true }, UNLIMITED);
	struct strings lines = { 0 };

	for (size_t i = drawn.count > count ? drawn.count - count : 1; i < drawn.count; i++)
		strings_add(&lines, drawn.items[i]);
	return lines;
}

static char *command_line(const struct strings *command)
{
	AUTO(strings_clear) struct strings words = { 0 };

	FOREACH(word, command) {
		/* A shell expands ~ only outside quotes. */
		const char *in_home = text_after_prefix(*word, "~/");
		AUTO(free_string) char *quoted = words_quote(in_home ? in_home : *word);
		strings_addf(&words, "%s%s", in_home ? "~/" : "", quoted);
	}
	return strings_join(&words, " ");
}

/* Where a launcher or a script started it, its own command says more. */
static void add_process(struct strings *facts, const struct process *process, const char *jobs_command)
{
	AUTO(free_string) char *who = words_process(process->pid, process->rank);
	AUTO(free_string) char *command = command_line(&process->command);
	AUTO(free_string) char *code = markdown_code(text_equal(command, jobs_command) ? "" : command);

	if (process->pid > 0)
		strings_addf(facts, "- **Process:** %s%s%s", who, code[0] != '\0' ? ": " : "", code);
}

static void add_command(struct writer *writer)
{
	static section_function *const setting[] = { draw_when };
	const struct incident *incident = writer->incident;
	const struct run *run = writer->run;
	const struct strings *command = run->command.count > 0 ? &run->command : &incident->process.command;
	const char *directory = run->directory ? run->directory : incident->process.directory;
	struct part block = { .title = "How it was run", .fenced = true };
	struct part facts = { 0 };
	AUTO(free_string) char *line = command_line(command);

	if (command->count > 0)
		strings_add(&block.lines, line);
	else
		facts.title = block.title;
	document_add(&writer->document, block);

	if (directory) {
		AUTO(free_string) char *folder = markdown_code(directory);
		strings_addf(&facts.lines, "- **Folder:** %s", folder);
	}
	if (run->software && run->software->commit) {
		AUTO(free_string) char *commit = markdown_code(run->software->commit);
		strings_addf(&facts.lines, "- **Commit:** %s", commit);
	}
	add_process(&facts.lines, &incident->process, line);
	add_sections(&facts.lines, writer, setting, COUNT(setting));
	document_add(&writer->document, facts);
}

static void add_variables(struct writer *writer)
{
	struct part part = { .title = "Environment", .folded = true, .fenced = true };

	FOREACH(variable, &writer->incident->environment)
		if (variable->value)
			strings_addf(&part.lines, "%s=%s", variable->name, variable->value);
	document_add(&writer->document, part);
}

static void add_packages(struct writer *writer, const struct software *software)
{
	struct part part = { .title = "Python packages", .folded = true, .fenced = true };

	FOREACH(package, &software->packages)
		strings_addf(&part.lines, "%s==%s", package->name, package->value ? package->value : "?");
	document_add(&writer->document, part);
}

static void add_appendices(struct writer *writer, const struct software *software)
{
	static const struct {
		const char *title;
		section_function *section;
	} of_full[] = {
		{ "Fault", draw_fault },
		{ "Registers", draw_registers },
		{ "Other threads", draw_all_threads },
		{ "Other processes", draw_other_processes },
		{ "Data", draw_all_data },
		{ "Resources", draw_all_resources },
		{ "Last opens", draw_opens },
		{ "Open and mapped files", draw_all_files },
		{ "Modules", draw_modules },
	};
	const struct incident *incident = writer->incident;

	if (stack_matters(incident) || writer->full)
		add_details(writer, "The whole stack", draw_stack);
	add_details(writer, "Related exceptions", draw_all_exceptions);
	if (incident->output.count > OUTPUT_LINES_SHOWN)
		add_block(writer, (struct part){ .title = "All recorded output",
		                                 .folded = true,
		                                 .keeps_end = true,
		                                 .lines = output_lines(incident, UNLIMITED) });
	add_variables(writer);
	if (!writer->full)
		return;
	add_packages(writer, software);
	FOREACH_ARRAY(part, of_full)
		add_details(writer, part->title, part->section);
}

static void add_footer(struct writer *writer)
{
	AUTO(free_string) char *id = markdown_code(writer->incident->id ? writer->incident->id : "?");
	struct part part = { 0 };

	strings_addf(&part.lines,
	             "*Incident %s, recorded by spotter. The home folder is shown as `~`, and user and host "
	             "names as `[user]` and `[host]`.*",
	             id);
	document_add(&writer->document, part);
}

char *render_markdown(const struct incident *incident, const struct run *run, bool full)
{
	const struct software *software = run->software ? run->software : &(struct software){ 0 };
	struct writer writer = { .incident = incident, .run = run, .full = full };

	add_title(&writer);
	add_failure(&writer);
	add_findings(&writer);
	add_stack(&writer);
	add_block(&writer, (struct part){ .title = "Last output",
	                                  .keeps_end = true,
	                                  .lines = output_lines(incident, OUTPUT_LINES_SHOWN) });
	add_command(&writer);
	document_add(&writer.document,
	             (struct part){ .title = "Versions", .lines = versions_table(incident, software) });
	add_appendices(&writer, software);
	add_footer(&writer);

	char *text = document_write(&writer.document, MARKDOWN_BYTES_MAX);
	document_clear(&writer.document);
	return text;
}
