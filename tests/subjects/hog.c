/* Takes memory until the kernel kills it. */
#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES ((size_t)1 << 20)

static void *volatile last_block;

__attribute__((noinline)) static void fill_memory(void)
{
	while ((last_block = malloc(BLOCK_BYTES)))
		memset(last_block, 1, BLOCK_BYTES);
}

int main(void)
{
	fill_memory();
	return EXIT_FAILURE;
}
