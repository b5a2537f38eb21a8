/*
 * wait.h
 *	  Reads that wait for their refresh.
 */
#ifndef SWR_WAIT_H
#define SWR_WAIT_H

#include "read/lookup.h"

/* The caller gave no wait, so the audience's applies. */
constexpr int SWR_AUDIENCE_WAIT = -1;

/* What a read needs in order to go on waiting. */
typedef struct SwrWait
{
	bool will_wait;
	SwrMoment deadline;
	TimestampTz earliest_send; /* a payload dated before this was put, and is not the refresh's */
	SwrSnapshotFacts before;   /* the snapshot when the wait began */
} SwrWait;

extern SwrWait swr_wait_demand(SwrRead *read, int64 wait, SwrMoment start);
extern void swr_wait_finish(SwrRead *read, const SwrWait *wait);
extern void swr_wait_sleep(uint64 key_hash, SwrMoment until);

#endif
