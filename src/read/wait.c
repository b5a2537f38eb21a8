/*
 * wait.c
 *	  Reads that wait for their refresh.
 *
 * A waiter sleeps on a condition variable, which is broadcast by every commit that ends a refresh
 * of its key. It also looks the key up again now and then, because neither a hold nor a prepared
 * transaction wakes it; and often on a standby, where replay wakes nobody.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/ipc.h"

#include "read/wait.h"
#include "shmem/waiters.h"

/* A request may have been sent this long before a lookup that did not yet see the key queued. */
constexpr int64 MAILBOX_LEAD = SWR_SECONDS(1);

constexpr int64 DDL_PATIENCE = SWR_SECONDS(1);
constexpr int64 LOOKUP_INTERVAL = SWR_MILLISECONDS(100);
constexpr int64 STANDBY_LOOKUP_INTERVAL = SWR_MILLISECONDS(2);

static bool
can_succeed(const SwrRead *read, SwrMoment deadline)
{
	/* A hold does not stop a request that is under way, and may be its very consequence. */
	bool under_way = read->is_queued && read->queued.taken_by != 0;

	return (under_way || swr_clock_to_moment(read->hold.until) < deadline) &&
		   !swr_lookup_is_written_here(read) && swr_demand_can_be_served();
}

/* After a lookup: demands the refresh, with a waiter's priority if the read is going to wait. */
SwrWait
swr_wait_demand(SwrRead *read, int64 wait, SwrMoment start)
{
	SwrWait begun = {
		.deadline = swr_clock_add(start, wait == SWR_AUDIENCE_WAIT ? read->audience->wait : wait)};

	begun.will_wait = !swr_freshness_has_answer(read->status) && begun.deadline > start &&
					  can_succeed(read, begun.deadline);
	swr_lookup_demand(read, begun.will_wait ? SWR_PRIORITY_WAITING : SWR_PRIORITY_READ,
					  SWR_DEMAND_REFRESH);
	begun.will_wait &= read->refreshing;
	begun.earliest_send = read->is_queued ? read->queued.queued_at : read->now - MAILBOX_LEAD;
	begun.before = read->snapshot.facts;
	return begun;
}

/* The caller checks its condition after each call, and cancels the sleep at the end. */
void
swr_wait_sleep(uint64 key_hash, SwrMoment until)
{
	static uint32 wait_event = 0;
	SwrMoment now = swr_clock_now();

	if (wait_event == 0)
		wait_event = swr_compat_wait_event("SwrWait");
	until = Min(until, now + (RecoveryInProgress() ? STANDBY_LOOKUP_INTERVAL : LOOKUP_INTERVAL));
	ConditionVariableTimedSleep(swr_waiters_condition(key_hash), swr_clock_timeout(now, until),
								wait_event);
}

static bool
is_new(TimestampTz before, TimestampTz after)
{
	return after != SWR_NO_TIME && after != before;
}

/* Whether an attempt has ended.  Its answer is given even if it has outlived a very short TTL. */
static bool
has_outcome(SwrRead *read, const SwrWait *wait)
{
	const SwrSnapshotFacts *before = &wait->before;
	const SwrSnapshotFacts *facts = &read->snapshot.facts;
	bool stands = facts->invalidated_at == SWR_NO_TIME && facts->failures == 0;

	if (stands && is_new(before->not_found_at, facts->not_found_at))
		read->status = SWR_STATUS_NOT_FOUND;
	else if (stands && is_new(before->fetched_at, facts->fetched_at) &&
			 facts->fetched_at >= wait->earliest_send &&
			 facts->source_version == read->source->version &&
			 swr_freshness_has_payload(&read->source->ages, facts, read->now))
		read->status = SWR_STATUS_FRESH;
	return swr_freshness_has_answer(read->status) ||
		   is_new(before->next_attempt_at, facts->next_attempt_at);
}

static void
await(SwrRead *read, const SwrWait *wait)
{
	SwrMoment started_at = swr_clock_now();

	ConditionVariablePrepareToSleep(swr_waiters_condition(read->key.hash));
	for (;;)
	{
		swr_lookup(read);
		if (read->invalid != NULL || has_outcome(read, wait))
			return;
		/* A refresh that was fenced off is demanded again. */
		if (!read->refreshing)
			swr_lookup_demand(read, SWR_PRIORITY_WAITING, SWR_DEMAND_AGAIN);
		if (!read->refreshing || !can_succeed(read, wait->deadline))
			return;
		/* DDL that blocks the worker may be waiting for our own lock, with all reads behind it. */
		if (swr_clock_now() >= wait->deadline || (swr_my_database->registry.blocked_by_ddl &&
												  swr_clock_now() - started_at > DDL_PATIENCE))
			break;
		swr_wait_sleep(read->key.hash, wait->deadline);
	}
	read->wait_ran_out = true;
	swr_lookup(read);
}

static void
stop_waiting([[maybe_unused]] int code, Datum counters)
{
	ConditionVariableCancelSleep();
	pg_atomic_fetch_sub_u32(&((SwrCounters *) DatumGetPointer(counters))->waiting, 1);
}

/* Waits, and leaves the result of the last lookup in the read. */
void
swr_wait_finish(SwrRead *read, const SwrWait *wait)
{
	SwrCounters *counters = &read->source->state->counters;

	swr_counters_add(counters, SWR_COUNT_WAITS, 1);
	pg_atomic_fetch_add_u32(&counters->waiting, 1);
	PG_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(counters));
	await(read, wait);
	PG_END_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(counters));
	stop_waiting(0, PointerGetDatum(counters));
}
