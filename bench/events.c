/* events KIND COUNT IDLE: prints the seconds that one such event takes, beside IDLE sleeping threads. */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define IDLE_STACK_BYTES ((size_t)64 * 1024)

static volatile sig_atomic_t handled;
static pthread_barrier_t all_idle;

static void count_signal(int number)
{
	handled += number == SIGUSR1;
}

static void one_signal(void)
{
	sig_atomic_t before = handled;

	if (raise(SIGUSR1) != 0 || handled != before + 1)
		errx(1, "a signal was lost");
}

static void *do_nothing(void *argument)
{
	return argument;
}

static void one_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, do_nothing, NULL) != 0 || pthread_join(thread, NULL) != 0)
		errx(1, "a thread failed");
}

static void run_child(const char *program)
{
	int status = 0;
	pid_t child = fork();

	if (child == 0)
		_exit(program ? execl(program, program, NULL) : 0);
	if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
		errx(1, "a child failed");
}

static void one_fork(void)
{
	run_child(NULL);
}

static void one_exec(void)
{
	run_child("/bin/true");
}

static void *sleep_for_good(void *argument)
{
	pthread_barrier_wait(&all_idle);
	for (;;)
		pause();
	return argument;
}

static void leave(int number)
{
	_exit(number != SIGTERM);
}

/* In a process of their own, so that they do not make a fork itself slower. Returns it. */
static pid_t start_idle_threads(unsigned count)
{
	pthread_attr_t small;
	pthread_t thread;
	int ready[2];
	char byte = 0;
	pid_t holder = pipe(ready) < 0 ? -1 : fork();

	if (holder != 0) {
		if (holder < 0 || close(ready[1]) < 0 || read(ready[0], &byte, 1) != 1)
			errx(1, "the idle threads did not start");
		return holder;
	}
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, IDLE_STACK_BYTES);
	pthread_barrier_init(&all_idle, NULL, count + 1);
	for (unsigned i = 0; i < count; i++)
		if (pthread_create(&thread, &small, sleep_for_good, NULL) != 0)
			_exit(1);
	signal(SIGTERM, leave);
	pthread_barrier_wait(&all_idle);
	if (write(ready[1], "", 1) == 1)
		pause();
	_exit(1);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*happen)(void);
	} kinds[] = {
		{ "signal", one_signal }, { "thread", one_thread }, { "fork", one_fork }, { "exec", one_exec }
	};
	void (*happen)(void) = NULL;

	for (size_t i = 0; argc == 4 && i < sizeof(kinds) / sizeof(*kinds); i++)
		if (strcmp(argv[1], kinds[i].name) == 0)
			happen = kinds[i].happen;
	if (!happen)
		errx(2, "usage: events signal|thread|fork|exec COUNT IDLE");

	long count = strtol(argv[2], NULL, 10);
	pid_t holder = start_idle_threads((unsigned)strtoul(argv[3], NULL, 10));
	signal(SIGUSR1, count_signal);
	for (long i = 0; i < count / 10; i++)
		happen();
	double started = now();
	for (long i = 0; i < count; i++)
		happen();
	printf("%.9f\n", (now() - started) / (double)count);
	kill(holder, SIGTERM);
	return waitpid(holder, NULL, 0) != holder;
}
