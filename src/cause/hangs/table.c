#include "../rules.h"

const struct cause_rule hang_rules[] = {
	{ 0 },
};
