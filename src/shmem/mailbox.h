/*
 * mailbox.h
 *	  The demands that reads have posted and that nobody has claimed yet.
 */
#ifndef SWR_MAILBOX_H
#define SWR_MAILBOX_H

#include "nodes/pg_list.h"

#include "base/key.h"
#include "shmem/source_state.h"

/* In the order in which a source's queue is served; stored in swr.refresh_queue. */
typedef enum SwrPriority
{
	SWR_PRIORITY_WAITING,
	SWR_PRIORITY_MANUAL,
	SWR_PRIORITY_READ,
	SWR_PRIORITY_BACKGROUND,
	SWR_PRIORITIES
} SwrPriority;

/* What a read posts for a key that is due.  The demands for one key are merged into one. */
typedef struct SwrDemand
{
	SwrKey key;
	TimestampTz seen_at; /* when a read last found the key due */
	int64 ttl;			 /* the shortest among the audiences that have read it */
	NameData audience;	 /* the one with that TTL */
	SwrPriority priority;
	TransactionId after_xid; /* a reader whose uncommitted writes may be what made the key due */

	TransactionId
		change_xid; /* an uncommitted change of the source that every read was made under */

	/* Set by swr_claim_demand, and to be trusted only if its transaction then commits. */
	bool claimed; /* a queue row was inserted for it */
	bool settled; /* nothing more is to be done for it */
} SwrDemand;

typedef enum SwrPosting
{
	SWR_POSTING_NEW,
	SWR_POSTING_MERGED,
	SWR_POSTING_REFUSED
} SwrPosting;

typedef struct SwrPostOptions
{
	SwrSourceState *state; /* whose max_queued applies; NULL for a key that is queued already */
	int max_queued;
	bool merge_only;	  /* no new entry may be made */
	SwrMoment not_before; /* the worker leaves the demand alone until then */
} SwrPostOptions;

extern SwrPosting swr_mailbox_post(const SwrDemand *demand, const SwrPostOptions *options);
extern bool swr_mailbox_search(const SwrKey *key);
extern List *swr_mailbox_due(SwrMoment now, int limit);
extern SwrMoment swr_mailbox_due_at(void);
extern bool swr_mailbox_is_empty(void);
extern void swr_mailbox_retry(const SwrDemand *demand);
extern void swr_mailbox_take_back_all(void);
extern void swr_mailbox_settle(const SwrDemand *demand);
extern void swr_mailbox_defer(const SwrDemand *demand, SwrMoment until);

/* Most keys fall into an empty bucket, which takes no lock to see. */
static inline bool
swr_mailbox_has(const SwrKey *key)
{
	volatile dsa_pointer *bucket =
		&swr_area_database()->mailbox.buckets[key->hash % SWR_MAILBOX_BUCKETS];

	return DsaPointerIsValid(*bucket) && swr_mailbox_search(key);
}

#endif
