/*
 * backoff.c
 *	  Delays that double.
 */
#include "postgres.h"

#include "rules/backoff.h"

constexpr int64 QUICKEST_BASE = SWR_SECONDS(1);
constexpr int64 LONGEST_DEFAULT_BASE = 15 * USECS_PER_MINUTE;
constexpr int64 LONGEST_DEFAULT_MAX = USECS_PER_DAY;

SwrBackoff
swr_backoff_resolve(SwrBackoff backoff, int64 ttl)
{
	if (backoff.base == SWR_BACKOFF_BY_TTL)
		backoff.base = Min(Max(ttl, QUICKEST_BASE), LONGEST_DEFAULT_BASE);
	if (backoff.max == SWR_BACKOFF_BY_TTL)
		backoff.max = Max(Min(ttl, LONGEST_DEFAULT_MAX), backoff.base);
	return backoff;
}

/* min(max, base * 2^(failures - 1)), for any count. */
int64
swr_backoff_cap(int64 base, int64 max, int failures)
{
	int doublings = Min(Max(failures, 1) - 1, 63);

	return base > max >> doublings ? max : (int64) ((uint64) base << doublings);
}

/* Uniform in [cap / 2, cap] for "random" uniform in [0, 1). */
int64
swr_backoff_delay(int64 base, int64 max, int failures, double random)
{
	int64 cap = swr_backoff_cap(base, max, failures);
	int64 half = cap / 2;

	return cap - Min((int64) ((double) half * random), half);
}

/*
 * Returns when the backoff after a failure ends.  "needed_at" is when the key runs out of anything
 * to serve, which may be past, or SWR_NEVER if the failure is not a passing one.  From then on the
 * delays start from one second.
 */
TimestampTz
swr_backoff_end(SwrBackoff backoff, int failures, TimestampTz needed_at, double random,
				TimestampTz now)
{
	TimestampTz usual =
		swr_clock_add(now, swr_backoff_delay(backoff.base, backoff.max, failures, random));
	TimestampTz quick = swr_clock_add(
		now, swr_backoff_delay(Min(backoff.base, QUICKEST_BASE), backoff.max, failures, random));

	return Min(usual, Max(quick, needed_at));
}
