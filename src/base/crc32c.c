#include <spotter/base/crc32c.h>

#define CASTAGNOLI 0x82f63b78U
#define CHECKSUM_MASK 0xa282ead8U

uint32_t masked_crc32c(const uint8_t *bytes, size_t length)
{
	static uint32_t table[256];
	uint32_t crc = UINT32_MAX;

	if (table[1] == 0)
		for (uint32_t i = 0; i < COUNT(table); i++) {
			table[i] = i;
			for (int bit = 0; bit < 8; bit++)
				table[i] = table[i] >> 1 ^ (table[i] & 1 ? CASTAGNOLI : 0);
		}
	for (size_t i = 0; i < length; i++)
		crc = table[(crc ^ bytes[i]) & 0xff] ^ crc >> 8;
	crc = ~crc;
	return (crc >> 15 | crc << 17) + CHECKSUM_MASK;
}
