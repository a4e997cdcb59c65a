/* What the processor, the memory map and the C library had to say about a fault. */
#pragma once

#include <spotter/model.h>

struct fault_facts {
	char *instruction;
};
