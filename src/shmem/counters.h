/*
 * counters.h
 *	  A source's statistics.
 */
#ifndef SWR_COUNTERS_H
#define SWR_COUNTERS_H

#include "miscadmin.h"
#include "port/atomics.h"

#include "base/clock.h"

constexpr int SWR_STATUS_COUNT = 6;
constexpr int SWR_AGE_BUCKETS = 11;

/* Readers count in one of several stripes, so that many cores do not fight for one cache line. */
constexpr int SWR_STRIPES = 4;

typedef enum SwrCounter
{
	SWR_COUNT_STATUS, /* one for each SwrStatus */
	SWR_COUNT_COVERING = SWR_COUNT_STATUS + SWR_STATUS_COUNT,
	SWR_COUNT_WAITS,
	SWR_COUNT_CAPPED,
	SWR_COUNT_AGE_MILLISECONDS,
	SWR_COUNT_AGE, /* one for each bucket */
	SWR_COUNT_FETCHES = SWR_COUNT_AGE + SWR_AGE_BUCKETS,
	SWR_COUNT_NOT_MODIFIED,
	SWR_COUNT_FAILURES,
	SWR_COUNT_FOUND,
	SWR_COUNT_NOT_FOUND,
	SWR_COUNT_RESPONSES,
	SWR_COUNT_RESPONSE_MICROSECONDS,
	SWR_COUNTERS
} SwrCounter;

typedef struct SwrCounters
{
	pg_atomic_uint64 since;
	pg_atomic_uint64 covering_logged_at;
	pg_atomic_uint32 in_flight;
	pg_atomic_uint32 waiting;
	pg_atomic_uint64 stripes[SWR_STRIPES][SWR_COUNTERS];
} SwrCounters;

/* In seconds; the last bucket has no bound. */
extern const int64 swr_counters_age_bounds[SWR_AGE_BUCKETS - 1];

extern void swr_counters_init(SwrCounters *counters);
extern void swr_counters_reset(SwrCounters *counters);
extern int64 swr_counters_read(SwrCounters *counters, int counter);
extern void swr_counters_add_age(SwrCounters *counters, int64 age);

static inline void
swr_counters_add(SwrCounters *counters, int counter, int64 amount)
{
	pg_atomic_fetch_add_u64(&counters->stripes[(uint32) MyProcPid % SWR_STRIPES][counter], amount);
}

#endif
