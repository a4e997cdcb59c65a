#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <zlib.h>

#include "fuzz.h"

#define HEADING "==> "
#define HEADING_END " <==\n"
#define LINK_MARK " -> "
#define FILES_MAX 64
#define PATH_BYTES_MAX 200

static const struct timespec long_ago[] = { { .tv_sec = 1000000000 }, { .tv_sec = 1000000000 } };
static bool scratch_is_used;

void broken_promise(const char *promise, const char *evidence)
{
	say("broken promise: %s", promise);
	if (evidence)
		say("%s", evidence);
	abort();
}

void require_inert(const char *text)
{
	AUTO(free_string) char *copy = text_copy(text);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		AUTO(free_string) char *printable = text_printable(line);
		if (!text_equal(line, printable))
			broken_promise("text is inert", line);
	}
}

struct strings input_lines(struct input input)
{
	AUTO(free_string) char *copy = text_copy(input.text);
	struct strings lines = { 0 };

	for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && (rest || line[0]);)
		strings_add(&lines, line);
	return lines;
}

unsigned input_choice(struct input input, unsigned count)
{
	return crc32(0, input.bytes, input.size) % count;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        struct FTW *place)
{
	return place->level > 0 ? remove(path) : 0;
}

void scratch_empty(void)
{
	if (scratch_is_used)
		REQUIRE(nftw(SCRATCH, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0);
	scratch_is_used = false;
}

static bool stays_inside(const char *path)
{
	return path[0] != '/' && !strstr(path, "..");
}

static void make_parents(const char *path)
{
	scratch_is_used = true;
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		AUTO(free_string) char *folder = text_copy_n(path, (size_t)(slash - path));
		mkdir(folder, 0700);
	}
}

void scratch_write(const char *path, const void *bytes, size_t size)
{
	make_parents(path);
	AUTO(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
	if (fd >= 0)
		REQUIRE(write_all(fd, bytes, size) == 0 && futimens(fd, long_ago) == 0);
}

char *scratch_read(const char *path)
{
	char *text = NULL;

	return read_file_at(AT_FDCWD, path, MIB, &text, NULL) == 0 ? text : text_copy("");
}

struct strings scratch_lines(const char *path)
{
	AUTO(free_string) char *text = scratch_read(path);

	return input_lines((struct input){ .text = text });
}

struct packed_files packed_files_read(const uint8_t *bytes, size_t size)
{
	const uint8_t *end = bytes + size;
	const uint8_t *heading = memmem(bytes, size, HEADING, strlen(HEADING));
	struct packed_files files = { 0 };

	while (heading && files.count < FILES_MAX) {
		const uint8_t *name = heading + strlen(HEADING);
		const uint8_t *name_end = memmem(name, end - name, HEADING_END, strlen(HEADING_END));
		if (!name_end)
			break;
		const uint8_t *content = name_end + strlen(HEADING_END);
		const uint8_t *content_end =
			memmem(content, end - content, "\n" HEADING, strlen("\n" HEADING));
		AUTO(free_string)
		char *path = text_copy_n((const char *)name, MIN(name_end - name, PATH_BYTES_MAX));
		if (stays_inside(path))
			*PUSH(&files) =
				(struct packed_file){ TAKE(path), content, (content_end ?: end) - content };
		heading = content_end ? content_end + 1 : NULL;
	}
	return files;
}

void packed_files_clear(struct packed_files *files)
{
	FOREACH(file, files)
		free(file->path);
	free(files->items);
}

static int backdate_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                          UNUSED struct FTW *place)
{
	return utimensat(AT_FDCWD, path, long_ago, AT_SYMLINK_NOFOLLOW);
}

void scratch_unpack(struct input input)
{
	AUTO(packed_files_clear) struct packed_files files = packed_files_read(input.bytes, input.size);

	FOREACH(file, &files) {
		char *mark = strstr(file->path, LINK_MARK);
		if (!mark) {
			scratch_write(file->path, file->bytes, file->size);
			continue;
		}
		const char *target = mark + strlen(LINK_MARK);
		*mark = '\0';
		make_parents(file->path);
		if ((stays_inside(target) || text_after_prefix(target, SCRATCH "/")) &&
		    symlink(target, file->path) < 0)
			continue; /* the name is taken */
	}
	REQUIRE(nftw(SCRATCH, backdate_entry, 16, FTW_PHYS | FTW_MOUNT) == 0);
}

FILE *printout_open(struct printout *printout)
{
	printout->file = open_memstream(&printout->text, &printout->size);
	REQUIRE(printout->file);
	return printout->file;
}

const char *printout_text(struct printout *printout)
{
	close_file(&printout->file);
	REQUIRE(strlen(printout->text) == printout->size);
	return printout->text;
}

void printout_clear(struct printout *printout)
{
	close_file(&printout->file);
	free_string(&printout->text);
}

size_t mutation_choice(struct mutation *mutation, size_t count)
{
	return (size_t)rand_r(&mutation->random) % count;
}

int64_t mutation_extreme(struct mutation *mutation)
{
	static const int64_t extremes[] = {
		0,         1,          2,        -1,       255,       65535,     1 << 20,       INT32_MAX,
		INT32_MIN, UINT32_MAX, 1L << 40, 1L << 62, INT64_MAX, INT64_MIN, INT64_MAX - 7,
	};

	return extremes[mutation_choice(mutation, COUNT(extremes))];
}

void mutate_bytes(struct mutation *mutation)
{
	mutation->size = LLVMFuzzerMutate(mutation->bytes, mutation->size, mutation->size_max);
}

/* For formats that are full of offsets, which nearly any insertion would spoil. */
void mutate_in_place(struct mutation *mutation)
{
	uint8_t part[32];
	size_t way = mutation_choice(mutation, 8);

	if (way == 0 || mutation->size <= sizeof(part)) {
		mutate_bytes(mutation);
		return;
	}
	/* Padding is passed over. */
	uint8_t *place = NULL;
	for (int tries = 0; tries < 16 && (!place || *place == 0); tries++)
		place = mutation->bytes + mutation_choice(mutation, mutation->size);
	size_t size = MIN(sizeof(part), (size_t)(mutation->bytes + mutation->size - place));

	if (way <= 2) {
		int64_t number = mutation_extreme(mutation);
		size_t width = (size_t)1 << mutation_choice(mutation, 4);
		memcpy(place, &number, MIN(size, width));
	} else {
		memcpy(part, place, size);
		LLVMFuzzerMutate(part, size, size);
		memcpy(place, part, size);
	}
}
