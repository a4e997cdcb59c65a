/* The store's answers on recurrence. */
#pragma once

#include <spotter/store.h>

/* Visits the summaries of the newest `limit` root incidents with this fingerprint, newest first. */
size_t store_each_alike(struct store *store, const char *fingerprint, size_t limit,
                        void (*visit)(const struct incident *incident, void *context), void *context);

/* The sorted names of the jobs that have run on more than one host. */
struct strings store_jobs_on_several_hosts(struct store *store);
