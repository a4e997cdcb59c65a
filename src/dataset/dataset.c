#include <spotter/dataset.h>

void dataset_examine(UNUSED struct incident *incident)
{
}
