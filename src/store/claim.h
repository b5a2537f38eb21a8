/*
 * claim.h
 *	  Taking a key's lease and queueing its refresh.
 */
#ifndef SWR_CLAIM_H
#define SWR_CLAIM_H

#include "store/queue.h"

/* The refusals are in the order in which they are tried. */
typedef enum SwrClaimResult
{
	SWR_CLAIM_COOLDOWN,
	SWR_CLAIM_HELD,
	SWR_CLAIM_PENDING, /* the key is demanded or queued already */
	SWR_CLAIM_BUSY,	   /* another transaction has the row */
	SWR_CLAIM_BACKOFF,
	SWR_CLAIM_NEEDLESS,
	SWR_CLAIM_QUEUE_FULL,
	SWR_CLAIM_ALLOWED, /* nothing has refused it so far; this is never returned */
	SWR_CLAIM_QUEUED
} SwrClaimResult;

typedef struct SwrClaim
{
	const SwrSource *source; /* locked by the caller */
	const SwrKey *key;
	SwrPriority priority;
	const SwrDemand *demand; /* if the claim is for reads; max_queued has counted it already */
	int64 every;			 /* a pin's interval; 0 for swr_refresh */

	/* Set on refusal, where they apply. */
	SwrSnapshotFacts facts;
	SwrHoldReason hold;
	TimestampTz retry_at;
} SwrClaim;

extern SwrClaimResult swr_claim(SwrWriter *writer, SwrClaim *claim);
extern void swr_claim_demand(SwrWriter *writer, SwrDemand *demand);

#endif
