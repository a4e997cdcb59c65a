/* Axes for inline SVG. Places are percentages, so a plot fits any width while its text keeps its size. */
#pragma once

#include <spotter/base.h>

struct axis {
	int64_t low;
	int64_t high;
	int64_t stride; /* between ticks, which lie at its multiples */
};

/* These three cover low..high with at most about `ticks` strides, and end on ticks. */
struct axis axis_of_counts(int64_t low, int64_t high, int64_t ticks);
struct axis axis_of_bytes(int64_t high, int64_t ticks);
struct axis axis_of_duration(usec_t high, int64_t ticks);
/* From 0 at `low` to 100 at `high`, and never beyond. */
double axis_percent(const struct axis *axis, int64_t value);
