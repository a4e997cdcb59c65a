/* An incident's page: the answer first, then the evidence, then all else that the record holds. */
#include <inttypes.h>

#include <spotter/cause.h>
#include <spotter/model/software.h>
#include <spotter/render/diff.h>
#include <spotter/render/page.h>

#include "../words.h"
#include "incident.h"

#define FRAMES_MAX 4000
#define HEADING_WIDTH_MAX 160
#define OUTPUT_LINES_OPEN ((size_t)20)

extern const char incident_css[];

static void write_header(struct incident_page *page)
{
	const struct incident *incident = page->incident;
	struct incident without_id = *incident;
	without_id.id = NULL;
	AUTO(strings_clear) struct strings headline = passage_lines(&without_id, draw_headline, AS_IN_FULL);
	AUTO(strings_clear) struct strings failure = passage_lines(incident, draw_failure, AS_ON_SCREEN);
	const char *message = incident->exception ? incident->exception->message : NULL;
	bool message_apart =
		message && (strchr(message, '\n') || text_width(failure.items[0]) > HEADING_WIDTH_MAX);
	AUTO(free_string) char *summary = render_summary(incident);
	AUTO(free_string)
	char *heading =
		message_apart ? text_fit_start(summary, HEADING_WIDTH_MAX) : text_copy(failure.items[0]);
	const char *opening = text_after_prefix(headline.items[0], "spotter: ");

	if (!incident->exception && text_has_suffix(heading, "."))
		heading[strlen(heading) - 1] = '\0';
	MARKUP(page->out,
	       "<header>\n<p class=\"opening\"><span class=\"badge %s\">%s</span> <b>%s</b> "
	       "<span class=\"muted\">incident <code>%s</code></span></p>\n<h1>",
	       incident->kind == INCIDENT_SNAPSHOT ? "accent" : "bad", incident_kind_names[incident->kind],
	       opening ? opening : headline.items[0], incident->id);
	markup_breakable(page->out, heading);
	MARKUP(page->out, "</h1>\n");
	if (message_apart)
		write_message(page->out, incident->exception);
	for (size_t i = 1; i < failure.count; i++)
		MARKUP(page->out, "<p>%s</p>\n", failure.items[i]);
	MARKUP(page->out, "</header>\n");
}

static void write_list(FILE *out, const struct strings *items)
{
	MARKUP(out, "<ul>\n");
	FOREACH(item, items) {
		MARKUP(out, "<li>");
		markup_prose(out, *item);
		MARKUP(out, "</li>\n");
	}
	MARKUP(out, "</ul>\n");
}

static void write_reasons(FILE *out, const char *class, const char *title, const struct strings *items)
{
	if (items->count == 0)
		return;
	MARKUP(out, "<div class=\"%s\"><h4>%s</h4>\n", class, title);
	write_list(out, items);
	MARKUP(out, "</div>\n");
}

static void write_finding(FILE *out, const struct finding *finding, bool leading)
{
	static const char *const tones[] = {
		[CONFIDENCE_HINT] = "", [CONFIDENCE_LIKELY] = "warn", [CONFIDENCE_CERTAIN] = "bad"
	};

	if (leading)
		MARKUP(out, "<article class=\"finding leading\">");
	else
		MARKUP(out, "<details class=\"finding listing printed\"><summary>");
	MARKUP(out, "<span class=\"badge %s\">%s</span> <h3>", leading ? tones[finding->confidence] : "",
	       finding_label(finding));
	markup_prose(out, finding->summary ? finding->summary : finding->id);
	MARKUP(out, "</h3>");
	if (!leading)
		MARKUP(out, "</summary>");
	MARKUP(out, "\n<div class=\"reasons\">\n");
	write_reasons(out, "evidence", "Evidence", &finding->evidence);
	write_reasons(out, "advice", "Next", &finding->advice);
	MARKUP(out, "</div>\n<p class=\"whole mono\">%s, %s</p></%s>\n", finding->id,
	       confidence_names[finding->confidence], leading ? "article" : "details");
}

/* What `write` writes, or an empty string. */
static char *written_by(struct incident_page *page, void (*write)(struct incident_page *page))
{
	FILE *out = page->out;
	char *html = NULL;
	size_t length = 0;

	page->out = open_memstream(&html, &length);
	if (!page->out)
		out_of_memory();
	write(page);
	if (fclose(page->out) != 0)
		out_of_memory();
	page->out = out;
	return html;
}

static void write_fields_if_any(struct incident_page *page, void (*write)(struct incident_page *page))
{
	AUTO(free_string) char *fields = written_by(page, write);

	if (fields[0] != '\0')
		fprintf(page->out, "<dl class=\"fields\">\n%s</dl>\n", fields);
}

