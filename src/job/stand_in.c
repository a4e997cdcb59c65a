#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <spotter/service.h>
#include <spotter/vitals.h>

#include "stand_in.h"

void stand_in_order(const struct stand_in_link *link, struct order order)
{
	send(link->socket, &order, sizeof(order), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void stand_in_suspend(const struct stand_in_link *link, int signal)
{
	*link->suspension = signal;
	if (signal != SIGSTOP)
		stand_in_order(link, (struct order){ .kind = ORDER_SUSPEND });
	else if (link->socket >= 0)
		kill(link->pid, SIGSTOP);
}

void stand_in_continue(const struct stand_in_link *link)
{
	if (atomic_exchange(link->suspension, 0) != 0 && link->socket >= 0)
		kill(link->pid, SIGCONT);
}

bool signal_take(siginfo_t *ret)
{
	sigset_t all;
	sigfillset(&all);
	/* The system call itself, since glibc's wrapper turns SI_TKILL into SI_USER. */
	return syscall(SYS_rt_sigtimedwait, &all, ret, &(struct timespec){ 0 }, NSIG / 8) > 0;
}

static void let_signal_act(int number)
{
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	sigprocmask(SIG_BLOCK, &only, NULL);
}

/* The stop is made pending first, so that a SIGCONT which comes after the check still cancels it. */
static void suspend(const struct stand_in_link *link)
{
	int number = *link->suspension;
	if (number == 0 || number == SIGSTOP)
		return;

	signal(number, SIG_DFL);
	raise(number);
	if (*link->suspension == 0)
		raise(SIGCONT);
	let_signal_act(number);
}

static _Noreturn void end_as(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		_exit(WEXITSTATUS(wait_status));

	/* A limit of 0 would not stop a core that goes to a pipe. */
	int number = WTERMSIG(wait_status);
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	raise(number);
	let_signal_act(number);
	/* PID 1 cannot be ended by a signal. */
	_exit(128 + number);
}

static void pass_on_signals(const struct stand_in_link *link, pid_t supervisor)
{
	for (siginfo_t info; signal_take(&info);) {
		siginfo_t child = { 0 };
		/* As PID 1 it inherits every orphan. A SIGCHLD that somebody sent may have absorbed a real
		 * one. */
		while (info.si_signo == SIGCHLD &&
		       waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid > 0 &&
		       child.si_pid != supervisor)
			waitpid(child.si_pid, NULL, 0);
		if (info.si_code > 0 ? info.si_signo != SIGCHLD
		                     : info.si_pid != supervisor && info.si_pid != getpid())
			send(link->socket, &info, sizeof(info), MSG_NOSIGNAL);
	}
}

static _Noreturn void report_lost_supervisor(pid_t supervisor)
{
	int status = worker_wait(supervisor);

	/* Whoever killed it meant the job, which has died with it. */
	if (status >= 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
		end_as(status);
	say("the supervisor failed, and the job has ended with it; this is a bug in spotter");
	_exit(EXIT_CANNOT_START);
}

static void obey(const struct stand_in_link *link, pid_t supervisor)
{
	struct order order;
	ssize_t length = recv(link->socket, &order, sizeof(order), 0);

	/* Signals that the supervisor left unread give this error once, ahead of its last order. */
	if (length < 0 && errno == ECONNRESET)
		return;
	if (length != sizeof(order))
		report_lost_supervisor(supervisor);

	switch (order.kind) {
	case ORDER_NOTICE:
		service_notify(order.text);
		break;
	case ORDER_SUSPEND:
		suspend(link);
		break;
	case ORDER_EXIT:
		/* Reaping it adds the job's CPU time to spotter's, for `time`. */
		if (!order.supervisor_lingers)
			worker_wait(supervisor);
		end_as(order.wait_status);
	}
}

static void note_descriptors(struct inheritance *inherited)
{
	AUTO(close_directory) DIR *open_fds = opendir("/proc/self/fd");

	for (struct dirent *entry; open_fds && (entry = readdir(open_fds));) {
		int64_t fd = 0;
		if (parse_integer(entry->d_name, &fd) == 0 && fd > STDERR_FILENO &&
		    fcntl((int)fd, F_GETFD) == 0)
			*PUSH(&inherited->descriptors) = (int)fd;
	}
}

/* Blocks every signal. Dispositions stay as they are, so that the job inherits them. */
static void take_inheritance(struct inheritance *inherited)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &inherited->mask);
	sigemptyset(&inherited->ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&inherited->ignored, number);
	}
	signal(SIGCHLD, SIG_DFL);

	/* A closed standard descriptor is closed for the job too, but none of spotter's may land in it. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
	note_descriptors(inherited);
}

static _Noreturn void fail_to_start(void)
{
	say_error(-errno, "cannot start the supervisor");
	termination_log_refusal(said_so_far());
	_exit(EXIT_CANNOT_START);
}

void job_run(const struct job_options *options, job_reporter report)
{
	struct inheritance inherited = { 0 };
	struct stand_in_link link = { .pid = getpid(), .parent = getppid(), .managed = service_is_managed() };
	sigset_t all;
	int ends[2];

	take_inheritance(&inherited);
	sigfillset(&all);
	int signals = signalfd(-1, &all, SFD_CLOEXEC);
	link.suspension = mmap(NULL, sizeof(*link.suspension), PROT_READ | PROT_WRITE,
	                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (signals < 0 || link.suspension == MAP_FAILED ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		fail_to_start();

	pid_t supervisor = fork();
	if (supervisor < 0)
		fail_to_start();
	link.socket = ends[supervisor == 0];
	if (supervisor == 0) {
		close(ends[0]);
		close(signals);
		supervisor_run(options, report, &inherited, &link);
	}

	/* When the job closes a pipe, its other end must see that. */
	close_other_fds((int[]){ link.socket, signals }, 2);
	replace_fd_with_null(STDIN_FILENO);
	replace_fd_with_null(STDOUT_FILENO);
	for (;;) {
		struct pollfd fds[] = { { .fd = signals, .events = POLLIN },
			                { .fd = link.socket, .events = POLLIN } };
		service_poll(fds, COUNT(fds), supervisor);
		pass_on_signals(&link, supervisor);
		if (fds[1].revents)
			obey(&link, supervisor);
	}
}
