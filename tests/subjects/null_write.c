/* The plainest crash. */
static int *volatile nowhere;

__attribute__((noinline)) static void write_to_null(void)
{
	*nowhere = 1;
}

int main(void)
{
	write_to_null();
	return 0;
}
