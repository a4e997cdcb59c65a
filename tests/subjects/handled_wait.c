/* A handler ends a wait, and an ignored signal arrives just as it returns. Prints how the wait ended. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

enum {
	TIMEOUT_MS = 5000
};

static void raise_ignored(int number)
{
	(void)number;
	raise(SIGWINCH);
}

int main(void)
{
	struct sigaction action = { .sa_handler = raise_ignored };
	struct epoll_event event;
	sigset_t handled, none;

	sigemptyset(&none);
	sigemptyset(&handled);
	sigaddset(&handled, SIGUSR1);
	sigaddset(&action.sa_mask, SIGWINCH);
	sigaction(SIGUSR1, &action, NULL);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	raise(SIGUSR1);
	puts(epoll_pwait(epoll_create1(0), &event, 1, TIMEOUT_MS, &none) < 0 ? strerror(errno) : "expired");
	return 0;
}
