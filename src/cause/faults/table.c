#include "../rules.h"

const struct cause_rule fault_rules[] = {
	{ 0 },
};
