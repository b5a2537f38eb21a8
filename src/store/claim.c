/*
 * claim.c
 *	  Taking a key's lease and queueing its refresh.
 *
 * Reads, the worker on their behalf, swr_manual, swr_refresh and pins all come through here. The
 * decision is made without a lock, so that a refusal locks nothing. The lock is then taken on the
 * very version of the row that the decision was based on; if there is a newer one, the claim starts
 * over.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"

#include "shmem/signals.h"
#include "source/hold.h"
#include "source/offline.h"
#include "store/claim.h"
#include "store/snapshot.h"

static SwrClaimResult
refuse(SwrClaim *claim, SwrClaimResult result, TimestampTz retry_at)
{
	claim->retry_at = retry_at;
	return result;
}

/* The refusals that come before looking at the queue.  A demand passed them when it was posted. */
static SwrClaimResult
check_source(SwrClaim *claim, const SwrSnapshotFacts *facts, TimestampTz now)
{
	bool manual = claim->priority == SWR_PRIORITY_MANUAL;
	TimestampTz cooled_at =
		swr_clock_add(facts->last_manual_at, claim->source->ages.manual_cooldown);
	SwrHold hold;

	if (claim->demand != NULL)
		return SWR_CLAIM_ALLOWED;
	if (claim->every == 0 && swr_offline_applies())
	{
		claim->hold = SWR_HOLD_OFFLINE;
		return refuse(claim, SWR_CLAIM_HELD, SWR_NEVER);
	}
	if (manual && facts->last_manual_at != SWR_NO_TIME && now < cooled_at)
		return refuse(claim, SWR_CLAIM_COOLDOWN, cooled_at);
	hold = swr_hold_of(claim->source, claim->key, now);
	claim->hold = hold.reason;
	/* A throttled account's pins would fill the room that the other accounts' need. */
	if (manual || (claim->every > 0 && hold.is_of_account) ? hold.reason != SWR_HOLD_NONE
														   : hold.stopped)
		return refuse(claim, SWR_CLAIM_HELD, hold.until);
	return swr_mailbox_has(claim->key) ? SWR_CLAIM_PENDING : SWR_CLAIM_ALLOWED;
}

static bool
is_full(const SwrSource *source)
{
	if (!source->state->counted)
		swr_queue_recount(source);
	return swr_state_backlog(source->state) >= source->max_queued;
}

/* The refusals for a key that is not queued. */
static SwrClaimResult
check_key(SwrClaim *claim, const SwrSnapshotFacts *facts, TimestampTz now)
{
	const SwrAges *ages = &claim->source->ages;

	if (now < facts->next_attempt_at)
		return refuse(claim, SWR_CLAIM_BACKOFF, facts->next_attempt_at);
	if (claim->demand != NULL)
	{
		/* A write since the read has either answered it, or ended the refresh that it wanted. */
		bool overtaken = facts->written_at > claim->demand->seen_at && facts->written_at <= now;

		return !overtaken && swr_freshness_is_due(ages, facts, claim->demand->ttl, now)
				   ? SWR_CLAIM_ALLOWED
				   : SWR_CLAIM_NEEDLESS;
	}
	if (claim->priority == SWR_PRIORITY_BACKGROUND)
	{
		TimestampTz due_at = swr_freshness_pin_due_at(ages, facts, claim->every);

		if (now < due_at)
			return refuse(claim, SWR_CLAIM_NEEDLESS, due_at);
	}
	return is_full(claim->source) ? SWR_CLAIM_QUEUE_FULL : SWR_CLAIM_ALLOWED;
}

/* A demand with a better priority moves a key ahead, if it has not been dequeued yet. */
static SwrClaimResult
promote(SwrWriter *writer, const SwrClaim *claim, SwrQueued *queued)
{
	if (claim->demand != NULL && claim->priority < queued->priority && queued->taken_by == 0 &&
		swr_write_lock(writer, SWR_QUEUE, claim->key, &queued->row) == SWR_LOCKED)
	{
		queued->priority = claim->priority;
		swr_queue_save(writer, claim->source, claim->key, queued);
	}
	return SWR_CLAIM_PENDING;
}

