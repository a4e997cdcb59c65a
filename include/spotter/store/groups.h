/* The store's answers on recurrence. */
#pragma once

#include <spotter/store.h>

/* The sorted names of the jobs that have run on more than one host. */
struct strings store_jobs_on_several_hosts(struct store *store);
