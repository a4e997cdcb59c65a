/* timed_wait CALL SIGNAL: makes a call that should time out, under an endless stream of an ignored signal. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
	TIMEOUT_MS = 300,
	CLOCK_TICK_MS = 10, /* socket timeouts are counted in ticks */
	SIGNAL_INTERVAL_US = 5000,
};

static const struct timespec timeout = { .tv_nsec = TIMEOUT_MS * 1000000L };

static bool epoll_wait_expires(void)
{
	struct epoll_event event;
	return epoll_wait(epoll_create1(0), &event, 1, TIMEOUT_MS) == 0;
}

static bool epoll_pwait_expires(void)
{
	struct epoll_event event;
	sigset_t none;
	sigemptyset(&none);
	return epoll_pwait(epoll_create1(0), &event, 1, TIMEOUT_MS, &none) == 0;
}

static bool sigtimedwait_expires(void)
{
	sigset_t never_sent;
	sigemptyset(&never_sent);
	sigaddset(&never_sent, SIGUSR2);
	return sigtimedwait(&never_sent, NULL, &timeout) < 0 && errno == EAGAIN;
}

static bool recv_expires(void)
{
	int ends[2];
	char byte;
	struct timeval limit = { .tv_usec = TIMEOUT_MS * 1000L };
	return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
	       setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0 &&
	       recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN;
}

static bool poll_expires(void)
{
	return poll(NULL, 0, TIMEOUT_MS) == 0;
}

static bool nanosleep_expires(void)
{
	return nanosleep(&timeout, NULL) == 0;
}

static const struct {
	const char *name;
	bool (*expires)(void);
} calls[] = {
	{ "epoll_wait", epoll_wait_expires },
	{ "epoll_pwait", epoll_pwait_expires },
	{ "sigtimedwait", sigtimedwait_expires },
	{ "recv", recv_expires },
	{ "poll", poll_expires },
	{ "nanosleep", nanosleep_expires },
};

static long milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void try_call(bool (*expires)(void))
{
	long start = milliseconds();
	if (!expires())
		puts(strerror(errno));
	else
		puts(milliseconds() - start < TIMEOUT_MS - CLOCK_TICK_MS ? "early" : "expired");
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	signal(SIGUSR1, SIG_IGN);
	pid_t waiter = getpid();
	if (fork() == 0) {
		while (getppid() == waiter && kill(waiter, atoi(argv[2])) == 0)
			usleep(SIGNAL_INTERVAL_US);
		return 0;
	}
	for (size_t i = 0; i < sizeof calls / sizeof calls[0]; i++)
		if (strcmp(calls[i].name, argv[1]) == 0)
			try_call(calls[i].expires);
	return 0;
}
