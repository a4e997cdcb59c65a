#pragma once

#include <spotter/service.h>

/* The file that the unit names in SPOTTER_END_NOTE, or NULL. */
const char *manager_end_note(void);
