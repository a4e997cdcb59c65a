/*
 * storms KIND COUNT: a job that is hard on a tracer. Each prints what it saw, for comparison with a bare run.
 *
 *   threads   COUNT threads wait. A byte of input then ends the job: 'c' by a crash in the last thread.
 *   forks     Rounds of COUNT children, which exit, fail, execute or are killed. A byte of input starts each.
 *   signals   Rounds of COUNT numbered real-time signals from each of several children, likewise.
 *   faults    Survives COUNT faults at many places, and then has a real one.
 *   flood     Writes COUNT MiB with no newline, and crashes.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT_ONCE 64
#define SENDERS 4
#define PAGE 65536

static int *volatile nowhere;

__attribute__((noinline)) static void real_fault(void)
{
	*nowhere = 1;
}

static bool next_round(void)
{
	return getchar() != EOF;
}

static pthread_barrier_t gathered;

__attribute__((noinline)) static void *wait_for_ever(void *unused)
{
	pthread_barrier_wait(&gathered);
	for (;;)
		pause();
	return unused;
}

static void *end_the_job(void *unused)
{
	pthread_barrier_wait(&gathered);
	printf("ready %d\n", getpid());
	if (getchar() == 'c')
		real_fault();
	exit(0);
	return unused;
}

static void threads(int count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_barrier_init(&gathered, NULL, (unsigned)count);
	for (int i = 1; i < count; i++)
		if (pthread_create(&thread, &small, i < count - 1 ? wait_for_ever : end_the_job, NULL) != 0)
			exit(2);
	wait_for_ever(NULL);
}

static _Noreturn void be_child(int number)
{
	if (number % 16 == 0)
		execl("/bin/true", "true", NULL);
	if (number % 16 == 1)
		raise(SIGTERM);
	if (number % 16 == 2 && fork() == 0)
		_exit(0); /* an orphan */
	_exit(number % 4);
}

static void forks(int count)
{
	for (int round = 1; next_round(); round++) {
		long sum = 0;
		for (int begun = 0, ended = 0, status; ended < count;)
			if (begun < count && begun - ended < AT_ONCE) {
				pid_t child = fork();
				if (child == 0)
					be_child(begun);
				if (child < 0)
					exit(2);
				begun++;
			} else if (wait(&status) > 0) {
				sum += status;
				ended++;
			} else {
				exit(2);
			}
		printf("round %d: the statuses add up to %ld\n", round, sum);
	}
}

static pid_t senders[SENDERS];
static volatile int expected[SENDERS], received, wrong;

static void receive(int number, siginfo_t *info, void *context)
{
	int sender = info->si_value.sival_int % SENDERS;

	(void)number, (void)context;
	wrong += info->si_value.sival_int / SENDERS != expected[sender]++ || info->si_pid != senders[sender];
	received++;
}

/* The parent is named beforehand: were it to die, getppid() would name a process outside the test. */
static _Noreturn void send_all(pid_t parent, int sender, int count)
{
	for (int i = 0; i < count; i++) {
		while (sigqueue(parent, SIGRTMIN, (union sigval){ .sival_int = i * SENDERS + sender }) < 0) {
			if (errno != EAGAIN || getppid() != parent)
				_exit(2);
			sched_yield();
		}
		kill(parent, SIGWINCH);
	}
	_exit(0);
}

static void signals(int count)
{
	pid_t self = getpid();
	sigset_t only, none;

	sigemptyset(&none);
	sigemptyset(&only);
	sigaddset(&only, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &only, NULL);
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_sigaction = receive, .sa_flags = SA_SIGINFO }, NULL);
	/* Only its own share of the queue that all the user's processes have. */
	setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 4096, 4096 });
	for (int round = 1; next_round(); round++) {
		received = 0;
		for (int i = 0; i < SENDERS; i++) {
			expected[i] = 0;
			if ((senders[i] = fork()) == 0)
				send_all(self, i, count);
		}
		while (received < SENDERS * count)
			sigsuspend(&none);
		while (wait(NULL) > 0)
			;
		printf("round %d: %d signals, %d out of order\n", round, received, wrong);
	}
}

static char *guarded;

static void unprotect(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (info->si_addr == guarded)
		mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
	else
		signal(number, SIG_DFL);
}

__attribute__((noinline)) static int survived_fault(int depth)
{
	volatile int result = depth > 0 ? survived_fault(depth - 1) : (*(volatile char *)guarded = 1);
	return result;
}

static void faults(int count)
{
	guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = unprotect, .sa_flags = SA_SIGINFO }, NULL);
	for (int round = 1; next_round(); round++) {
		int survived = 0;
		for (int i = 0; i < count; i++) {
			survived += survived_fault(i % 61);
			mprotect(guarded, PAGE, PROT_NONE);
		}
		printf("round %d: survived %d\n", round, survived);
	}
	real_fault();
}

static void flood(int mebibytes)
{
	static char block[1 << 20];

	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = (char)('a' + i % 23);
	for (int i = 0; i < mebibytes; i++)
		fwrite(block, 1, sizeof(block), stdout);
	fflush(stdout);
	fputs("flooded\n", stderr);
	getchar();
	real_fault();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(int count);
	} kinds[] = { { "threads", threads },
		      { "forks", forks },
		      { "signals", signals },
		      { "faults", faults },
		      { "flood", flood } };

	setlinebuf(stdout);
	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(*kinds); i++)
		if (strcmp(argv[1], kinds[i].name) == 0) {
			kinds[i].run(atoi(argv[2]));
			return 0;
		}
	return 2;
}
