/*
 * waiters.h
 *	  Waking the reads that wait for a refresh.
 */
#ifndef SWR_WAITERS_H
#define SWR_WAITERS_H

#include "shmem/area.h"

constexpr uint64 SWR_ALL_WAITERS = PG_UINT64_MAX;

extern ConditionVariable *swr_waiters_condition(uint64 key_hash);
extern void swr_waiters_wake(uint64 buckets);

/* Returns the bit that stands for a key's waiters in the argument of swr_waiters_wake. */
static inline uint64
swr_waiters_bucket(uint64 key_hash)
{
	return UINT64CONST(1) << (key_hash % SWR_WAITER_BUCKETS);
}

#endif