static void write_unknown_cause(struct incident_page *page)
{
	write_fields(page, draw_cause, AS_ON_SCREEN);
}

static void write_findings(struct incident_page *page)
{
	const struct finding *leading = cause_leading(page->incident);

	if (!leading) {
		write_fields_if_any(page, write_unknown_cause);
		return;
	}
	write_finding(page->out, leading, true);
	FOREACH(finding, &page->incident->findings)
		if (finding != leading)
			write_finding(page->out, finding, false);
}

static void write_process(FILE *out, const struct process *process)
{
	AUTO(free_string) char *who = words_process(process->pid, process->rank);

	if (process->command.count > 0) {
		MARKUP(out, "<dt>Command</dt><dd class=\"command mono\">");
		FOREACH(word, &process->command) {
			AUTO(free_string) char *quoted = words_quote(*word);
			MARKUP(out, "<span>");
			markup_breakable(out, quoted);
			MARKUP(out, "</span> ");
		}
		MARKUP(out, "</dd>\n");
	}
	if (process->pid > 0)
		MARKUP(out, "<dt>Process</dt><dd>%s</dd>\n", who);
}

static void write_circumstances(struct incident_page *page)
{
	MARKUP(page->out, "<dl class=\"fields\">\n");
	write_fields(page, draw_recurrence, AS_ON_SCREEN);
	write_process(page->out, &page->incident->process);
	write_fields(page, draw_thread, AS_ON_SCREEN);
	write_fields(page, draw_wait, AS_ON_SCREEN);
	write_fields(page, draw_signal, AS_ON_SCREEN);
	write_fields(page, draw_interpreter, AS_IN_FULL);
	write_fields(page, draw_when, AS_IN_FULL);
	MARKUP(page->out, "</dl>\n");
}

static void write_data_fields(struct incident_page *page)
{
	write_fields(page, draw_fault_file, AS_ON_SCREEN);
	write_fields(page, draw_all_data, AS_IN_FULL);
	write_fields(page, draw_open_files, AS_ON_SCREEN);
}

static void write_data(struct incident_page *page)
{
	write_fields_if_any(page, write_data_fields);
}

static void write_change(FILE *out, const struct change *change)
{
	AUTO(free_string) char *text = render_change(change);

	MARKUP(out, "<dt>%s</dt><dd><code>%s</code>", change_kind_names[change->kind], text);
	if (change->on_stack)
		MARKUP(out, " <span class=\"badge bad\">on the failing stack</span>");
	if (change->shadowed_through)
		MARKUP(out, " <span class=\"badge warn\">shadowed through %s</span>",
		       change->shadowed_through);
	if (change->before_path && !text_equal(change->before_path, change->after_path))
		MARKUP(out, "<div class=\"muted\">was <code>%s</code></div>", change->before_path);
	if (change->after_path)
		MARKUP(out, "<div class=\"muted\">now <code>%s</code></div>", change->after_path);
	MARKUP(out, "</dd>\n");
}

static void write_changes(struct incident_page *page)
{
	const struct software_changes *changes = page->incident->changes;

	if (!changes || !changes->good_run || page->incident->kind == INCIDENT_SNAPSHOT)
		return;
	if (changes->total == 0) {
		write_values(page, draw_changes, AS_IN_FULL);
		return;
	}
	MARKUP(page->out, "<p class=\"muted\">The job last worked in run <code>%s</code>, started ",
	       changes->good_run);
	markup_time(page->out, changes->good_run_started);
	MARKUP(page->out, ".%s</p>\n<dl class=\"fields changes\">\n",
	       changes->complete ? "" : " Not all of the two runs' software is known.");
	FOREACH(change, &changes->differences)
		write_change(page->out, change);
	MARKUP(page->out, "</dl>\n");
	if (changes->total > (int64_t)changes->differences.count)
		MARKUP(page->out,
		       "<p class=\"muted\">And %" PRId64 " more: <code>spotter diff %s %s</code></p>\n",
		       changes->total - (int64_t)changes->differences.count, changes->good_run,
		       page->incident->run);
}

static void write_output_lines(FILE *out, const struct strings *lines, size_t start, size_t end)
{
	MARKUP(out, "<pre class=\"output\">\n");
	for (size_t i = start; i < end; i++) {
		markup_lines(out, lines->items[i]);
		MARKUP(out, "\n");
	}
	MARKUP(out, "</pre>\n");
}

