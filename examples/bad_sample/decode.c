/* A sample is the offset of its pixels, then the pixels. The decoder trusts the offset, which is the bug. */
#include <stdint.h>
#include <string.h>

enum {
	PIXELS = 16
};

static double sum_pixels(const uint8_t *pixels)
{
	double sum = 0;
	for (int i = 0; i < PIXELS; i++)
		sum += pixels[i];
	return sum;
}

double mean_brightness(const uint8_t *sample)
{
	int64_t offset;
	memcpy(&offset, sample, sizeof offset);
	return sum_pixels(sample + offset) / PIXELS / UINT8_MAX;
}
