/*
 * lane.h
 *	  What the worker keeps for each source.
 */
#ifndef SWR_LANE_H
#define SWR_LANE_H

#include "lib/ilist.h"

#include "base/fair.h"
#include "shmem/mailbox.h"
#include "source/cache.h"

/* How far one priority of a source's queue has been read. */
typedef struct SwrCursor
{
	TimestampTz from;  /* no row before this due_at is left to dequeue */
	SwrMoment scan_at; /* when there may next be one */
} SwrCursor;

/* In the order in which a source's writes are made. */
typedef enum SwrWriteRank
{
	SWR_WRITE_URGENT, /* a read waits for it */
	SWR_WRITE_OUTCOME,
	SWR_WRITE_OTHER,
	SWR_WRITE_HEAVY, /* only a helper may make it */
	SWR_WRITE_RANKS
} SwrWriteRank;

/* What a source has spent, and is not in swr.usage yet. */
typedef struct SwrUsage
{
	int64 calls;
	int64 not_modified;
	int64 failures;
} SwrUsage;

typedef struct SwrLane
{
	NameData name;
	SwrSource *source; /* retained; NULL if it does not exist, or has not been loaded yet */

	/* Its queue and its pins, which stay in their tables. */
	SwrCursor cursors[SWR_PRIORITIES];
	SwrCursor revisit; /* rows that were passed over, and when to read them again */
	SwrMoment pin_due_at;
	bool checks_all_pins;	/* the clock may have stepped since they were set */
	int pins_under_way;		/* how many have been found due, and are not written yet */
	SwrMoment more_pins_at; /* when to look for pins once those are */
	uint32 suspect_count;	/* see swr_maintenance_check_counts */

	/* Its accounts, if it has any; see account.c and worker/turns.c. */
	dlist_head turns_by_priority[SWR_PRIORITIES];
	int parked;					/* how many of its jobs wait for their account */
	TimestampTz listed_version; /* of the source whose queued keys the accounts list */
	uint32 listed_parts;
	SwrMoment throttles_cleaned_at;

	/* Its jobs. */
	dlist_head ready; /* those in state SWR_JOB_READY */
	int jobs;		  /* how many have not finished */
	int in_flight;	  /* how many have a request open */
	int64 unstored;	  /* the bytes of those that have finished */
	int untried;	  /* how many of their outcomes have had no turn at being written */
	SwrVirtualTime virtual_time;
	SwrMoment last_sent_at;
	SwrUsage usage;

	/* Its writes; see worker/writes.c. */
	dlist_head writes[SWR_WRITE_RANKS];
	int clearings;	 /* how many of them are the sweep's */
	bool is_writing; /* it is in the list of the lanes that have some */
	dlist_node writing_node;
	SwrMoment counted_since; /* the start of the span in which its outcomes are being counted */
	int counted;
	bool is_streaming; /* in the last span it had so many that a helper stores them */
	int64 write_cost;  /* the time that they have lately taken in users' code, on average */

	/* Its helpers; see worker/pool.c. */
	int helpers[SWR_ACTIVITIES];
	SwrMoment helped_at[SWR_ACTIVITIES];
	SwrMoment helpless_until; /* it gets none before, since one has been lost or was blocked */
	int64 helpless_for;

	/* For the scheduler. */
	bool is_active; /* it is in swr_lane_active */
	dlist_node active_node;
	SwrMoment skip_until; /* it can send nothing before, unless it is activated again */

	/* Its hold, as last seen and as last logged. */
	SwrHoldReason hold;
	SwrHoldReason logged_hold;
	SwrMoment logged_at[2]; /* when a release was, and when a hold was */
} SwrLane;

/* The lanes that may have something to send. */
extern dlist_head swr_lane_active;

extern SwrLane *swr_lane_get(SwrSpan span);
extern List *swr_lane_all(void);
extern void swr_lane_load(SwrLane *lane);
extern void swr_lane_set_source(SwrLane *lane, SwrSource *source);
extern int swr_lane_count(void);
extern void swr_lane_activate(SwrLane *lane);
extern void swr_lane_rewind(SwrLane *lane, TimestampTz to);
extern void swr_lane_revisit(SwrLane *lane, TimestampTz from, SwrMoment at);
extern SwrMoment swr_lane_scan_at(const SwrLane *lane);
extern void swr_lane_add_in_flight(SwrLane *lane, int change);
extern int swr_lane_total_in_flight(void);
extern SwrHold swr_lane_hold(SwrLane *lane);
extern void swr_lane_expect_pins(SwrLane *lane, SwrMoment due_at);
extern List *swr_lane_take_pinned(SwrMoment now);
extern SwrMoment swr_lane_pins_due_at(void);

#endif
