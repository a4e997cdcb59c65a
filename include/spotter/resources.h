/* Memory, descriptors, free space and the kernel log. */
#pragma once

#include <spotter/model.h>

void resources_examine(struct incident *incident);
