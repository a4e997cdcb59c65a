/* Dies in the way that its first argument names. */
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define WAY(name) __attribute__((noinline)) void name(__attribute__((unused)) const char *argument)

static volatile int zero, minus_one = -1, sink;
static int *volatile nowhere;

WAY(null_read)
{
	sink = nowhere[2];
}

WAY(null_call)
{
	void (*volatile function)(void) = NULL;
	function();
	sink = 1;
}

WAY(wild_read)
{
	nowhere = (int *)strtoull(argument, NULL, 0);
	sink = *nowhere;
}

WAY(wild_call)
{
	((void (*)(void))strtoull(argument, NULL, 0))();
	sink = 1;
}

WAY(constant_write)
{
	*(volatile char *)"constant" = 0;
}

#ifdef __x86_64__
WAY(misaligned)
{
	static _Alignas(16) char bytes[32];
	__asm__ volatile("movaps (%0), %%xmm0" : : "r"(bytes + 4) : "xmm0");
}
#endif

WAY(raised)
{
	raise((int)strtol(argument, NULL, 10));
}

static char *guarded_page(void)
{
	char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(pages + PAGE, PAGE, PROT_NONE);
	memset(pages, 'x', PAGE);
	snprintf(pages + PAGE - 10, 10, " last row");
	pages[PAGE - 1] = '.';
	return pages;
}

WAY(overrun_read)
{
	static char copy[2 * PAGE];
	memcpy(copy, guarded_page(), sizeof(copy) + zero);
	sink = (unsigned char)copy[zero];
}

WAY(overrun_write)
{
	for (volatile char *byte = guarded_page();; byte++)
		*byte = 0;
}

WAY(recurse)
{
	volatile char room[256] = { 0 };
	if (!zero)
		recurse(argument);
	sink = (unsigned char)room[0];
}

static void *recurse_there(void *argument)
{
	recurse(argument);
	return NULL;
}

WAY(recurse_in_thread)
{
	pthread_t thread;
	pthread_create(&thread, NULL, recurse_there, NULL);
	pthread_join(thread, NULL);
}

WAY(huge_frame)
{
	volatile char room[64 << 20];
	room[zero] = 1;
	sink = (unsigned char)room[zero];
}

WAY(smash_heap)
{
	char *volatile block = malloc(PAGE);
	memset(block, 0xff, 2 * PAGE + zero);
	block = malloc(8 * PAGE);
}

WAY(smash_free_list)
{
	char *volatile block = malloc(PAGE);
	nowhere = malloc(PAGE);
	free(block);
	memset(block, 0, 16 + zero);
	block = malloc(PAGE);
}

WAY(divide)
{
	sink = 7 / zero;
}

WAY(divide_too_large)
{
	sink = (INT_MIN + zero) / minus_one;
}

WAY(failed_assert)
{
	assert(zero == 3);
}

WAY(abort_long_after)
{
	fprintf(stderr, "%s\nstep 1\nstep 2\nstep 3\n", argument);
	abort();
}

WAY(foreign_instruction)
{
#ifdef __aarch64__
	__asm__ volatile(".arch_extension sve\n\tadd z0.s, z0.s, z0.s");
#else
	/* No processor has both. */
	__asm__ volatile("vprotb $1, %xmm0, %xmm0\n\tvpaddd %zmm0, %zmm0, %zmm0");
#endif
}

WAY(trap)
{
	__builtin_trap();
}

WAY(read_unopened)
{
	char path[256], line[64];
	snprintf(path, sizeof(path), "%s/labels.txt", argument);
	sink = fgets(line, sizeof(line), fopen(path, "r")) != NULL;
}

WAY(probe_then_null)
{
	sink = open("settings/overrides.json", O_RDONLY);
	null_read(argument);
}

static char *map_file(const char *path, size_t size, size_t size_after)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);
	sink = ftruncate(fd, (off_t)size);
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	sink = ftruncate(fd, (off_t)size_after);
	return bytes;
}

WAY(read_truncated)
{
	sink = (unsigned char)map_file(argument, 8 * PAGE, PAGE)[3 * PAGE + 5];
}

WAY(fill_mapping)
{
	char *bytes = map_file(argument, 1024 * PAGE, 1024 * PAGE);
	unlink(argument);
	memset(bytes, 1, 1024 * PAGE);
}

WAY(abort_at_cursor)
{
	char *volatile cursor = map_file(argument, 8 * PAGE, 8 * PAGE) + 12345;
	if (cursor)
		abort();
}

/* The argument is a shell command that changes the library. */
WAY(call_library_after)
{
	int (*answer)(void) = (int (*)(void))dlsym(dlopen("./libanswer.so", RTLD_NOW), "answer");
	sink = system(argument); /* NOLINT(cert-env33-c) */
	sink = answer();
	null_read(argument);
}

static void fault_now(void)
{
	null_read(NULL);
}

WAY(fault_at_exit)
{
	fprintf(stderr, "%s\n", argument);
	atexit(fault_now);
}

int main(int count, char **arguments)
{
	void (*way)(const char *) = (void (*)(const char *))dlsym(RTLD_DEFAULT, arguments[1]);
	way(count > 2 ? arguments[2] : "");
	return 0;
}
