/* The checksum of LevelDB's tables and of TFRecord. */
#pragma once

#include <spotter/base.h>

uint32_t masked_crc32c(const uint8_t *bytes, size_t length);
