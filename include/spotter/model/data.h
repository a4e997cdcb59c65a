/* Which data the failing code was working on, and how sure that is. */
#pragma once

#include <spotter/model.h>

struct data_facts {
	struct strings notes;
};
