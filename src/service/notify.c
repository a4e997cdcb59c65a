/* Notices to systemd. A lost one is not worth a word: the job goes on regardless. */
#include <systemd/sd-daemon.h>

#include <spotter/service.h>

bool service_is_managed(void)
{
	const char *socket = getenv("NOTIFY_SOCKET");
	int64_t main_pid = 0;

	if (!socket || *socket == '\0')
		return false;
	/* The socket is inherited by all that a unit starts. Since version 248, systemd says whom it meant.
	 */
	return parse_integer(getenv("SYSTEMD_EXEC_PID"), &main_pid) < 0 || main_pid == getpid();
}

void service_notify(const char *notice)
{
	sd_notify(false, notice);
}
