/* Which data a failure was about. */
#pragma once

#include <spotter/model.h>

void dataset_examine(struct incident *incident);
