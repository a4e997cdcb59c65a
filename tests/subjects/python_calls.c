/* A library for ctypes: calls back into Python, and faults in several ways. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static int *volatile nowhere;
static void (*python_handler)(void);

__attribute__((noinline)) int call_back(int (*callback)(void))
{
	return callback() + 1;
}

__attribute__((noinline)) void fault(void)
{
	*nowhere = 1;
}

/* No unwinder gets past this frame. */
__attribute__((noinline)) void fault_without_a_way_back(void)
{
	*((void *volatile *)__builtin_frame_address(0) + 1) = (void *)0x1234;
	*nowhere = 1;
}

static void handle(int number)
{
	(void)number;
	python_handler();
}

void handle_faults_with(void (*handler)(void))
{
	python_handler = handler;
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handle }, NULL);
}
