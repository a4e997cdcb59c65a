/* Forks a child that then waits for ever: after OpenMP, on a lock that another thread held, or on its own. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;

static __attribute__((noinline)) int count_threads(void)
{
	int count = 0;

#pragma omp parallel num_threads(2) reduction(+ : count)
	count++;
	return count;
}

static void *hold_lock(void *unused)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&held);
	pause();
	return unused;
}

static void have_lock_held(void)
{
	pthread_t thread;

	pthread_barrier_init(&held, NULL, 2);
	pthread_create(&thread, NULL, hold_lock, NULL);
	pthread_barrier_wait(&held);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	printf("step %d\n", strcmp(mode, "openmp") == 0 ? count_threads() : 1);
	fflush(stdout);
	if (strcmp(mode, "inherited") == 0)
		have_lock_held();
	if (fork() != 0)
		return wait(NULL) < 0;
	if (strcmp(mode, "openmp") == 0)
		return count_threads();
	if (strcmp(mode, "own") == 0)
		have_lock_held();
	return pthread_mutex_lock(&lock);
}
