/* systemd, as a unit's process sees it. */
#pragma once

#include <spotter/model.h>

/* Whether a service manager started this very process, and listens for its notices. */
bool service_is_managed(void);
/* Lines of sd_notify(3), from the unit's main process. With no manager this does nothing. */
void service_notify(const char *notice);
