#include <spotter/base.h>

int main(void)
{
	puts(PACKAGE_STRING);
	return 0;
}
