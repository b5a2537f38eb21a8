/*
 * waiters.c
 *	  Waking the reads that wait for a refresh.
 *
 * Keys share a few condition variables by their hash, so a waiter may be woken for another key, and
 * always looks its own up again.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "shmem/waiters.h"

ConditionVariable *
swr_waiters_condition(uint64 key_hash)
{
	return &swr_area_database()->waiters[key_hash % SWR_WAITER_BUCKETS];
}

void
swr_waiters_wake(uint64 buckets)
{
	static_assert(SWR_WAITER_BUCKETS == 64, "one bit for each bucket");

	for (; buckets != 0; buckets &= buckets - 1)
		ConditionVariableBroadcast(swr_waiters_condition(pg_rightmost_one_pos64(buckets)));
}
