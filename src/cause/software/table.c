#include "../rules.h"

const struct cause_rule software_rules[] = {
	{ 0 },
};
