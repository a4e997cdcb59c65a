#include "../rules.h"

const struct cause_rule resource_rules[] = {
	{ 0 },
};
