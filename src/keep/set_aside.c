#include <spotter/keep.h>

int checkpoint_set_aside(UNUSED const struct checkpoint *checkpoint, UNUSED char **ret_path)
{
	return -ENOSYS;
}
