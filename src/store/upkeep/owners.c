/* Root prunes a folder as its owner, so that links planted in it lead only where the owner could go. */
#include <sys/mman.h>
#include <sys/stat.h>

#include <spotter/base/rights.h>

#include "internal.h"

#define REPORT_BYTES_MAX (16 * MIB)

struct errand {
	const char *directory;
	const struct prune_options *options;
	struct rights rights;
	int report;
};

int store_service_folders(const char *parent, struct strings *ret)
{
	AUTO(strings_clear) struct strings paths = { 0 };
	struct stat status;
	bool has_history = false;

	int r = directory_list(parent, "", &paths);
	FOREACH(path, &paths) {
		bool is_folder = lstat(*path, &status) == 0 && S_ISDIR(status.st_mode);

		if (text_has_suffix(*path, "/spool") || (!is_folder && text_has_suffix(*path, ".db")))
			has_history = true;
		else if (is_folder)
			strings_add(ret, *path);
	}
	if (has_history)
		strings_add(ret, parent);
	return r;
}

static int write_list(int fd, char tag, const struct strings *list)
{
	AUTO(buffer_clear) struct buffer out = { 0 };

	FOREACH(text, list) {
		buffer_add(&out, &tag, 1);
		buffer_add(&out, *text, strlen(*text) + 1);
	}
	return write_all(fd, out.data, out.length);
}

/* The report is the result's bytes, and then its texts, each after a letter that names its list. */
static int prune_in_worker(void *context)
{
	const struct errand *errand = context;
	AUTO(prune_result_clear) struct prune_result result = { 0 };

	keep_only_fds(&errand->report, 1);
	rights_take(&errand->rights);
	unsetenv("TMPDIR"); /* It was root's. */
	store_prune(errand->directory, errand->options, &result);
	return write_all(errand->report, &result, sizeof(result)) < 0 ||
	       write_list(errand->report, 'h', &result.other_hosts) < 0 ||
	       write_list(errand->report, 'c', &result.copies) < 0 ||
	       write_list(errand->report, 'p', &result.problems) < 0;
}

static bool read_report(int fd, struct prune_result *ret)
{
	AUTO(free_string) char *report = NULL;
	size_t length = 0;

	if (lseek(fd, 0, SEEK_SET) < 0 || read_fd(fd, REPORT_BYTES_MAX, &report, &length) < 0 ||
	    length < sizeof(*ret))
		return false;
	memcpy(ret, report, sizeof(*ret));
	ret->other_hosts = ret->copies = ret->problems = (struct strings){ 0 };
	for (const char *text = report + sizeof(*ret); text < report + length; text += strlen(text) + 1) {
		struct strings *list = *text == 'h' ? &ret->other_hosts : &ret->problems;
		if (*text != '\0')
			strings_add(*text == 'c' ? &ret->copies : list, text + 1);
	}
	return true;
}

void store_prune_as_owner(const char *directory, bool of_service, const struct prune_options *options,
                          struct prune_result *ret)
{
	struct stat status;
	struct stat parent;

	if (geteuid() != 0) {
		store_prune(directory, options, ret);
		return;
	}
	if ((of_service ? lstat(directory, &status) : stat(directory, &status)) < 0) {
		if (errno != ENOENT)
			strings_addf(&ret->problems, "cannot read %s: %s", directory, strerror(errno));
		return;
	}
	if (status.st_uid == 0 && of_service && (status.st_mode & (S_IWGRP | S_IWOTH))) {
		strings_addf(&ret->problems, "cannot prune %s: it is root's, but others may write in it",
		             directory);
		return;
	}
	struct rights rights = rights_for_history(directory, NULL);
	if (rights.user == 0) {
		store_prune(directory, options, ret);
		return;
	}

	AUTO(free_string)
	char *above = text_copy_n(directory, (size_t)(path_base_name(directory) - directory));
	/* Only its group can reach a service's folder. */
	if (of_service && stat(above, &parent) == 0 && parent.st_gid != 0 &&
	    rights.group_count < RIGHTS_GROUPS_MAX)
		rights.groups[rights.group_count++] = parent.st_gid;
	AUTO(close_fd) int report = memfd_create("prune", MFD_CLOEXEC);
	struct errand errand = {
		.directory = directory, .options = options, .rights = rights, .report = report
	};
	pid_t worker = worker_start(HELPER_NAME_PREFIX "prune", (struct worker_limits){ 0 }, prune_in_worker,
	                            &errand);
	if (worker < 0 || worker_wait(worker) != 0 || !read_report(report, ret))
		strings_addf(&ret->problems, "cannot prune %s: the process that acts as its owner failed",
		             directory);
}
