#include <libsmartcols/libsmartcols.h>

#include "grid.h"
#include "screen.h"
#include "words.h"

#define SEPARATOR "  "
#define COLUMNS_MAX 32
#define NARROW_ID_LENGTH 8

bool grid_is_narrow(const struct grid *grid)
{
	return grid->options.width > 0 && grid->options.width < GRID_NARROW_WIDTH;
}

char *grid_id(const struct grid *grid, const char *id)
{
	return id && grid_is_narrow(grid) ? text_copy_n(id, strnlen(id, NARROW_ID_LENGTH)) : text_copy(id);
}

char *grid_time(const struct grid *grid, usec_t wall)
{
	AUTO(free_string) char *time = words_local_time(wall, false);
	AUTO(free_string) char *now = words_local_time(time_wall(), false);
	size_t year = strlen("2026-");

	return text_copy(grid_is_narrow(grid) && strncmp(time, now, year) == 0 ? time + year : time);
}

void grid_add_row(struct grid *grid, char *const *cells)
{
	for (size_t i = 0; i < grid->count; i++)
		strings_take(&grid->cells, cells[i] ? cells[i] : text_copy("-"));
}

void grid_clear(struct grid *grid)
{
	strings_clear(&grid->cells);
}

/* In what follows, a width of 0 is a column that is not shown. */

static size_t natural_width(const struct grid *grid, size_t index)
{
	const struct grid_column *column = &grid->columns[index];
	size_t width = strlen(column->title);
	bool varied = false;

	if (grid->omitted & (UINT32_C(1) << index))
		return 0;
	if (grid->options.width == 0)
		return UNLIMITED;
	for (size_t cell = index; cell < grid->cells.count; cell += grid->count) {
		size_t needed = text_width(grid->cells.items[cell]);
		width = MAX(width, needed);
		varied = varied || !text_equal(grid->cells.items[cell], grid->cells.items[index]);
	}
	if (column->only_if_varied && !varied)
		return 0;
	return column->most > 0 ? MIN(width, column->most) : width;
}

static size_t least_width(const struct grid_column *column, size_t width)
{
	return column->least > 0 ? MIN(width, column->least) : width;
}

static size_t row_width(const struct grid *grid, const size_t *widths, bool narrowed)
{
	size_t total = 0;

	for (size_t i = 0; i < grid->count; i++)
		if (widths[i] > 0)
			total += (total > 0 ? strlen(SEPARATOR) : 0) +
			         (narrowed ? least_width(&grid->columns[i], widths[i]) : widths[i]);
	return total;
}

/* The most wanted first, so that a small column may have the room that a large one could not use. */
static void choose_columns(const struct grid *grid, size_t *widths)
{
	size_t wanted[COLUMNS_MAX] = { 0 };

	for (size_t i = 0; i < grid->count; i++)
		if (grid->columns[i].leaves > 0) {
			wanted[i] = widths[i];
			widths[i] = 0;
		}
	for (size_t turn = grid->count; turn > 0; turn--)
		for (size_t i = 0; i < grid->count; i++) {
			if (grid->columns[i].leaves != turn)
				continue;
			widths[i] = wanted[i];
			if (row_width(grid, widths, true) > grid->options.width)
				widths[i] = 0;
		}
}

/* The column with most to spare gives way. On a tiny terminal, the widest does. */
static void narrow_columns(const struct grid *grid, size_t *widths)
{
	while (row_width(grid, widths, false) > grid->options.width) {
		bool enough = row_width(grid, widths, true) <= grid->options.width;
		size_t chosen = 0;
		size_t most = 0;

		for (size_t i = 0; i < grid->count; i++) {
			size_t spare = widths[i] - (enough ? least_width(&grid->columns[i], widths[i]) : 0);
			if (spare >= most) {
				most = spare;
				chosen = i;
			}
		}
		widths[chosen]--;
	}
}

static struct strings cell_lines(const struct grid_column *column, const char *text, size_t width)
{
	struct screen screen = { .width = width };

	if (column->excess == GRID_WRAP && width != UNLIMITED)
		screen_wrap(&screen, STYLE_PLAIN, text, UNLIMITED);
	else if (column->excess == GRID_CUT_START)
		strings_take(&screen.lines, text_fit_end(text, width));
	else
		strings_take(&screen.lines, text_fit_start(text, width));
	return screen.lines;
}

static void add_lines(struct libscols_table *table, const struct grid *grid, char *const *cells,
                      const size_t *widths)
{
	VECTOR(struct libscols_line *) row = { 0 };

	for (size_t i = 0, shown = 0; i < grid->count; i++) {
		if (widths[i] == 0)
			continue;
		AUTO(strings_clear) struct strings lines = cell_lines(&grid->columns[i], cells[i], widths[i]);
		for (size_t n = 0; n < lines.count; n++) {
			if (n == row.count)
				*PUSH(&row) = scols_table_new_line(table, NULL);
			if (!row.items[n] || scols_line_set_data(row.items[n], shown, lines.items[n]) < 0)
				out_of_memory();
		}
		shown++;
	}
	free((void *)row.items);
}

void grid_print(const struct grid *grid, FILE *out)
{
	struct libscols_table *table = scols_new_table();
	size_t widths[COLUMNS_MAX] = { 0 };

	for (size_t i = 0; i < grid->count; i++)
		widths[i] = natural_width(grid, i);
	if (grid->options.width > 0) {
		choose_columns(grid, widths);
		narrow_columns(grid, widths);
	}
	for (size_t i = 0; i < grid->count; i++) {
		AUTO(free_string) char *title = text_fit_start(grid->columns[i].title, widths[i]);
		int flags = grid->columns[i].right ? SCOLS_FL_RIGHT : 0;
		if (!table || (widths[i] > 0 && !scols_table_new_column(table, title, 0, flags)))
			out_of_memory();
	}
	for (size_t cell = 0; cell < grid->cells.count; cell += grid->count)
		add_lines(table, grid, grid->cells.items + cell, widths);

	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER); /* It would cut without a mark. */
	scols_table_set_column_separator(table, SEPARATOR);
	/* The cells are inert already. But with no UTF-8 locale to measure them by, it would pad for ever. */
	scols_table_enable_noencoding(table, MB_CUR_MAX > 1);
	scols_table_enable_noheadings(table, grid->options.no_legend);
	scols_table_set_stream(table, out);
	scols_print_table(table);
	scols_unref_table(table);
}