static const char *
reason_of(const SwrClaim *claim)
{
	return claim->demand != NULL					? NameStr(claim->demand->audience)
		   : claim->priority == SWR_PRIORITY_MANUAL ? "manual"
		   : claim->every > 0						? "pin"
													: "refresh";
}

/* Returns false if the row has changed, so that the claim must start over. */
static bool
try_claim(SwrWriter *writer, SwrClaim *claim, SwrClaimResult *result)
{
	SwrSnapshot snapshot;
	SwrQueued queued;
	SwrLocking locking;
	TimestampTz now;

	swr_scan_find_to_write(SWR_SNAPSHOTS, claim->key, &snapshot.row);
	swr_snapshot_decode(claim->source, claim->key, &snapshot);
	now = snapshot.found_at;
	claim->facts = snapshot.facts;
	*result = check_source(claim, &snapshot.facts, now);
	if (*result == SWR_CLAIM_ALLOWED)
		*result = swr_queue_find(claim->key, SWR_LATEST, &queued)
					  ? promote(writer, claim, &queued)
					  : check_key(claim, &snapshot.facts, now);
	if (*result != SWR_CLAIM_ALLOWED)
		return true;

	locking = swr_write_lock(writer, SWR_SNAPSHOTS, claim->key, &snapshot.row);
	*result = SWR_CLAIM_BUSY;
	if (locking != SWR_LOCKED ||
		swr_write_lock(writer, SWR_QUEUE, claim->key, &queued.row) != SWR_LOCKED)
		return locking != SWR_CHANGED;

	snapshot.lease_until = swr_clock_add(now, claim->source->lease);
	if (claim->priority == SWR_PRIORITY_MANUAL)
		snapshot.facts.last_manual_at = now;
	if (!swr_snapshot_save(writer, claim->key, &snapshot))
		return false;
	swr_queue_insert(writer, claim->source, claim->key, claim->priority, reason_of(claim), now);
	if (claim->demand == NULL)
		swr_signals_count(claim->source->state, 1);
	*result = SWR_CLAIM_QUEUED;
	return true;
}

SwrClaimResult
swr_claim(SwrWriter *writer, SwrClaim *claim)
{
	SwrClaimResult result;

	claim->retry_at = SWR_NEVER;
	while (!try_claim(writer, claim, &result))
		CHECK_FOR_INTERRUPTS();
	return result;
}

static bool
is_undecided(TransactionId xid)
{
	return TransactionIdIsValid(xid) && !TransactionIdIsCurrentTransactionId(xid) &&
		   TransactionIdIsInProgress(xid);
}

/* For a transaction that is not undecided. */
static bool
has_rolled_back(TransactionId xid)
{
	return TransactionIdIsValid(xid) && !TransactionIdIsCurrentTransactionId(xid) &&
		   !TransactionIdDidCommit(xid);
}

/*
 * Claims for a read, and notes the result in the demand.  That is not settled while the key's row
 * is busy, or while the reader's uncommitted writes may yet make the key due.  One that was made
 * under a change of the source waits for that to commit, and is void otherwise.
 */
void
swr_claim_demand(SwrWriter *writer, SwrDemand *demand)
{
	bool undecided = is_undecided(demand->after_xid);
	SwrSpan name = swr_source_name_in(&demand->key);
	SwrClaim claim = {.key = &demand->key, .priority = demand->priority, .demand = demand};
	SwrClaimResult result;

	demand->claimed = false;
	demand->settled = false;
	if (is_undecided(demand->change_xid) || !swr_cache_lock_name(name, AccessShareLock, false))
		return;
	if (has_rolled_back(demand->change_xid))
	{
		demand->settled = true;
		return;
	}
	claim.source = swr_cache_find(name);
	result = claim.source != NULL ? swr_claim(writer, &claim) : SWR_CLAIM_NEEDLESS;
	demand->claimed = result == SWR_CLAIM_QUEUED;
	demand->settled = demand->claimed || (result != SWR_CLAIM_BUSY && !undecided);
}
