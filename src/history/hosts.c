#include "hosts.h"

#define RUNS_STRUCK_MIN 3
#define RATE_RATIO_MIN 2
/* That any host at all stands out by luck. */
#define FALSE_ALARM_CHANCE 0.01

static int compare_stints(const void *a, const void *b)
{
	const struct host_stint *x = a;
	const struct host_stint *y = b;

	if (x->job != y->job)
		return x->job < y->job ? -1 : 1;
	return COMPARE(x->host, y->host);
}

/* Leaves one for each job and host. */
static void merge_stints(struct host_stints *stints)
{
	size_t kept = 0;

	SORT(stints, compare_stints);
	FOREACH(stint, stints) {
		if (kept == 0 || compare_stints(&stints->items[kept - 1], stint) != 0) {
			stints->items[kept++] = *stint;
			continue;
		}
		stints->items[kept - 1].time += stint->time;
		stints->items[kept - 1].struck += stint->struck;
		stints->items[kept - 1].runs_struck += stint->runs_struck;
	}
	stints->count = kept;
}

/* The binomial tail. Terms are relative to the likeliest one, so none overflows. 0 < chance < 1. */
static double chance_of_at_least(int64_t hits, int64_t tries, double chance)
{
	int64_t likeliest = MIN((int64_t)((double)(tries + 1) * chance), tries);
	double odds = chance / (1 - chance);
	double all = 0;
	double tail = 0;
	double term = 1;

	for (int64_t k = likeliest; k <= tries && term > 0; k++) {
		all += term;
		tail += k >= hits ? term : 0;
		term *= odds * (double)(tries - k) / (double)(k + 1);
	}
	term = 1;
	for (int64_t k = likeliest - 1; k >= 0 && term > 0; k--) {
		term *= (double)(k + 1) / (odds * (double)(tries - k));
		all += term;
		tail += k >= hits ? term : 0;
	}
	return tail / all;
}

double overview_rate_ratio(const struct overview_host *host)
{
	double here = (double)host->struck_here / host->fair_share;
	double elsewhere = (double)(host->struck_anywhere - host->struck_here) /
	                   ((double)host->struck_anywhere - host->fair_share);

	return here / elsewhere;
}

static bool stands_out(const struct overview_host *host, int64_t runs_struck, size_t hosts)
{
	if (runs_struck < RUNS_STRUCK_MIN)
		return false;

	double share = host->fair_share / (double)host->struck_anywhere;
	return share > 0 && share < 1 &&
	       (host->struck_here == host->struck_anywhere || overview_rate_ratio(host) >= RATE_RATIO_MIN) &&
	       chance_of_at_least(host->struck_here, host->struck_anywhere, share) <
	               FALSE_ALARM_CHANCE / (double)hosts;
}

/* Shares out one job's failures by the time that it ran on each host. Returns the next job's first stint. */
static size_t share_out(struct overview *overview, const struct host_stints *stints, size_t first,
                        int64_t *runs_struck)
{
	size_t end = first;
	double time = 0;
	int64_t struck = 0;

	for (; end < stints->count && stints->items[end].job == stints->items[first].job; end++) {
		time += (double)stints->items[end].time;
		struck += stints->items[end].struck;
	}
	for (size_t i = first; end - first > 1 && i < end; i++) {
		const struct host_stint *stint = &stints->items[i];
		struct overview_host *host = &overview->hosts.items[stint->host];

		host->standing = HOST_ORDINARY;
		host->struck_here += stint->struck;
		host->struck_anywhere += struck;
		host->fair_share += (double)struck * (double)stint->time / time;
		runs_struck[stint->host] += stint->runs_struck;
	}
	return end;
}

void hosts_compare(struct overview *overview, struct host_stints *stints)
{
	size_t hosts = overview->hosts.count;
	int64_t *runs_struck = allocate((hosts + 1) * sizeof(*runs_struck));

	merge_stints(stints);
	for (size_t next = 0; next < stints->count;)
		next = share_out(overview, stints, next, runs_struck);
	for (size_t i = 0; i < hosts; i++)
		if (stands_out(&overview->hosts.items[i], runs_struck[i], hosts))
			overview->hosts.items[i].standing = HOST_STANDS_OUT;
	free(runs_struck);
}
