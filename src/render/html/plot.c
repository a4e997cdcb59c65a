#include "plot.h"

/* Keeps the sums below from overflowing, whatever a job printed as its step. */
#define LARGEST (INT64_MAX / 16)

static struct axis axis_on_ticks(int64_t low, int64_t high, int64_t stride)
{
	low -= (low % stride + stride) % stride;
	return (struct axis){
		.low = low,
		.high = low + MAX((high - low + stride - 1) / stride, 1) * stride,
		.stride = stride,
	};
}

static int64_t within_reach(int64_t value)
{
	return MAX(MIN(value, LARGEST), -LARGEST);
}

/* The least of 1, 2, 5, 10, 20... that is at least `least`. */
static int64_t round_stride(int64_t least)
{
	int64_t power = 1;

	while (5 * power < least)
		power *= 10;
	if (power >= least)
		return power;
	return 2 * power >= least ? 2 * power : 5 * power;
}

struct axis axis_of_counts(int64_t low, int64_t high, int64_t ticks)
{
	low = within_reach(low);
	high = within_reach(high);
	return axis_on_ticks(low, high, round_stride((high - low + ticks - 1) / ticks));
}

struct axis axis_of_bytes(int64_t high, int64_t ticks)
{
	int64_t stride = 1;

	high = within_reach(high);
	while (stride * ticks < high)
		stride *= 2;
	return axis_on_ticks(0, high, stride);
}

struct axis axis_of_duration(usec_t high, int64_t ticks)
{
	static const usec_t strides[] = {
		SECOND,     2 * SECOND, 5 * SECOND,  10 * SECOND, 30 * SECOND, MINUTE,
		2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR,        2 * HOUR,
		3 * HOUR,   6 * HOUR,   12 * HOUR,   DAY,
	};

	high = within_reach(high);
	FOREACH_ARRAY(stride, strides)
		if (*stride * ticks >= high)
			return axis_on_ticks(0, high, *stride);
	return axis_on_ticks(0, high, round_stride(high / DAY / ticks + 1) * DAY);
}

double axis_percent(const struct axis *axis, int64_t value)
{
	if (value <= axis->low || value >= axis->high)
		return value <= axis->low ? 0 : 100;
	return 100 * ((double)value - (double)axis->low) / ((double)axis->high - (double)axis->low);
}