static void write_output(struct incident_page *page)
{
	const struct strings *lines = &page->incident->output;
	size_t earlier = lines->count > OUTPUT_LINES_OPEN * 3 / 2 ? lines->count - OUTPUT_LINES_OPEN : 0;

	if (earlier > 0) {
		MARKUP(page->out, "<details class=\"earlier\"><summary>%zu earlier lines</summary>", earlier);
		write_output_lines(page->out, lines, 0, earlier);
		MARKUP(page->out, "</details>\n");
	}
	if (lines->count > 0)
		write_output_lines(page->out, lines, earlier, lines->count);
}

static void write_gaps(struct incident_page *page)
{
	if (page->incident->gaps.count > 0)
		write_list(page->out, &page->incident->gaps);
}

static void write_field(FILE *out, const char *label, const char *value)
{
	if (value)
		MARKUP(out, "<dt>%s</dt><dd>%s</dd>\n", label, value);
}

static void write_versions(struct incident_page *page)
{
	const struct software *software = page->software;

	if (!software)
		return;
	MARKUP(page->out, "<dl class=\"fields\">\n");
	write_field(page->out, "Python", software->python_version);
	write_field(page->out, "System", software->os);
	write_field(page->out, "Kernel", software->kernel);
	write_field(page->out, "CPU", software->cpu);
	write_field(page->out, "GPU driver", software->gpu_driver);
	write_field(page->out, "Commit", software->commit);
	MARKUP(page->out, "</dl>\n");
	if (software->packages.count == 0)
		return;
	MARKUP(page->out,
	       "<details class=\"listing printed\"><summary>%zu package%s</summary><ul class=\"mono "
	       "packages\">\n",
	       software->packages.count, plural(software->packages.count));
	FOREACH(package, &software->packages)
		MARKUP(page->out, "<li>%s <span class=\"muted\">%s</span></li>\n", package->name,
		       package->value);
	MARKUP(page->out, "</ul></details>\n");
}

static void write_the_rest(struct incident_page *page)
{
	write_listings(page, draw_setting, true);
	write_listings(page, draw_fault, true);
	write_listings(page, draw_registers, false);
	write_listings(page, draw_all_resources, false);
	write_listings(page, draw_opens, false);
	write_listings(page, draw_all_files, false);
	write_listings(page, draw_modules, false);
	write_listings(page, draw_environment, true);
}

static const struct part {
	const char *id;
	const char *link;
	const char *title;
	void (*write)(struct incident_page *page);
} parts[] = {
	{ "findings", "Findings", "Findings", write_findings },
	{ "context", "Context", "Where and when", write_circumstances },
	{ "stack", "Stack", "Stack", write_failing_stack },
	{ "exceptions", "Exceptions", "Exceptions behind it", write_related_exceptions },
	{ "data", "Data", "Data and files", write_data },
	{ "changes", "Changes", "Since it last worked", write_changes },
	{ "course", "Plots", "Step and memory", write_course },
	{ "processes", "Processes", "Other processes", write_other_processes },
	{ "threads", "Threads", "Other threads", write_other_threads },
	{ "output", "Output", "Last output", write_output },
	{ "gaps", "Not known", "Not known", write_gaps },
	{ "versions", "Versions", "Versions", write_versions },
	{ "record", "More", "The rest of the record", write_the_rest },
};

void render_incident_page(FILE *out, const struct incident *incident, const struct software *software)
{
	struct incident_page page = {
		.out = out, .incident = incident, .software = software, .frames_left = FRAMES_MAX
	};
	AUTO(strings_clear) struct strings bodies = { 0 };
	AUTO(free_string) char *summary = render_summary(incident);
	AUTO(free_string)
	char *whole_title = text_format("%s: %s", incident->name ? incident->name : "A job", summary);
	AUTO(free_string) char *title = text_fit_start(whole_title, HEADING_WIDTH_MAX);

	FOREACH_ARRAY(part, parts)
		strings_take(&bodies, written_by(&page, part->write));
	markup_begin_page(out, title, incident_css);
	write_header(&page);
	MARKUP(out, "<nav aria-label=\"Parts of this page\">\n");
	for (size_t i = 0; i < COUNT(parts); i++)
		if (bodies.items[i][0] != '\0')
			MARKUP(out, "<a href=\"#%s\">%s</a>\n", parts[i].id, parts[i].link);
	MARKUP(out, "</nav>\n");
	for (size_t i = 0; i < COUNT(parts); i++) {
		if (bodies.items[i][0] == '\0')
			continue;
		MARKUP(out, "<section class=\"card\" id=\"%s\">\n<h2>%s</h2>\n", parts[i].id, parts[i].title);
		fprintf(out, "%s</section>\n", bodies.items[i]);
	}
	markup_end_page(out);
}
