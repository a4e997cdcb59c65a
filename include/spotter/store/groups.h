/* The store's answers on recurrence. */
#pragma once

#include <spotter/store.h>

/* The sorted names of the jobs that have run on more than one host. A `name` asks only about that job. */
struct strings store_jobs_on_several_hosts(struct store *store, const char *name);
