/* What the supervisor itself notes of a process. */
#include <fcntl.h>

#include <spotter/proc/view.h>

#include "internal.h"

/* Each outweighs any number of libraries. */
#define WEIGHT_OF_PYTHON ((size_t)LIBRARIES_MAX)
#define WEIGHT_OF_RANK (2 * WEIGHT_OF_PYTHON)

static bool is_code(const struct mapping *mapping)
{
	return mapping->executable && mapping->inode != 0 && mapping->path[0] == '/' &&
	       !text_after_prefix(mapping->path, "/memfd:") &&
	       !text_after_prefix(mapping->path, "/dev/zero") && !text_after_prefix(mapping->path, "/SYSV");
}

static bool insert_in_order(struct strings *paths, const char *path)
{
	size_t low = 0;

	for (size_t high = paths->count; low < high;) {
		size_t middle = (low + high) / 2;
		int order = strcmp(path, paths->items[middle]);
		if (order == 0)
			return false;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	if (paths->count >= LIBRARIES_MAX)
		return false;
	strings_take(paths, NULL);
	memmove((void *)&paths->items[low + 1], (void *)&paths->items[low],
	        (paths->count - 1 - low) * sizeof(char *));
	paths->items[low] = text_copy(path);
	return true;
}

/* Returns whether it took the place of another process. */
static bool consider_as_principal(struct sighting *sighting, int proc_dir, size_t weight)
{
	AUTO(sighting_clear) struct sighting seen = { 0 };

	if (read_link_at(proc_dir, "exe", &seen.executable) < 0)
		return false;
	proc_read_environment(proc_dir, &seen.environment);
	if (python_is_program(seen.executable))
		weight +=
			environment_get(&seen.environment, "LOCAL_RANK") ? WEIGHT_OF_RANK : WEIGHT_OF_PYTHON;
	if (weight <= sighting->weight)
		return false;
	read_link_at(proc_dir, "cwd", &seen.directory);
	proc_read_command(proc_dir, &seen.command);

	struct sighting former = *sighting;
	*sighting = seen;
	sighting->weight = weight;
	sighting->paths = former.paths;
	sighting->replaced = former.replaced;
	former.paths = former.replaced = (struct strings){ 0 };
	seen = former;
	return true;
}

bool sighting_add(struct sighting *sighting, pid_t tid)
{
	AUTO(close_fd) int proc_dir = proc_open(tid);
	AUTO(mappings_clear) struct mappings mappings = { 0 };
	size_t loaded = 0;
	bool learnt = false;

	/* The survey reads spotter's own root, where an image's paths name other files. */
	if (proc_dir < 0 || process_has_other_root(proc_dir) || proc_read_mappings(proc_dir, &mappings) < 0)
		return false;
	FOREACH(mapping, &mappings) {
		if (!is_code(mapping))
			continue;
		loaded++;
		learnt |= insert_in_order(&sighting->paths, mapping->path);
		if (mapping->deleted)
			insert_in_order(&sighting->replaced, mapping->path);
	}
	return consider_as_principal(sighting, proc_dir, MIN(loaded, WEIGHT_OF_PYTHON - 1)) || learnt;
}

bool sighting_is_system_tool(pid_t tid)
{
	static const char *const folders[] = { "/usr/bin/", "/bin/",     "/usr/sbin/",
		                               "/sbin/",    "/usr/lib/", "/usr/libexec/" };
	AUTO(free_string) char *link = text_format("/proc/%d/exe", tid);
	AUTO(free_string) char *program = NULL;

	if (read_link_at(AT_FDCWD, link, &program) < 0)
		return true;
	FOREACH_ARRAY(folder, folders)
		if (text_after_prefix(program, *folder))
			return !python_is_program(program);
	return false;
}

void sighting_clear(struct sighting *sighting)
{
	strings_clear(&sighting->paths);
	strings_clear(&sighting->replaced);
	free(sighting->executable);
	free(sighting->directory);
	strings_clear(&sighting->command);
	strings_clear(&sighting->environment);
	*sighting = (struct sighting){ 0 };
}
