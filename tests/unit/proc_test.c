#include <fcntl.h>
#include <pty.h>
#include <setjmp.h>
#include <sys/mman.h>

#include <spotter/proc.h>

#include <cmocka.h>

static void mappings_are_parsed_and_found(UNUSED void **state)
{
	AUTO(mappings_clear) struct mappings mappings = { 0 };

	mappings_parse("1000-3000 r-xp 00002000 fe:01 77      /a b\\012c (deleted)\n"
	               "nonsense\n"
	               "5000-6000 rw-s 00000000 00:00 0 \n",
	               &mappings);
	assert_int_equal(mappings.count, 2);
	const struct mapping *code = mappings_find(&mappings, 0x2fff);
	assert_string_equal(code->path, "/a b\nc");
	assert_true(code->deleted && code->executable && !code->writable && !code->shared);
	assert_int_equal(code->offset, 0x2000);
	assert_int_equal(code->inode, 77);
	assert_null(mappings_find(&mappings, 0x3000));
	assert_string_equal(mappings_find(&mappings, 0x5000)->path, "");
}

static void memory_is_read_across_pages_but_not_past_them(UNUSED void **state)
{
	size_t page = (size_t)getpagesize();
	AUTO(close_fd) int fd = open("/proc/self/mem", O_RDONLY);
	AUTO(memory_free) struct memory *memory = memory_new(fd);
	char *area = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t start = (uintptr_t)area, word = 0;

	memcpy(area + page - 3, "across", sizeof("across"));
	munmap(area + 2 * page, page);
	assert_int_equal(memory_read_word(memory, start + 2 * page - 8, &word), 0);
	assert_int_equal(memory_read_word(memory, start + 2 * page - 7, &word), -EFAULT);
	assert_int_equal(memory_read_word(memory, UINT64_MAX - 3, &word), -EFAULT);

	AUTO(free_string) char *text = memory_read_string(memory, start + page - 3, 7);
	assert_string_equal(text, "across");
	assert_null(memory_read_string(memory, start + page - 3, 6));
	munmap(area, 2 * page);
}

static void memory_that_reads_as_zeros_counts_as_reaped(UNUSED void **state)
{
	AUTO(close_fd) int proc_dir = proc_open(getpid());
	AUTO(close_fd) int fd = openat(proc_dir, "mem", O_RDONLY);
	AUTO(close_fd) int zeros = open("/dev/zero", O_RDONLY);

	assert_false(proc_memory_was_reaped(proc_dir, fd));
	assert_true(proc_memory_was_reaped(proc_dir, zeros));
}

static void a_terminal_is_told_from_other_devices(UNUSED void **state)
{
	AUTO(close_fd) int proc_dir = proc_open(getpid());
	AUTO(close_fd) int null = open("/dev/null", O_WRONLY);
	AUTO(close_fd) int master = -1;
	AUTO(close_fd) int terminal = -1;

	assert_int_equal(openpty(&master, &terminal, NULL, NULL, NULL), 0);
	assert_true(proc_descriptor_is_terminal(proc_dir, terminal));
	assert_false(proc_descriptor_is_terminal(proc_dir, null));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mappings_are_parsed_and_found),
		cmocka_unit_test(memory_is_read_across_pages_but_not_past_them),
		cmocka_unit_test(memory_that_reads_as_zeros_counts_as_reaped),
		cmocka_unit_test(a_terminal_is_told_from_other_devices),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
