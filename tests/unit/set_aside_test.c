#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <sys/stat.h>

#include <spotter/keep.h>

#include <cmocka.h>

static int enter_new_folder(void **state)
{
	char *folder = text_format("%s/set-aside-XXXXXX", getenv("TMPDIR") ?: "/tmp");

	*state = folder;
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *position)
{
	return remove(path);
}

static int remove_folder(void **state)
{
	AUTO(free_string) char *folder = *state;
	return chdir("/") < 0 ? -1 : nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Each file holds its first name. */
static void make(const char *path)
{
	AUTO(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	assert_int_equal(write_all(fd, path, strlen(path)), 0);
}

static void assert_holds(const char *path, const char *expected)
{
	AUTO(free_string) char *content = NULL;

	assert_int_equal(read_file_at(AT_FDCWD, path, KIB, &content, NULL), 0);
	assert_string_equal(content, expected);
}

static void assert_set_aside(const struct checkpoint *checkpoint, const char *expected)
{
	AUTO(free_string) char *path = NULL;

	assert_int_equal(checkpoint_set_aside(checkpoint, &path), 0);
	assert_string_equal(path, expected);
	assert_int_equal(access(checkpoint->path, F_OK), -1);
}

static void nothing_is_replaced(UNUSED void **state)
{
	make("last.pt");
	make("last.pt.torn");
	assert_set_aside(&(struct checkpoint){ .path = "last.pt" }, "last.pt.torn.2");
	assert_holds("last.pt.torn", "last.pt.torn");
	assert_holds("last.pt.torn.2", "last.pt");
}

static void a_folder_moves_whole(UNUSED void **state)
{
	assert_int_equal(mkdir("checkpoint-5", 0700), 0);
	make("checkpoint-5/a");
	assert_set_aside(&(struct checkpoint){ .path = "checkpoint-5/" }, "checkpoint-5.torn");
	assert_holds("checkpoint-5.torn/a", "checkpoint-5/a");
}

static void a_link_moves_and_its_target_stays(UNUSED void **state)
{
	make("a.ckpt");
	assert_int_equal(symlink("a.ckpt", "last.ckpt"), 0);
	assert_set_aside(&(struct checkpoint){ .path = "last.ckpt" }, "last.ckpt.torn");
	assert_holds("a.ckpt", "a.ckpt");
}

static void members_share_a_number(UNUSED void **state)
{
	char *members[] = { "p.index", "p.missing", "p.data" };

	make("p.index");
	make("p.data");
	make("p.data.torn");
	assert_set_aside(&(struct checkpoint){ .path = "p", .members = { members, COUNT(members) } },
	                 "p.index.torn.2");
	assert_holds("p.index.torn.2", "p.index");
	assert_holds("p.data.torn.2", "p.data");
}

static void what_is_gone_is_an_error(UNUSED void **state)
{
	char *path = NULL;
	assert_int_equal(checkpoint_set_aside(&(struct checkpoint){ .path = "gone.pt" }, &path), -ENOENT);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(nothing_is_replaced),
		IN_FOLDER(a_folder_moves_whole),
		IN_FOLDER(a_link_moves_and_its_target_stays),
		IN_FOLDER(members_share_a_number),
		IN_FOLDER(what_is_gone_is_an_error),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
