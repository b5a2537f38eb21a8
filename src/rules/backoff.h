/*
 * backoff.h
 *	  Delays that double.
 */
#ifndef SWR_BACKOFF_H
#define SWR_BACKOFF_H

#include "base/clock.h"

/* How often a key is sent before redelivery turns into its failure. */
#define SWR_MAX_ATTEMPTS 3

/* A source's backoff_base and backoff_max. */
typedef struct SwrBackoff
{
	int64 base;
	int64 max;
} SwrBackoff;

/* What either option is when it is NULL, until swr_backoff_resolve has been applied. */
constexpr int SWR_BACKOFF_BY_TTL = -1;

extern SwrBackoff swr_backoff_resolve(SwrBackoff backoff, int64 ttl);
extern TimestampTz swr_backoff_end(SwrBackoff backoff, int failures, TimestampTz needed_at,
								   double random, TimestampTz now);
extern int64 swr_backoff_cap(int64 base, int64 max, int failures);
extern int64 swr_backoff_delay(int64 base, int64 max, int failures, double random);

#endif
