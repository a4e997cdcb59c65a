/* Incidents, one to a row. */
#include <libsmartcols/libsmartcols.h>

#include "screen.h"
#include "words.h"

#define NAME_WIDTH_MAX 32
/* Below this many columns, the others make way for WHAT. */
#define NARROW_WIDTH 120
#define NARROW_NAME_WIDTH 16
#define NARROW_ID_LENGTH 8
#define WHAT_WIDTH_MIN 20
#define SEPARATOR "  "

struct incident_table {
	struct libscols_table *table;
	struct libscols_column *host_column;
	char *first_host;
	size_t width;
	bool fit_terminal;
	bool narrow;
};

enum column {
	COLUMN_ID,
	COLUMN_TIME,
	COLUMN_NAME,
	COLUMN_HOST,
	COLUMN_KIND,
	COLUMN_STEP,
	COLUMN_CAUSED_BY,
	COLUMN_CAUSE,
	COLUMN_WHAT,
};

static const struct {
	const char *title;
	int flags;
} columns[] = {
	[COLUMN_ID] = { "ID", 0 },
	[COLUMN_TIME] = { "TIME", 0 },
	[COLUMN_NAME] = { "NAME", 0 },
	[COLUMN_HOST] = { "HOST", 0 },
	[COLUMN_KIND] = { "KIND", 0 },
	[COLUMN_STEP] = { "STEP", SCOLS_FL_RIGHT },
	[COLUMN_CAUSED_BY] = { "CAUSED BY", 0 },
	[COLUMN_CAUSE] = { "CAUSE", 0 },
	[COLUMN_WHAT] = { "WHAT", 0 },
};

static void set_hidden(struct libscols_column *column, bool hidden)
{
	scols_column_set_flags(column, hidden ? SCOLS_FL_HIDDEN : 0);
}

struct incident_table *incident_table_new(const struct render_options *options, bool with_caused_by)
{
	struct incident_table *table = NEW(struct incident_table);

	table->table = scols_new_table();
	if (!table->table)
		out_of_memory();
	FOREACH_ARRAY(column, columns)
		if (!scols_table_new_column(table->table, column->title, 0, column->flags))
			out_of_memory();

	table->width = options->width;
	table->fit_terminal = options->width > 0;
	table->narrow = table->fit_terminal && options->width < NARROW_WIDTH;
	set_hidden(scols_table_get_column(table->table, COLUMN_KIND), table->narrow);
	scols_table_set_termforce(table->table, SCOLS_TERMFORCE_NEVER); /* It would cut without a mark. */
	scols_table_set_column_separator(table->table, SEPARATOR);
	/* The cells are inert already. But with no UTF-8 locale to measure them by, it would pad for ever. */
	scols_table_enable_noencoding(table->table, MB_CUR_MAX > 1);
	set_hidden(scols_table_get_column(table->table, COLUMN_CAUSED_BY), !with_caused_by);
	/* A terminal has no room for a column that says the same in every row. */
	table->host_column = scols_table_get_column(table->table, COLUMN_HOST);
	set_hidden(table->host_column, table->fit_terminal);
	return table;
}

static void set_cell(struct libscols_line *line, enum column column, const char *text, size_t width)
{
	if (scols_line_refer_data(line, column, text_fit_start(text ? text : "-", width)) < 0)
		out_of_memory();
}

static char *what_happened(const struct incident *incident, bool narrow)
{
	bool survived = incident->kind == INCIDENT_CRASH && !incident->fatal;
	AUTO(free_string) char *summary = render_summary(incident);
	const char *place = narrow ? text_after_prefix(summary, "Segmentation fault") : NULL;

	return text_format("%s%s%s", survived ? "(not fatal) " : "", place ? "Segfault" : "",
	                   place ? place : summary);
}

