/* Runs, one to a row. */
#include <inttypes.h>
#include <libsmartcols/libsmartcols.h>

#include <spotter/render_runs.h>
#include <spotter/run_cost.h>

#include "screen.h"
#include "words.h"

#define TEXT_WIDTH_MAX 24 /* on a terminal */
#define SEPARATOR "  "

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

static const struct {
	const char *title;
	int flags;
} columns[] = {
	[COLUMN_ID] = { "ID", 0 },
	[COLUMN_STARTED] = { "STARTED", 0 },
	[COLUMN_NAME] = { "NAME", 0 },
	[COLUMN_HOST] = { "HOST", 0 },
	[COLUMN_OUTCOME] = { "OUTCOME", 0 },
	[COLUMN_TOOK] = { "TOOK", SCOLS_FL_RIGHT },
	[COLUMN_ATTEMPTS] = { "ATTEMPTS", SCOLS_FL_RIGHT },
	[COLUMN_STEP] = { "STEP", SCOLS_FL_RIGHT },
	[COLUMN_LOST] = { "LOST", SCOLS_FL_RIGHT },
	[COLUMN_SAVED] = { "SAVED", SCOLS_FL_RIGHT },
	[COLUMN_CAUSE] = { "CAUSE", 0 },
	[COLUMN_CHECKPOINT] = { "RESUMED FROM", 0 },
};

struct run_table {
	struct libscols_table *table;
	size_t width; /* 0 for no limit */
	size_t column_widths[COLUMN_COUNT];
};

struct run_table *run_table_new(const struct render_options *options)
{
	struct run_table *table = NEW(struct run_table);

	table->width = options->width;
	table->table = scols_new_table();
	if (!table->table)
		out_of_memory();
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (!scols_table_new_column(table->table, columns[column].title, 0, columns[column].flags))
			out_of_memory();
		table->column_widths[column] = strlen(columns[column].title);
	}
	scols_table_set_termforce(table->table, SCOLS_TERMFORCE_NEVER); /* It would cut without a mark. */
	scols_table_set_column_separator(table->table, SEPARATOR);
	/* The cells are inert already. But with no UTF-8 locale to measure them by, it would pad for ever. */
	scols_table_enable_noencoding(table->table, MB_CUR_MAX > 1);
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

/* Frees the texts. */
static void add_row(struct run_table *table, char *const cells[COLUMN_COUNT])
{
	struct libscols_line *line = scols_table_new_line(table->table, NULL);
	size_t room = table->width > 0 ? TEXT_WIDTH_MAX : UNLIMITED;

	if (!line)
		out_of_memory();
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		AUTO(free_string) char *text = cells[column] ? cells[column] : text_copy("-");
		char *fitted =
			column == COLUMN_CHECKPOINT ? text_fit_end(text, room) : text_fit_start(text, room);
		size_t width = text_width(fitted);
		table->column_widths[column] = MAX(table->column_widths[column], width);
		if (scols_line_refer_data(line, column, fitted) < 0)
			out_of_memory();
	}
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
		[COLUMN_ID] = text_copy(run->id),
		[COLUMN_STARTED] = words_local_time(run->started, false),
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
	add_row(table, cells);
}

static void fit_to_width(struct run_table *table)
{
	static const enum column first_to_go[] = { COLUMN_HOST,  COLUMN_TOOK,  COLUMN_CHECKPOINT,
		                                   COLUMN_STEP,  COLUMN_CAUSE, COLUMN_STARTED,
		                                   COLUMN_SAVED, COLUMN_LOST,  COLUMN_ATTEMPTS };
	size_t used = (COLUMN_COUNT - 1) * strlen(SEPARATOR);

	FOREACH_ARRAY(width, table->column_widths)
		used += *width;
	FOREACH_ARRAY(column, first_to_go)
		if (used > table->width) {
			used -= table->column_widths[*column] + strlen(SEPARATOR);
			scols_column_set_flags(scols_table_get_column(table->table, *column),
			                       SCOLS_FL_HIDDEN);
		}
}

void run_table_print(struct run_table *table, FILE *out)
{
	if (table->width > 0)
		fit_to_width(table);
	scols_table_set_stream(table->table, out);
	scols_print_table(table->table);
}

void run_table_free(struct run_table **table)
{
	if (!*table)
		return;
	scols_unref_table((*table)->table);
	free(TAKE(*table));
}
