/* Another process's memory. Walks of stacks and objects make many small reads close together. */
#include <elf.h>

#include <spotter/proc.h>

#define BLOCK_BYTES (4 * KIB) /* no larger than any page, so a block is readable whole or not at all */
#define BLOCK_COUNT 251       /* prime, because the stacks of threads lie a power of two apart */
#define AUXV_BYTES_MAX (4 * KIB)
#define RANDOM_BYTES 16

struct block {
	uint64_t address;
	bool filled;
	uint8_t bytes[BLOCK_BYTES];
};

struct memory {
	memory_reader *read;
	void *context;
	int fd;
	const struct mappings *mappings;
	bool has_holes;
	struct block blocks[BLOCK_COUNT];
};

static int read_uncached(int fd, uint64_t address, void *ret, size_t length)
{
	if (address > INT64_MAX)
		return -EFAULT;
	return pread(fd, ret, length, (off_t)address) == (ssize_t)length ? 0 : -EFAULT;
}

static int read_process(void *fd, uint64_t address, void *ret, size_t length)
{
	return read_uncached(*(int *)fd, address, ret, length);
}

struct memory *memory_new_from(memory_reader *read, void *context)
{
	struct memory *memory = NEW(struct memory);
	memory->read = read;
	memory->context = context;
	return memory;
}

struct memory *memory_new(int fd)
{
	struct memory *memory = memory_new_from(read_process, NULL);
	memory->fd = fd;
	memory->context = &memory->fd;
	return memory;
}

void memory_free(struct memory **memory)
{
	free(TAKE(*memory));
}

void memory_expect(struct memory *memory, const struct mappings *mappings)
{
	memory->mappings = mappings;
}

bool memory_has_holes(const struct memory *memory)
{
	return memory->has_holes;
}

/* Wild pointers are tried all the time, and a device or a shared file may be unreadable by nature. */
static bool should_be_readable(const struct memory *memory, uint64_t address, size_t length)
{
	const struct mapping *mapping = memory->mappings ? mappings_find(memory->mappings, address) : NULL;

	return mapping && mapping->readable && !mapping->shared && length <= mapping->end - address &&
	       !text_after_prefix(mapping->path, "/dev/") && !text_after_prefix(mapping->path, "[vvar");
}

static int fetch(struct memory *memory, uint64_t address, void *ret, size_t length)
{
	int r = memory->read(memory->context, address, ret, length);

	memory->has_holes |= r < 0 && should_be_readable(memory, address, length);
	return r;
}

static const uint8_t *cached_bytes(struct memory *memory, uint64_t address, size_t *ret_available)
{
	struct block *block = &memory->blocks[address / BLOCK_BYTES % BLOCK_COUNT];
	size_t within = address % BLOCK_BYTES;

	if (!block->filled || block->address != address - within) {
		block->address = address - within;
		block->filled = fetch(memory, block->address, block->bytes, BLOCK_BYTES) == 0;
	}
	*ret_available = BLOCK_BYTES - within;
	return block->filled ? block->bytes + within : NULL;
}

int memory_read(struct memory *memory, uint64_t address, void *ret, size_t length)
{
	if (length > BLOCK_BYTES)
		return fetch(memory, address, ret, length);

	for (size_t done = 0, available = 0; done < length; done += available) {
		const uint8_t *bytes = cached_bytes(memory, address + done, &available);
		if (!bytes)
			return -EFAULT;
		memcpy((uint8_t *)ret + done, bytes, MIN(available, length - done));
	}
	return 0;
}

int memory_read_word(struct memory *memory, uint64_t address, uint64_t *ret)
{
	return memory_read(memory, address, ret, sizeof(*ret));
}

char *memory_read_string(struct memory *memory, uint64_t address, size_t limit)
{
	AUTO(buffer_clear) struct buffer text = { 0 };

	while (text.length < limit) {
		size_t available = 0;
		const uint8_t *bytes = cached_bytes(memory, address + text.length, &available);
		if (!bytes)
			return NULL;
		available = MIN(available, limit - text.length);
		size_t length = strnlen((const char *)bytes, available);
		buffer_add(&text, bytes, length);
		if (length < available)
			return buffer_take(&text);
	}
	return NULL;
}

/* The random bytes that the kernel put on the first stack at exec go with the rest. */
bool proc_memory_was_reaped(int proc_dir, int memory_fd)
{
	static const uint8_t zeros[RANDOM_BYTES];
	AUTO(free_string) char *auxv = NULL;
	size_t length = 0;

	if (memory_fd < 0 || read_file_at(proc_dir, "auxv", AUXV_BYTES_MAX, &auxv, &length) < 0)
		return false;
	for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= length; at += sizeof(Elf64_auxv_t)) {
		uint8_t bytes[RANDOM_BYTES];
		Elf64_auxv_t entry;
		memcpy(&entry, auxv + at, sizeof(entry));
		if (entry.a_type == AT_RANDOM)
			return read_uncached(memory_fd, entry.a_un.a_val, bytes, sizeof(bytes)) < 0 ||
			       memcmp(bytes, zeros, sizeof(bytes)) == 0;
	}
	return false;
}