static char *when(const struct incident *incident, bool narrow)
{
	AUTO(free_string) char *time = words_local_time(incident->time, false);
	AUTO(free_string) char *now = words_local_time(time_wall(), false);
	size_t year = strlen("2026-");

	return text_copy(narrow && strncmp(time, now, year) == 0 ? time + year : time);
}

void incident_table_add(struct incident_table *table, const struct incident *incident)
{
	const struct progress *progress = &incident->progress;
	size_t terminal_name_width = table->narrow ? NARROW_NAME_WIDTH : NAME_WIDTH_MAX;
	size_t name_width = table->fit_terminal ? terminal_name_width : UNLIMITED;
	AUTO(free_string)
	char *id = text_copy_n(incident->id, strnlen(incident->id, table->narrow ? NARROW_ID_LENGTH : KIB));
	AUTO(free_string) char *time = when(incident, table->narrow);
	AUTO(free_string) char *what = what_happened(incident, table->narrow);
	AUTO(free_string)
	char *step = progress->step.known ? words_step(progress->step.value, progress->exact) : NULL;
	AUTO(free_string) char *cause = words_cause(incident);

	struct libscols_line *line = scols_table_new_line(table->table, NULL);
	if (!line)
		out_of_memory();
	set_cell(line, COLUMN_ID, id, UNLIMITED);
	set_cell(line, COLUMN_TIME, time, UNLIMITED);
	set_cell(line, COLUMN_NAME, incident->name, name_width);
	set_cell(line, COLUMN_HOST, incident->host, name_width);
	set_cell(line, COLUMN_KIND, incident_kind_names[incident->kind], UNLIMITED);
	set_cell(line, COLUMN_STEP, step, UNLIMITED);
	set_cell(line, COLUMN_CAUSED_BY, incident->caused_by, UNLIMITED);
	set_cell(line, COLUMN_CAUSE, cause, UNLIMITED);
	set_cell(line, COLUMN_WHAT, what, UNLIMITED);

	if (!table->first_host)
		table->first_host = text_copy(incident->host);
	if (!text_equal(table->first_host, incident->host))
		set_hidden(table->host_column, false);
}

static const char *cell_text(struct libscols_table *table, size_t row, enum column column)
{
	return scols_cell_get_data(scols_line_get_cell(scols_table_get_line(table, row), column));
}

/* With its separator. */
static size_t column_width(struct libscols_table *table, enum column column)
{
	size_t width = strlen(columns[column].title);

	if (scols_column_is_hidden(scols_table_get_column(table, column)))
		return 0;
	for (size_t row = 0; row < scols_table_get_nlines(table); row++) {
		size_t needed = text_width(cell_text(table, row, column));
		width = MAX(width, needed);
	}
	return width + strlen(SEPARATOR);
}

static void fit_to_width(struct libscols_table *table, size_t width)
{
	static const enum column first_to_go[] = { COLUMN_KIND, COLUMN_STEP,  COLUMN_HOST,     COLUMN_TIME,
		                                   COLUMN_NAME, COLUMN_CAUSE, COLUMN_CAUSED_BY };
	size_t used = 0;

	for (enum column column = 0; column < COLUMN_WHAT; column++)
		used += column_width(table, column);
	FOREACH_ARRAY(column, first_to_go)
		if (used + WHAT_WIDTH_MIN > width) {
			used -= column_width(table, *column);
			set_hidden(scols_table_get_column(table, *column), true);
		}
	for (size_t row = 0; row < scols_table_get_nlines(table); row++)
		set_cell(scols_table_get_line(table, row), COLUMN_WHAT, cell_text(table, row, COLUMN_WHAT),
		         width - MIN(width, used));
}

void incident_table_print(struct incident_table *table, FILE *out)
{
	if (table->fit_terminal)
		fit_to_width(table->table, table->width);
	scols_table_set_stream(table->table, out);
	scols_print_table(table->table);
}

void incident_table_free(struct incident_table **table)
{
	if (!*table)
		return;
	scols_unref_table((*table)->table);
	free((*table)->first_host);
	free(TAKE(*table));
}
