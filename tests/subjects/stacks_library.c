/* A library that crashes. Built with other names, it has the same layout and would give wrong answers. */
#ifndef EXPORTED
#define EXPORTED library_work
#endif

static int *volatile nowhere;

void EXPORTED(void);
void library_entry(void);

__attribute__((noinline)) static void library_private(void)
{
	*nowhere = 1;
}

__attribute__((noinline)) void EXPORTED(void)
{
	library_private();
	nowhere++;
}

void library_entry(void)
{
	EXPORTED();
	nowhere++;
}
