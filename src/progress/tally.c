/* Decides which of a stream's counters is the training's. */
#include "steps.h"

static bool is_full(const struct bar *bar)
{
	return bar->total > 0 && bar->count >= bar->total;
}

/* Steps count on through the epochs, as the frameworks' checkpoints number them. */
static int64_t step_of_bar(const struct tally *tally, const struct bar *bar)
{
	int64_t epochs_done = 0;
	int64_t step = 0;

	if (bar->keras)
		epochs_done = tally->epoch_heading - 1;
	else if (bar->epoch != NO_NUMBER)
		epochs_done = bar->epoch - !tally->epochs_from_zero;
	if (epochs_done <= 0 || bar->total <= 0 || __builtin_mul_overflow(epochs_done, bar->total, &step) ||
	    __builtin_add_overflow(step, bar->count, &step))
		return bar->count;
	return step;
}

static bool is_side_bar(const struct tally *tally, const struct bar *bar)
{
	const struct bar *current = &tally->bar;

	if (bar->keras && tally->epoch_heading > 0 && !tally->epoch_open)
		return true; /* evaluate() draws the same bar as fit(), but with no heading */
	if (bar->strength == STRENGTH_TRAINING_BAR)
		return false;
	if (bar->nested || tally->training_over)
		return true;
	if (current->strength == STRENGTH_NONE)
		return false;
	if (bar->total == current->total)
		return bar->epoch == NO_NUMBER && current->epoch != NO_NUMBER;
	return current->strength == STRENGTH_TRAINING_BAR || tally->bar_confirmed ||
	       (!is_full(current) && is_full(bar) && !tally->bar_in_doubt);
}

static void add_bar(struct tally *tally, const struct bar *bar)
{
	if (is_side_bar(tally, bar))
		return;

	/* Of two unnamed bars the training is the longer, which is not known until the second outlasts the
	 * first. */
	bool another = bar->total != tally->bar.total;
	tally->bar_in_doubt =
		another && bar->strength == STRENGTH_UNNAMED_BAR && bar->seconds < tally->bar.seconds;
	if (tally->bar_in_doubt)
		return;

	int64_t step = step_of_bar(tally, bar);
	enum strength earlier = another ? STRENGTH_NONE : tally->bar.strength;
	if (another || step < tally->bar_step)
		tally->bar_confirmed = false;
	if (bar->keras && is_full(bar))
		tally->epoch_open = false;
	tally->bar = *bar;
	tally->bar.strength = MAX(bar->strength, earlier);
	tally->bar_step = step;
}

static void add_log(struct tally *tally, struct step_reading log)
{
	if (log.strength == STRENGTH_LONE_LOG && tally->log.strength >= STRENGTH_LONE_LOG &&
	    log.step > tally->log.step)
		log.strength = STRENGTH_LOG;
	if (log.strength == STRENGTH_LONE_LOG && tally->log.strength == STRENGTH_LOG)
		log.strength = STRENGTH_LOG;
	if (log.strength < tally->log.strength)
		return;

	tally->log = log;
	/* A loop may log before its bar ticks, or after. Any two counters agree near zero. */
	if (log.strength >= STRENGTH_LONE_LOG)
		tally->bar_confirmed = tally->bar.strength != STRENGTH_NONE && !is_full(&tally->bar) &&
		                       log.step > 1 && llabs(log.step - tally->bar_step) <= 1;
}

void tally_add(struct tally *tally, const struct sighting *sighting)
{
	bool is_source = tally->in_source && sighting->indented;

	tally->in_source = is_source || sighting->source_follows;
	tally->epochs_from_zero |= sighting->epochs_from_zero;
	tally->training_over |= sighting->training_over;
	tally->counts_samples |= sighting->counts_samples;
	if (sighting->epoch_heading != NO_NUMBER) {
		tally->epoch_heading = sighting->epoch_heading;
		tally->epoch_open = true;
	}
	if (sighting->bar.strength != STRENGTH_NONE)
		add_bar(tally, &sighting->bar);
	if (sighting->log.found && !tally->in_source)
		add_log(tally, sighting->log);
}

struct step_reading tally_result(const struct tally *tally)
{
	struct step_reading bar = { .found = true,
		                    .step = tally->bar_step,
		                    .strength = (int)tally->bar.strength };

	/* A bar is drawn at 0 before anything has run, even when the job resumes. */
	if (bar.strength == STRENGTH_NONE || bar.step == 0 || tally->bar_in_doubt ||
	    (tally->bar.keras && tally->counts_samples))
		return tally->log;
	if (tally->bar_confirmed) {
		bar.step = MAX(bar.step, tally->log.step);
		bar.strength = STRENGTH_LOG;
	}
	return bar.strength >= tally->log.strength ? bar : tally->log;
}
