/* What earlier incidents with the same fingerprint have in common with this one. */
#pragma once

#include <spotter/model.h>

struct recurrence {
	int64_t count;
};
