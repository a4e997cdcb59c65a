/* Checkpoints, one to a row. */
#include <inttypes.h>

#include "grid.h"

static const struct grid_column columns[] = {
	{ "PATH", .least = 30, .excess = GRID_CUT_START },
	{ "STEP", .right = true, .leaves = 3 },
	{ "AGE", .right = true, .leaves = 2 },
	{ "FORMAT", .leaves = 1 },
	{ .title = "STATE" },
	{ "REASON", .least = 24, .excess = GRID_WRAP },
};

void render_checkpoints(FILE *out, const struct checkpoints *found, const struct render_options *options)
{
	AUTO(grid_clear) struct grid grid = { columns, COUNT(columns), .options = *options };

	FOREACH(checkpoint, found) {
		char *const cells[COUNT(columns)] = {
			text_copy(checkpoint->path),
			checkpoint->step.known ? text_format("%" PRId64, checkpoint->step.value) : NULL,
			duration_format(MAX(0, time_wall() - checkpoint->time)),
			text_copy(checkpoint->format),
			text_copy(checkpoint_state_names[checkpoint->state]),
			text_format("%s%s", checkpoint->kept ? "kept copy: " : "", checkpoint->reason),
		};
		grid_add_row(&grid, cells);
	}
	grid_print(&grid, out);
}
