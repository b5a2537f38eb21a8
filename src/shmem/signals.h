/*
 * signals.h
 *	  What committed transactions have to tell the worker and the waiting reads.
 */
#ifndef SWR_SIGNALS_H
#define SWR_SIGNALS_H

#include "nodes/pg_list.h"

#include "shmem/area.h"

constexpr int SWR_SIGNAL_CONFIGURATION = 0x01; /* a source, budget or client has changed */
constexpr int SWR_SIGNAL_RECOUNT = 0x02;	   /* the queue may not be as the worker was told */
constexpr int SWR_SIGNAL_PROBE = 0x04;		   /* swr_probe() is waiting */
constexpr int SWR_SIGNAL_SWEEP = 0x08;		   /* the next sweep is due earlier than it was */

typedef struct SwrSourceSignal
{
	SwrSourceState *state;
	TimestampTz rewind_to;	/* the least due_at of its new queue rows, or SWR_NEVER */
	TimestampTz pin_due_at; /* the same for its pins */
	int rows;				/* that the transaction has added to the count of its queue */
} SwrSourceSignal;

typedef struct SwrSignals
{
	int flags;
	TimestampTz sweep_at;
	List *sources; /* of SwrSourceSignal */
} SwrSignals;

/* These take effect when the current transaction commits. */
extern void swr_signals_flag(int flags);
extern void swr_signals_queued(SwrSourceState *state, TimestampTz due_at);
extern void swr_signals_pinned(SwrSourceState *state, TimestampTz due_at);
extern void swr_signals_sweep(TimestampTz at);
extern void swr_signals_written(uint64 key_hash);

/* These take effect at once. */
extern void swr_signals_count(SwrSourceState *state, int rows);
extern void swr_signals_send(int flags);

/* These are called when a transaction or a subtransaction ends. */
extern void swr_signals_publish(void);
extern void swr_signals_abort_part(void);
extern void swr_signals_discard(bool prepared);

/* These are for the worker. */
extern bool swr_signals_are_pending(TimestampTz *sweep_at);
extern SwrSignals swr_signals_collect(void);
extern void swr_signals_reset_sweep(TimestampTz at);

#endif
