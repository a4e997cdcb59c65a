/* The answer first: what happened, when, and in which code. */
#include <inttypes.h>

#include <spotter/model/resources.h>

#include "sections.h"
#include "words.h"

#define JOB_NAME_WIDTH_MAX 32
#define SUMMARY_NAME_WIDTH_MAX 48

static char *headline(const struct incident *incident, bool full)
{
	static const char *const verbs[] = {
		[INCIDENT_CRASH] = "crashed", [INCIDENT_KILLED] = "was killed",    [INCIDENT_EXIT] = "failed",
		[INCIDENT_HANG] = "hung",     [INCIDENT_SNAPSHOT] = "was running",
	};
	AUTO(free_string)
	char *name = text_fit_start(incident->name ? incident->name : "the job",
	                            full ? UNLIMITED : JOB_NAME_WIDTH_MAX);
	bool only_a_part = incident->kind == INCIDENT_CRASH && !incident->fatal;
	struct buffer words = { 0 };

	buffer_addf(&words, "spotter: %s%s %s", only_a_part ? "a process of " : "", name,
	            verbs[incident->kind]);
	if (incident->progress.step.known)
		buffer_addf(&words, " at %sstep %" PRId64, incident->progress.exact ? "" : "or after ",
		            incident->progress.step.value);
	if (incident->attempt_started > 0 && incident->time >= incident->attempt_started) {
		AUTO(free_string) char *elapsed = duration_format(incident->time - incident->attempt_started);
		buffer_addf(&words, "%s after %s", incident->progress.step.known ? "," : "", elapsed);
	}
	return buffer_take(&words);
}

void draw_headline(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	AUTO(free_string) char *words = headline(incident, report->options->full);
	AUTO(free_string) char *label = text_format("incident %s", incident->id ? incident->id : "");

	/* The id comes again in the last line, so it may give way. */
	if (!incident->id || text_width(words) + MARGIN + text_width(label) > screen->width) {
		screen_wrap(screen, STYLE_BOLD, words, room);
		return;
	}
	screen_put(screen, STYLE_BOLD, words);
	screen_pad(screen, screen->width - text_width(label));
	screen_put(screen, STYLE_DIM, label);
	screen_end_line(screen);
}

/* Where a process happened to be when a signal came from outside is not where it failed. */
static const struct frames *failing_frames(const struct incident *incident)
{
	const struct signal_sender *sender = incident->signal ? incident->signal->sender : NULL;

	if (!stack_matters(incident) || incident->kind == INCIDENT_KILLED ||
	    (sender && sender->pid.value != incident->process.pid))
		return NULL;
	return &incident->threads.items[0].frames;
}

static char *describe_briefly(const struct frame *frame)
{
	AUTO(free_string) char *name = frame_name(frame);
	AUTO(free_string) char *fitted = name ? symbol_fit(name, SUMMARY_NAME_WIDTH_MAX) : NULL;
	const char *path = frame->module ? frame->module : frame->file;

	if (!fitted || frame->kind == FRAME_PYTHON)
		return frame_describe(frame);
	return path ? text_format("%s (%s)", fitted, path_base_name(path)) : TAKE(fitted);
}

static char *failure_and_place(const struct incident *incident, bool brief)
{
	if (incident_is_live(incident))
		return brief ? live_summary(incident) : live_opening(incident);
	if (incident->exception)
		return describe_exception(incident->exception, !brief);

	AUTO(free_string) char *failure = words_failure(incident);
	const struct frames *frames = failing_frames(incident);
	if (!frames)
		return TAKE(failure);

	const struct frame *top = &frames->items[frames_start(frames)];
	const struct frame *own = frames_first_own(frames);
	AUTO(free_string) char *place = describe_briefly(own ? own : top);
	if (!own || own == top || frames_start(frames) > 0 || incident->kind == INCIDENT_EXIT)
		return text_format("%s in %s", failure, place);
	if (brief)
		return text_format("%s under %s", failure, place);

	AUTO(free_string) char *inner = describe_briefly(top);
	return text_format("%s in %s, called from %s", failure, inner, place);
}

char *render_summary(const struct incident *incident)
{
	AUTO(free_string) char *summary = failure_and_place(incident, true);
	return text_printable(summary);
}

static const char *fate_of_job(const struct incident *incident)
{
	if (incident->kind != INCIDENT_CRASH || incident->fatal)
		return NULL;
	return incident->attempt_running
	               ? "The rest of the job went on."
	               : "The job went on and did not fail, but its results may be incomplete.";
}

static char *users_place(const struct incident *incident)
{
	if (incident_is_live(incident))
		return live_suspect(incident);

	const struct frame *own =
		stack_matters(incident) ? frames_first_users(&incident->threads.items[0].frames) : NULL;
	AUTO(free_string) char *place = own ? frame_describe(own) : NULL;

	return place ? text_format("Your code was in %s.", place) : NULL;
}

static void add_sentence(struct screen *screen, enum style style, const char *text, size_t room)
{
	if (!text || screen->lines.count >= room)
		return;
	screen_pad(screen, MARGIN);
	screen_wrap(screen, style, text, room);
}

/* An exception's own words give way only to a summary that holds them all. */
static char *first_sentence(const struct report *report, const struct finding *told)
{
	AUTO(free_string) char *failure = failure_and_place(report->incident, false);
	bool replaced =
		report->incident->exception && told && told->summary && strstr(told->summary, failure);

	return replaced ? text_copy(told->summary) : TAKE(failure);
}

static char *second_sentence(const struct report *report, const struct finding *told)
{
	const struct incident *incident = report->incident;

	if (told && !text_equal(told->id, "python-exception"))
		return text_copy(told->summary);
	if (incident->resources && incident->resources->killed_itself)
		return text_copy("The process sent SIGKILL to itself.");
	return findings_explain_signal(incident) ? NULL
	                                         : words_signal(incident->signal, incident->process.pid);
}

void draw_failure(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	const struct finding *told = report->options->full ? NULL : finding_told_as_failure(incident);
	AUTO(free_string) char *failure = first_sentence(report, told);
	AUTO(free_string) char *signal = second_sentence(report, told);
	AUTO(free_string)
	char *root = incident->caused_by ? text_format("This followed from incident %s.", incident->caused_by)
	                                 : NULL;
	AUTO(free_string) char *place = users_place(incident);
	const char *fate = fate_of_job(incident);

	add_sentence(screen, STYLE_ALARM, failure,
	             room - MIN(room - 1, (size_t)(!!signal + !!place + !!fate + !!root)));
	add_sentence(screen, STYLE_PLAIN, signal, room - MIN(room - 1, (size_t)(!!fate + !!root)));
	add_sentence(screen, STYLE_PLAIN, place, room - MIN(room - 1, (size_t)(!!fate + !!root)));
	if (incident->kind == INCIDENT_EXIT && !incident->exception && stack_matters(incident))
		add_sentence(screen, STYLE_PLAIN, "A library ended the process by calling exit().", room);
	add_sentence(screen, STYLE_PLAIN, fate, room);
	add_sentence(screen, STYLE_PLAIN, root, room);
}
