/* long_write write|writev|send pipe|socket: one long write, whose reader sends ignored signals. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	SIZE = 1 << 20,
	FIRST_PART = 100001,
	SECOND_PART = 7,
	READ_SIZE = 30000,
};

static unsigned char sent[SIZE];
static unsigned char received[SIZE + READ_SIZE];

static void read_and_signal(int fd)
{
	size_t total = 0;
	ssize_t length;
	while (total <= SIZE && (length = read(fd, received + total, READ_SIZE)) > 0) {
		total += length;
		kill(getppid(), SIGWINCH);
		usleep(1000);
	}
	printf("read %zu %s\n", total, memcmp(sent, received, SIZE) == 0 ? "intact" : "damaged");
}

static ssize_t write_once(const char *call, int fd)
{
	if (strcmp(call, "write") == 0)
		return write(fd, sent, SIZE);
	if (strcmp(call, "send") == 0)
		return send(fd, sent, SIZE, 0);
	struct iovec parts[] = {
		{ sent, FIRST_PART },
		{ sent + FIRST_PART, SECOND_PART },
		{ sent + FIRST_PART + SECOND_PART, SIZE - FIRST_PART - SECOND_PART },
	};
	struct iovec original[3];
	memcpy(original, parts, sizeof parts);
	ssize_t written = writev(fd, parts, 3);
	if (memcmp(original, parts, sizeof parts) != 0)
		puts("the vector was changed");
	return written;
}

int main(int argc, char **argv)
{
	int ends[2];
	if (argc != 3 ||
	    (strcmp(argv[2], "pipe") == 0 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)))
		return 2;
	for (size_t i = 0; i < SIZE; i++)
		sent[i] = i % 251;
	if (fork() == 0) {
		close(ends[1]);
		read_and_signal(ends[0]);
		return 0;
	}
	ssize_t written = write_once(argv[1], ends[1]);
	close(ends[1]);
	wait(NULL);
	printf("wrote %zd\n", written);
	return 0;
}
