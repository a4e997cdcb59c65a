#include <spotter/checkpoint.h>

void checkpoints_find(UNUSED const struct strings *places, UNUSED struct checkpoint_survey *ret)
{
}

bool checkpoint_verify(UNUSED const char *path, UNUSED struct checkpoint *ret)
{
	return false;
}
