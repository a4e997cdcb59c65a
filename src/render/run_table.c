/* Runs, one to a row. */
#include <inttypes.h>

#include <spotter/history/cost.h>
#include <spotter/render/runs.h>

#include "grid.h"
#include "words.h"

enum column {
	COLUMN_ID,
	COLUMN_STARTED,
	COLUMN_NAME,
	COLUMN_HOST,
	COLUMN_OUTCOME,
	COLUMN_TOOK,
	COLUMN_ATTEMPTS,
	COLUMN_STEP,
	COLUMN_LOST,
	COLUMN_SAVED,
	COLUMN_CAUSE,
	COLUMN_CHECKPOINT,
	COLUMN_COUNT,
};

static const struct grid_column columns[COLUMN_COUNT] = {
	[COLUMN_ID] = { .title = "ID" },
	[COLUMN_STARTED] = { "STARTED", .leaves = 9 },
	[COLUMN_NAME] = { "NAME", .least = 12, .most = 32 },
	[COLUMN_HOST] = { "HOST", .leaves = 1, .least = 12, .most = 32 },
	[COLUMN_OUTCOME] = { .title = "OUTCOME" },
	[COLUMN_TOOK] = { "TOOK", .right = true, .leaves = 4 },
	[COLUMN_ATTEMPTS] = { "ATTEMPTS", .right = true, .leaves = 8 },
	[COLUMN_STEP] = { "STEP", .right = true, .leaves = 3 },
	[COLUMN_LOST] = { "LOST", .right = true, .leaves = 7 },
	[COLUMN_SAVED] = { "SAVED", .right = true, .leaves = 5 },
	[COLUMN_CAUSE] = { "CAUSE", .leaves = 6, .most = 32 }, /* Narrowed, it would lose a hint's mark. */
	[COLUMN_CHECKPOINT] = { "RESUMED FROM", .leaves = 2, .least = 24, .excess = GRID_CUT_START },
};

struct run_table {
	struct grid grid;
};

struct run_table *run_table_new(const struct render_options *options)
{
	struct run_table *table = NEW(struct run_table);

	table->grid = (struct grid){ columns, COUNT(columns), .options = *options };
	return table;
}

static char *duration_cell(struct maybe duration)
{
	if (!duration.known)
		return NULL;
	return duration.value == 0 ? text_copy("0") : duration_format(duration.value);
}

static char *cause_cell(const struct attempt *attempt, struct incident_finder incidents)
{
	AUTO(incident_clear) struct incident incident = { 0 };

	if (!attempt || !incidents.find(incidents.context, attempt->incident, &incident))
		return NULL;
	char *cause = words_cause(&incident);
	return cause ? cause : words_failure(&incident);
}

/* The store drops attempts from the middle of a very long run. */
static int64_t count_attempts(const struct run *run)
{
	return run->attempts.count > 0 ? run->attempts.items[run->attempts.count - 1].number : 0;
}

void run_table_add(struct run_table *table, const struct run *run, struct incident_finder incidents)
{
	struct run_cost cost = run_cost_total(run);
	struct run_latest latest = run_latest_attempts(run);
	const struct attempt *stepped = latest.with_step;
	char *const cells[COLUMN_COUNT] = {
		[COLUMN_ID] = grid_id(&table->grid, run->id),
		[COLUMN_STARTED] = grid_time(&table->grid, run->started),
		[COLUMN_NAME] = text_copy(run->name),
		[COLUMN_HOST] = text_copy(run->host),
		[COLUMN_OUTCOME] = text_copy(outcome_names[run->outcome]),
		[COLUMN_TOOK] = duration_cell(run_time_between(run->started, run->ended)),
		[COLUMN_ATTEMPTS] = text_format("%" PRId64, count_attempts(run)),
		[COLUMN_STEP] =
			stepped ? words_step(stepped->last_step.value,
		                             stepped->step_exact || stepped->outcome == OUTCOME_SUCCEEDED)
				: NULL,
		[COLUMN_LOST] = duration_cell(cost.time_lost),
		[COLUMN_SAVED] = duration_cell(cost.time_saved),
		[COLUMN_CAUSE] = cause_cell(latest.with_incident, incidents),
		[COLUMN_CHECKPOINT] = latest.resumed ? text_copy(latest.resumed->resumed_from->path) : NULL,
	};
	grid_add_row(&table->grid, cells);
}

void run_table_print(struct run_table *table, FILE *out)
{
	grid_print(&table->grid, out);
}

void run_table_free(struct run_table **table)
{
	if (*table)
		grid_clear(&(*table)->grid);
	free(TAKE(*table));
}
