/* Faults at address 0x10 in a thread named "loader", under the handler that its argument names. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define PAGE 4096

static char *volatile bad = (char *)0x10;
static volatile int sink;
static sigjmp_buf recovery;
static char *guarded;

KEPT static void touch(char *address)
{
	*(volatile char *)address = 1;
}

KEPT static void second_fault(int number)
{
	bad[0x10] = (char)number;
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void fault_again(int number)
{
	signal(number, SIG_DFL);
}

/* As glog does. The signal is blocked here, so another thread takes it. */
static void kill_process(int number)
{
	signal(number, SIG_DFL);
	kill(getpid(), number);
	for (;;)
		pause();
}

/* The thread then faults again while the process is being killed. */
static void kill_and_return(int number)
{
	signal(number, SIG_DFL);
	kill(getpid(), number);
}

static void call_abort(int number)
{
	sink = number;
	abort();
}

static void call_exit(int number)
{
	_exit(number + 60);
}

static void kill_outright(int number)
{
	sink = number;
	raise(SIGKILL);
}

/* A handler with no unwind information and no frame pointer. */
void opaque(int number);
#ifdef __aarch64__
__asm__(".text\nopaque: mov x29, xzr; bl abort");
#else
__asm__(".text\nopaque: xor %ebp, %ebp; push $0; call abort@PLT");
#endif

static void jump_out(int number)
{
	siglongjmp(recovery, number);
}

/* Repairs a fault on the guarded page, as a garbage collector does, and gives up on the next. */
static void repair(int number)
{
	if (sink++ == 0)
		mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
	else
		call_abort(number);
}

static void just_touch(void)
{
	touch(bad);
	sink++;
}

KEPT static void touch_twice(void)
{
	touch(guarded);
	touch(bad);
	sink++;
}

KEPT static void survive(void)
{
	if (sigsetjmp(recovery, 1) == 0)
		touch(bad);
}

KEPT static void survive_then_raise(void)
{
	survive();
	raise_again(SIGSEGV);
	sink++;
}

KEPT static void survive_then_abort(void)
{
	survive();
	abort();
}

KEPT static void survive_then_exit(void)
{
	survive();
	exit(3);
}

KEPT static void overflow(void)
{
	volatile char room[256] = { 0 };
	if (bad)
		overflow();
	sink += room[0];
}

static const struct plan {
	const char *name;
	void (*handler)(int);
	int flags;
	void (*work)(void);
} plans[] = {
	{ "none", SIG_DFL, 0, just_touch },
	{ "raise-at-once", raise_again, SA_NODEFER | SA_ONSTACK, just_touch },
	{ "raise-on-return", raise_again, 0, just_touch },
	{ "return", fault_again, 0, just_touch },
	{ "kill", kill_process, 0, just_touch },
	{ "kill-and-return", kill_and_return, 0, just_touch },
	{ "abort", call_abort, 0, just_touch },
	{ "exit", call_exit, 0, just_touch },
	{ "sigkill", kill_outright, 0, just_touch },
	{ "second-fault", second_fault, 0, just_touch },
	{ "opaque", opaque, SA_ONSTACK, just_touch },
	{ "repair", repair, 0, touch_twice },
	{ "survive", jump_out, 0, survive },
	{ "survive-raise", jump_out, 0, survive_then_raise },
	{ "survive-abort", jump_out, 0, survive_then_abort },
	{ "survive-exit", jump_out, 0, survive_then_exit },
	{ "no-room", call_abort, 0, overflow },
};

static void *loader(void *argument)
{
	static char stack[1 << 16];
	const struct plan *plan = argument;

	pthread_setname_np(pthread_self(), "loader");
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = plan->handler, .sa_flags = plan->flags }, NULL);
	plan->work();
	return NULL;
}

int main(int count, char **words)
{
	guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; count > 1 && i < sizeof(plans) / sizeof(plans[0]); i++) {
		pthread_t thread;
		if (strcmp(plans[i].name, words[1]) == 0 &&
		    pthread_create(&thread, NULL, loader, (void *)&plans[i]) == 0)
			return pthread_join(thread, NULL);
	}
	return 2;
}
