/* Crashes with the shape of stack that its first argument names, always under outer() and main(). */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define THREAD_COUNT 100

static int *volatile nowhere;
static volatile size_t length = 100;
static volatile size_t sink; /* written after a call, so that the call keeps its frame */
static char **arguments;
static pthread_barrier_t started;

KEPT static void inner(void)
{
	*nowhere = 1; /* line: inner */
}

static inline __attribute__((always_inline)) void folded(void)
{
	inner(); /* line: folded */
	sink++;
}

KEPT static void plain(void)
{
	folded(); /* line: plain */
	sink++;
}

KEPT static void handler(int number)
{
	inner();
	sink += number;
}

KEPT static void in_handler(void)
{
	static char stack[1 << 16];
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1,
	          &(struct sigaction){ .sa_handler = handler, .sa_flags = arguments[0] ? SA_ONSTACK : 0 },
	          NULL);
	raise(SIGUSR1);
	sink++;
}

KEPT static void recurse(void)
{
	if (length)
		recurse();
	sink++;
}

KEPT static void call_address(void)
{
	((void (*)(void))strtoull(arguments[0], NULL, 0))();
	sink++;
}

KEPT static void call_data(void)
{
	((void (*)(void))malloc(length))();
	sink++;
}

KEPT static void call_generated(void)
{
	/* push %rbp; mov %rsp,%rbp; push $0; ud2 */
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0x6a, 0x00, 0x0f, 0x0b };
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
	                  -1, 0);
	((void (*)(void))memcpy(page, code, sizeof(code)))();
	sink++;
}

KEPT static void smash(void)
{
	((volatile uint64_t *)__builtin_frame_address(0))[1] = strtoull(arguments[0], NULL, 0);
	inner();
	sink++;
}

KEPT static void in_vdso(void)
{
	sink += clock_getres(CLOCK_MONOTONIC, (struct timespec *)(nowhere + 2));
}

KEPT static void in_memcpy(void)
{
	memcpy(nowhere, arguments, length);
	sink++;
}

#ifndef STATIC
/* Wheels built for old systems call this version, which is a stub in front of another function. */
void *old_memcpy(void *to, const void *from, size_t size);
__asm__(".symver old_memcpy, memcpy@GLIBC_2.2.5");

KEPT static void in_old_memcpy(void)
{
	old_memcpy(nowhere, arguments, length);
	sink++;
}
#endif

KEPT static void in_strlen(void)
{
	sink += strlen((char *)nowhere);
}

KEPT static void in_fseek(void)
{
	sink += fseek((FILE *)nowhere, 0, SEEK_END);
}

#ifndef STATIC
/* Loads a library, runs a shell command, then calls into the library. */
KEPT static void in_library(void)
{
	void (*entry)(void) = (void (*)(void))dlsym(dlopen(arguments[0], RTLD_NOW), "library_entry");
	if (system(arguments[1]) == 0)
		entry();
	sink++;
}
#endif

KEPT static void *idle(void *unused)
{
	pthread_setname_np(pthread_self(), "idler");
	pthread_barrier_wait(&started);
	while (length)
		pause();
	return unused;
}

KEPT static void among_threads(void)
{
	pthread_t thread;
	pthread_barrier_init(&started, NULL, THREAD_COUNT + 1);
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_create(&thread, NULL, idle, NULL);
	pthread_barrier_wait(&started);
	inner();
	sink++;
}

#define SHAPE(function)             \
	{                           \
#function, function \
	}

static const struct {
	const char *name;
	void (*run)(void);
} shapes[] = {
	SHAPE(plain),      SHAPE(in_handler),     SHAPE(recurse),  SHAPE(call_address),
	SHAPE(call_data),  SHAPE(call_generated), SHAPE(smash),    SHAPE(in_vdso),
	SHAPE(in_memcpy),  SHAPE(in_strlen),      SHAPE(in_fseek), SHAPE(among_threads),
#ifndef STATIC
	SHAPE(in_library), SHAPE(in_old_memcpy),
#endif
};

KEPT static void outer(const char *name)
{
	for (size_t i = 0; i < sizeof(shapes) / sizeof(shapes[0]); i++)
		if (strcmp(shapes[i].name, name) == 0)
			shapes[i].run();
	sink++;
}

int main(int count, char **words)
{
	arguments = words + 2;
	if (count > 1)
		outer(words[1]);
	return 2;
}
