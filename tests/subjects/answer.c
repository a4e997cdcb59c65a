/* A library that needs its relocations, and damages the heap on request. */
#include <string.h>
#include <unistd.h>

int answer(void)
{
	return getpid();
}

void scribble(char *where, size_t length)
{
	memset(where, 0x41, length);
}
