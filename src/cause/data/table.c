#include "../rules.h"

const struct cause_rule data_rules[] = {
	{ 0 },
};
