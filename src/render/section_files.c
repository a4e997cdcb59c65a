/* The data at hand. Only a file that holds the fault's address is known to be involved. */
#include <inttypes.h>

#include <spotter/model/data.h>

#include "sections.h"

#define PATH_WIDTH_MIN ((size_t)24)

char *describe_file(const struct data_file *file, const char *directory, size_t width)
{
	AUTO(buffer_clear) struct buffer facts = { 0 };

	buffer_add_text(&facts, file->deleted ? " (deleted)" : "");
	if (file->writing)
		buffer_add_text(&facts, ", for writing");
	if (!file->descriptor.known && file->mapped_at.known)
		buffer_add_text(&facts, ", mapped");
	/* A reader that uses pread() leaves the position at 0, wherever it reads. */
	if (file->offset.known && (file->offset.value > 0 || file->holds_fault || width == UNLIMITED)) {
		buffer_addf(&facts, ", at byte %" PRId64, file->offset.value);
		if (file->size.known)
			buffer_addf(&facts, " of %" PRId64, file->size.value);
	} else if (file->size.known) {
		buffer_addf(&facts, ", %" PRId64 " bytes", file->size.value);
	}

	/* A position only bounds the record, which the candidates give where it is known. */
	if (file->record.known && width == UNLIMITED)
		buffer_addf(&facts, ", record %" PRId64 "%s", file->record.value,
		            file->descriptor.known ? " or earlier" : "");

	size_t path_width = width - MIN(width, facts.length);
	AUTO(free_string)
	char *path = text_fit_end(data_short_path(file->path ? file->path : "?", directory),
	                          MAX(path_width, PATH_WIDTH_MIN));
	return text_format("%s%s", path, facts.data);
}

void draw_fault_file(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;

	FOREACH(file, &incident->files) {
		if (!file->holds_fault || !file->path)
			continue;
		AUTO(free_string)
		char *path = text_fit_end(data_short_path(file->path, incident->process.directory),
		                          screen_field_width(screen));
		AUTO(buffer_clear) struct buffer where = { 0 };

		buffer_addf(&where, "The address lies in this %sfile", file->deleted ? "deleted " : "");
		if (file->offset.known)
			buffer_addf(&where, ", at byte %" PRId64, file->offset.value);
		if (file->offset.known && file->size.known)
			buffer_addf(&where,
			            file->offset.value >= file->size.value ? ", but it has only %" PRId64
			                                                     " bytes"
			                                                   : " of %" PRId64,
			            file->size.value);
		buffer_add_text(&where, ".");
		screen_field(screen, "File", STYLE_BOLD, "%s", path);
		screen_start_field(screen, NULL);
		screen_wrap(screen, STYLE_PLAIN, where.data, room);
		return;
	}
}

static bool may_be_data(const struct data_file *file, const struct incident *incident)
{
	static const char *const system_paths[] = { "/dev/",     "/proc/",      "/sys/",
		                                    "/memfd:",   "/SYSV",       "/etc/",
		                                    "/usr/lib/", "/usr/lib64/", "/usr/share/locale/" };

	if (!file->path || file->path[0] != '/' || file->deleted ||
	    (file->descriptor.known && file->descriptor.value <= STDERR_FILENO && file->writing))
		return false;
	if (strstr(file->path, "/pmix_")) /* an MPI launcher's shared memory */
		return false;
	FOREACH_ARRAY(prefix, system_paths)
		if (text_after_prefix(file->path, *prefix))
			return false;
	if (incident->data)
		FOREACH(candidate, &incident->data->candidates)
			if (text_equal(candidate->path, file->path))
				return false;
	return true;
}

static int compare_mentions(const void *left, const void *right)
{
	const struct data_file *a = *(const struct data_file *const *)left;
	const struct data_file *b = *(const struct data_file *const *)right;
	int order = strcmp(a->path, b->path);

	return order != 0                         ? order
	       : a->holds_fault != b->holds_fault ? (a->holds_fault ? -1 : 1)
	                                          : COMPARE(a, b);
}

/* A flag for each file: whether it is the first with its path, and that path does not hold the fault. */
static uint8_t *find_first_mentions(const struct data_files *files)
{
	VECTOR(const struct data_file *) sorted = { 0 };
	uint8_t *first = allocate(files->count);

	FOREACH(file, files)
		if (file->path)
			*PUSH(&sorted) = file;
	SORT(&sorted, compare_mentions);
	FOREACH(file, &sorted)
		first[*file - files->items] =
			!(*file)->holds_fault &&
			(file == sorted.items || !text_equal(file[-1]->path, (*file)->path));
	free((void *)sorted.items);
	return first;
}

void draw_open_files(struct screen *screen, const struct report *report, size_t room)
{
	const struct incident *incident = report->incident;
	size_t hidden = 0;

	if (report->options->full || incident->kind == INCIDENT_EXIT)
		return;
	AUTO(free_bytes) uint8_t *first = find_first_mentions(&incident->files);
	/* Those being read come first. */
	for (int writing = 0; writing <= 1; writing++)
		FOREACH(file, &incident->files) {
			if (file->writing != writing || !first[file - incident->files.items] ||
			    !may_be_data(file, incident))
				continue;
			if (screen->lines.count + 1 >= room) {
				hidden++;
				continue;
			}
			AUTO(free_string)
			char *words =
				describe_file(file, incident->process.directory, screen_field_width(screen));
			screen_field(screen, "Open files", STYLE_PLAIN, "%s", words);
		}
	if (hidden > 0)
		screen_field(screen, "Open files", STYLE_DIM,
		             "... and %zu more (open at the time, not known to be at fault)", hidden);
	else if (screen->lines.count > 0)
		screen_field(screen, NULL, STYLE_DIM, "(open at the time, not known to be at fault)");
}
