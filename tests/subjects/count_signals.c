/* count_signals handler|sigwait COUNTED LAST: says how often COUNTED arrived before LAST did. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile sig_atomic_t received;

static void note(int number)
{
	received = number;
}

static int next_by_handler(const sigset_t *wanted)
{
	(void)wanted;
	sigset_t none;
	sigemptyset(&none);
	received = 0;
	while (!received)
		sigsuspend(&none);
	return received;
}

static int next_by_sigwait(const sigset_t *wanted)
{
	int number = 0;
	sigwait(wanted, &number);
	return number;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	int counted = atoi(argv[2]);
	int last = atoi(argv[3]);
	sigset_t wanted;
	sigemptyset(&wanted);
	sigaddset(&wanted, counted);
	sigaddset(&wanted, last);
	sigprocmask(SIG_BLOCK, &wanted, NULL);

	int (*next)(const sigset_t *) = next_by_sigwait;
	if (strcmp(argv[1], "handler") == 0) {
		struct sigaction action = { .sa_handler = note, .sa_mask = wanted };
		sigaction(counted, &action, NULL);
		sigaction(last, &action, NULL);
		next = next_by_handler;
	}

	setlinebuf(stdout);
	puts("ready");
	int count = 0;
	while (next(&wanted) == counted)
		printf("received %d\n", ++count);
	printf("total %d\n", count);
	return 0;
}
