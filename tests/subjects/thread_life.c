/*
 * thread_life crowd|churn|leader-exits|exec [COMMAND...]: the ways in which threads come and go.
 * The last thread to act runs COMMAND, or crashes if it is "crash". With none, the program exits 0.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	CROWD = 400,
	STACK_SIZE = 256 * 1024,
};

static char **command;
static pthread_t leader;
static int *volatile nowhere;

__attribute__((noinline)) static void *act(void *unused)
{
	pthread_setname_np(pthread_self(), "actor");
	printf("%d %d\n", getpid(), gettid());
	fflush(stdout);
	if (!command[0])
		exit(0);
	if (strcmp(command[0], "crash") == 0)
		*nowhere = 1;
	execvp(command[0], command);
	return unused;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void *leave(void *unused)
{
	return unused;
}

static void *act_after_leader(void *unused)
{
	pthread_join(leader, NULL);
	return act(unused);
}

static pthread_t start(void *(*body)(void *))
{
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (pthread_create(&thread, &attributes, body, NULL) != 0)
		exit(3);
	return thread;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	command = argv + 2;
	leader = pthread_self();
	if (strcmp(argv[1], "leader-exits") == 0) {
		start(act_after_leader);
		pthread_exit(NULL);
	}
	for (int i = 0; i < CROWD; i++) {
		if (strcmp(argv[1], "crowd") == 0)
			start(idle);
		if (strcmp(argv[1], "churn") == 0)
			pthread_join(start(leave), NULL);
	}
	pthread_join(start(act), NULL);
	return 4;
}
