/* Prints what a program was started with, and whether it is traced. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static const char *const labels[] = { "Name:", "TracerPid:", "SigBlk:", "CapPrm:" };
	FILE *status = fopen("/proc/self/status", "r");
	const char *note = getenv("NOTE");
	char line[256];

	if (!status)
		return 2;
	while (fgets(line, sizeof(line), status))
		for (size_t i = 0; i < sizeof(labels) / sizeof(*labels); i++)
			if (strncmp(line, labels[i], strlen(labels[i])) == 0)
				fputs(line, stdout);
	fclose(status);
	printf("Ids:\t%u %u\nNote:\t%s\nArguments:\t", geteuid(), getegid(), note ? note : "");
	for (int i = 0; i < argc; i++)
		printf("[%s]", argv[i]);
	puts("");
	return 0;
}
