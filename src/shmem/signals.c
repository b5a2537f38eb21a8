/*
 * signals.c
 *	  What committed transactions have to tell the worker and the waiting reads.
 *
 * A transaction gathers its signals locally, and publishes them once its writes are visible. A
 * signal is only ever a reason to look at the tables, so a needless one is harmless. If it is not
 * known here which of its writes commit, because it rolls back in part or is prepared, the worker
 * is told to recount the queue.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"

#include "shmem/registry.h"
#include "shmem/signals.h"
#include "shmem/waiters.h"

typedef struct Gathered
{
	int flags;
	bool restoring;
	bool counted;
	TimestampTz sweep_at;
	uint64 waiters;
	List *sources; /* of SwrSourceSignal */
} Gathered;

static Gathered *gathered = NULL;

static Gathered *
gather(void)
{
	if (gathered == NULL)
	{
		/* Publishing must not fail, so attach now. */
		swr_area_database();
		gathered = MemoryContextAllocZero(TopTransactionContext, sizeof(Gathered));
		gathered->sweep_at = SWR_NEVER;
		/* This is how pg_dump's scripts announce themselves. */
		gathered->restoring = !check_function_bodies;
	}
	return gathered;
}

void
swr_signals_flag(int flags)
{
	gather()->flags |= flags;
}

static SwrSourceSignal *
gather_source(SwrSourceState *state)
{
	SwrSourceSignal *signal = gather()->sources != NIL ? llast(gathered->sources) : NULL;

	if (signal == NULL || signal->state != state)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		signal = palloc(sizeof(SwrSourceSignal));
		*signal = (SwrSourceSignal){state, SWR_NEVER, SWR_NEVER, 0};
		gathered->sources = lappend(gathered->sources, signal);
		MemoryContextSwitchTo(caller);
	}
	return signal;
}

/* A queue row with this due_at is ready to be dequeued. */
void
swr_signals_queued(SwrSourceState *state, TimestampTz due_at)
{
	SwrSourceSignal *signal = gather_source(state);

	signal->rewind_to = Min(signal->rewind_to, due_at);
}

void
swr_signals_pinned(SwrSourceState *state, TimestampTz due_at)
{
	SwrSourceSignal *signal = gather_source(state);

	signal->pin_due_at = Min(signal->pin_due_at, due_at);
}

/* Counts added or removed queue rows at once, so that max_queued holds for open transactions. */
void
swr_signals_count(SwrSourceState *state, int rows)
{
	gather_source(state)->rows += rows;
	gathered->counted = true;
	pg_atomic_fetch_add_u32(&state->queued, rows);
}

/* A row can be cleared at this time. */
void
swr_signals_sweep(TimestampTz at)
{
	gather();
	gathered->sweep_at = Min(gathered->sweep_at, at);
}

void
swr_signals_written(uint64 key_hash)
{
	gather()->waiters |= swr_waiters_bucket(key_hash);
}

/* Returns whether there is anything for the worker in it. */
static bool
publish_source(SwrPendingSignals *shared, const SwrSourceSignal *signal)
{
	SwrSourceState *state = signal->state;

	if (signal->rewind_to == SWR_NEVER && signal->pin_due_at == SWR_NEVER)
		return false;
	state->rewind_to = Min(state->rewind_to, signal->rewind_to);
	state->pin_due_at = Min(state->pin_due_at, signal->pin_due_at);
	if (!state->is_signalled)
	{
		state->is_signalled = true;
		state->next_signalled = shared->sources;
		shared->sources = state->self;
	}
	return true;
}

void
swr_signals_publish(void)
{
	Gathered *signals = gathered;
	SwrPendingSignals *shared;
	bool has_work = false;
	ListCell *cell;

	if (signals == NULL)
		return;
	gathered = NULL;
	shared = &swr_my_database->signals;

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	if (signals->sweep_at < shared->sweep_at)
	{
		shared->sweep_at = signals->sweep_at;
		signals->flags |= SWR_SIGNAL_SWEEP;
	}
	if (signals->flags & SWR_SIGNAL_CONFIGURATION)
		shared->sweep_at = 0;
	shared->flags |= signals->flags;
	foreach(cell, signals->sources)
		has_work |= publish_source(shared, lfirst(cell));
	LWLockRelease(&shared->lock);

	/* A worker started during a restore would claim pins, and its rows would make a COPY fail. */
	if (signals->restoring && signals->flags == SWR_SIGNAL_CONFIGURATION && !has_work)
		swr_registry_start_at_next_call();
	else if (signals->flags != 0 || has_work)
		swr_registry_wake(swr_my_database, SWR_NO_TIME);
	swr_waiters_wake(signals->waiters);
}

/* A part of the transaction has rolled back, perhaps with queue rows that were counted. */
void
swr_signals_abort_part(void)
{
	if (gathered != NULL && gathered->counted)
		swr_signals_send(SWR_SIGNAL_RECOUNT);
}

/* The transaction has rolled back, or has been prepared and may commit unseen. */
void
swr_signals_discard(bool prepared)
{
	ListCell *cell;

	if (gathered == NULL)
		return;
	foreach(cell, prepared ? NIL : gathered->sources)
	{
		const SwrSourceSignal *signal = lfirst(cell);

		pg_atomic_fetch_add_u32(&signal->state->queued, -signal->rows);
	}
	if (prepared || gathered->counted)
		swr_signals_send(SWR_SIGNAL_RECOUNT);
	gathered = NULL;
}

/* Sends signals that do not depend on a commit. */
void
swr_signals_send(int flags)
{
	SwrPendingSignals *shared = &swr_area_database()->signals;

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	shared->flags |= flags;
	LWLockRelease(&shared->lock);
	swr_registry_wake(swr_my_database, SWR_NO_TIME);
}

/* Whether there is anything to collect.  Also gives the time of the next sweep. */
bool
swr_signals_are_pending(TimestampTz *sweep_at)
{
	SwrPendingSignals *shared = &swr_area_database()->signals;
	bool any;

	LWLockAcquire(&shared->lock, LW_SHARED);
	any = shared->flags != 0 || DsaPointerIsValid(shared->sources);
	*sweep_at = shared->sweep_at;
	LWLockRelease(&shared->lock);
	return any;
}

/* Takes all that has been published. */
SwrSignals
swr_signals_collect(void)
{
	SwrPendingSignals *shared = &swr_area_database()->signals;
	SwrSignals signals = {};

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	signals.flags = shared->flags;
	signals.sweep_at = shared->sweep_at;
	shared->flags = 0;
	while (DsaPointerIsValid(shared->sources))
	{
		SwrSourceState *state = swr_area_address(shared->sources);
		SwrSourceSignal *item = palloc(sizeof(SwrSourceSignal));

		*item = (SwrSourceSignal){state, state->rewind_to, state->pin_due_at, 0};
		signals.sources = lappend(signals.sources, item);
		state->rewind_to = SWR_NEVER;
		state->pin_due_at = SWR_NEVER;
		state->is_signalled = false;
		shared->sources = state->next_signalled;
	}
	LWLockRelease(&shared->lock);
	return signals;
}

/* A sweep that begins sets SWR_NEVER, since it will find all that has been signalled so far. */
void
swr_signals_reset_sweep(TimestampTz at)
{
	SwrPendingSignals *shared = &swr_area_database()->signals;

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	shared->sweep_at = at;
	LWLockRelease(&shared->lock);
}
