/* Memory, descriptors and free space during an attempt, and what the kernel logged. */
#pragma once

#include <spotter/model.h>

struct resource_facts {
	struct maybe memory_limit;
};
