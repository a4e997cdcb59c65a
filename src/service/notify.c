/* Notices to systemd. A lost one is not worth a word: the job goes on regardless. */
#include <systemd/sd-daemon.h>

#include "manager.h"

#define ALIVE_NOTICES_PER_PERIOD 4

static struct {
	char *socket;
	char *end_note;
	usec_t watchdog_period;
	usec_t last_alive;
} manager;

static char *take_variable(const char *name)
{
	char *value = text_copy(getenv(name));

	unsetenv(name);
	return value;
}

bool service_is_managed(void)
{
	const char *socket = getenv("NOTIFY_SOCKET");
	int64_t main_pid = 0;
	uint64_t period = 0;

	if (!socket || *socket == '\0')
		return false;
	/* All that a unit starts inherits the socket. Since version 248, systemd says whom it meant. */
	if (parse_integer(getenv("SYSTEMD_EXEC_PID"), &main_pid) == 0 && main_pid != getpid())
		return false;

	manager.socket = take_variable("NOTIFY_SOCKET");
	manager.end_note = take_variable("SPOTTER_END_NOTE");
	if (sd_watchdog_enabled(true, &period) > 0)
		manager.watchdog_period = (usec_t)MIN(period, (uint64_t)DAY);
	return true;
}

void service_notify(const char *notice)
{
	if (!manager.socket || setenv("NOTIFY_SOCKET", manager.socket, true) < 0)
		return;
	sd_notify(true, notice);
	if (text_after_prefix(notice, SERVICE_ALIVE))
		manager.last_alive = time_monotonic();
}

usec_t service_alive_interval(void)
{
	return manager.watchdog_period / ALIVE_NOTICES_PER_PERIOD;
}

usec_t service_last_alive(void)
{
	return manager.last_alive;
}

const char *manager_end_note(void)
{
	return manager.end_note;
}
