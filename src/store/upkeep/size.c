/* Sizes: as people type them, and as the history has them. */
#include <ctype.h>
#include <sys/stat.h>

#include "internal.h"

#define DEFAULT_CAP ((int64_t)(KIB * MIB))
#define LARGEST_SIZE 1e18

int upkeep_parse_size(const char *text, int64_t *ret)
{
	static const char units[] = "KMGT";
	AUTO(free_string) char *number = text_copy_n(text, strspn(text, "0123456789."));
	char *end = NULL;

	if (text_equal(text, "unlimited")) {
		*ret = SIZE_UNLIMITED;
		return 0;
	}
	double size = strtod(number, &end);
	text += strlen(number);
	text += strspn(text, " ");
	const char *unit = *text != '\0' ? strchr(units, toupper((unsigned char)*text)) : NULL;
	if (unit) {
		size *= (double)(INT64_C(1) << (10 * (unit - units + 1)));
		text += text[1] == 'i' ? 2 : 1;
	}
	if (*end != '\0' || (*text != '\0' && strcasecmp(text, "B") != 0) || size < 1 || size > LARGEST_SIZE)
		return -EINVAL;
	*ret = (int64_t)size;
	return 0;
}

int64_t upkeep_cap(void)
{
	const char *text = getenv(SIZE_VARIABLE);
	int64_t cap = 0;

	return text && upkeep_parse_size(text, &cap) == 0 ? cap : DEFAULT_CAP;
}

int64_t path_bytes(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

int64_t folder_bytes(const char *directory, const char *suffix)
{
	AUTO(strings_clear) struct strings paths = { 0 };
	int64_t bytes = 0;

	directory_list(directory, suffix, &paths);
	FOREACH(path, &paths)
		bytes += path_bytes(*path);
	return bytes;
}

struct history_size store_size(const struct store *store)
{
	struct history_size size = { 0 };

	FOREACH(source, &store->sources) {
		AUTO(strings_clear) struct strings waiting = { 0 };
		bool is_spool = directory_list(source->path, ".json", &waiting) == 0;

		size.files += !is_spool;
		size.spooled += (int64_t)waiting.count;
		size.bytes += is_spool ? folder_bytes(source->path, ".json") : path_bytes(source->path);
	}
	return size;
}
