/*
 * lookup.c
 *	  Looking one key up: what is stored, what that means, and whether to demand a refresh.
 *
 * A fresh key costs the reading of one row. A refresh moves from the mailbox to the queue to the
 * snapshot, while the lookup runs. So the mailbox is checked first, and a snapshot with a lease but
 * no queue row is read again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"

#include "read/access.h"
#include "read/lookup.h"
#include "source/grant.h"
#include "source/hold.h"
#include "source/secret.h"
#include "table/hint.h"

constexpr int64 COVERING_LOG_INTERVAL = SWR_SECONDS(60);

static void
set_status(SwrRead *read)
{
	const SwrAges *ages = &read->audience->ages;
	const SwrSnapshotFacts *facts = &read->snapshot.facts;

	read->status = swr_freshness_status(ages, facts, read->audience->ttl, &read->hold,
										read->wait_ran_out, read->now);
	read->is_due = (read->status != SWR_STATUS_FRESH || ages->refresh_ahead < 1) &&
				   swr_freshness_is_due(ages, facts, read->audience->ttl, read->now);
}

static void
find_snapshot(SwrRead *read)
{
	swr_snapshot_find(read->source, &read->key, read->mvcc, &read->snapshot);
	read->now = read->snapshot.found_at;
}

static void
find_queue_row(SwrRead *read)
{
	read->is_queued = swr_queue_find(&read->key, read->mvcc, &read->queued);
	if (!read->is_queued && read->snapshot.lease_until != SWR_NO_TIME)
		find_snapshot(read);
	read->hold = swr_hold_of(read->source, &read->key, read->now);
	set_status(read);
}

void
swr_lookup(SwrRead *read)
{
	SwrSource *source;
	bool posted;

	swr_hint_prefetch(SWR_SNAPSHOTS, &read->key);
	if (!swr_write_is_under_way())
		swr_cache_trim();
	source = swr_access_key(&read->key, SWR_PRIVILEGE_PEEK);
	posted = swr_mailbox_has(&read->key);

	read->source = source;
	read->audience = swr_access_audience(source, read->audience_name);
	read->hold = SWR_NOT_HELD;
	read->is_queued = false;
	find_snapshot(read);
	swr_access_resume_worker();

	/* The id of a payload has been checked against the version of the source that it records. */
	read->invalid = read->snapshot.facts.source_version == source->version
						? NULL
						: swr_source_check_id(source, &read->key);
	if (unlikely(read->invalid != NULL))
	{
		read->status = SWR_STATUS_ERROR;
		read->is_due = false;
		read->refreshing = false;
		return;
	}
	set_status(read);
	if (read->status != SWR_STATUS_FRESH || read->is_due ||
		read->snapshot.lease_until != SWR_NO_TIME || source->state->tripped)
		find_queue_row(read);
	else if (source->state->tripped_accounts > 0)
		read->hold = swr_hold_of(source, &read->key, read->now);
	/* On a standby, a demand stays in the mailbox for a while after its refresh. */
	if (posted && RecoveryInProgress())
		posted = read->is_due && swr_demand_can_be_served();
	read->refreshing = posted || read->is_queued;
}

static bool
may_demand(SwrRead *read)
{
	return read->audience->refreshes && swr_grant_allows(read->source, SWR_PRIVILEGE_READ);
}

/* Whether the worker cannot act on the key until this transaction ends. */
bool
swr_lookup_is_written_here(const SwrRead *read)
{
	return TransactionIdIsValid(swr_secret_uncommitted_change(read->source, &read->key)) ||
		   swr_cache_owns_name(swr_source_name_in(&read->key)) ||
		   swr_write_is_written_here(SWR_SNAPSHOTS, &read->key, &read->snapshot.row);
}

/* Demands a refresh if the key is due, or a better priority if it is queued with a worse one. */
void
swr_lookup_demand(SwrRead *read, SwrPriority priority, SwrDemandKind kind)
{
	bool wants_promotion =
		read->is_queued && read->queued.taken_by == 0 && priority < read->queued.priority;
	SwrDemand demand = {
		.key = read->key, .seen_at = read->now, .ttl = read->audience->ttl, .priority = priority};

	if (!read->is_due || read->hold.stopped || (read->is_queued && !wants_promotion) ||
		!may_demand(read))
		return;
	namestrcpy(&demand.audience, read->audience->name.bytes);
	demand.change_xid = swr_secret_uncommitted_change(read->source, &read->key);
	if (swr_lookup_is_written_here(read))
		demand.after_xid = GetTopTransactionIdIfAny();
	read->refreshing |=
		swr_demand_post(read->source, &demand, read->is_queued ? SWR_DEMAND_PROMOTION : kind);
}

static void
log_covering(const SwrRead *read)
{
	SwrCounters *counters = &read->source->state->counters;
	uint64 logged_at = pg_atomic_read_u64(&counters->covering_logged_at);
	SwrMoment now = swr_clock_now();

	if (now - (SwrMoment) logged_at >= COVERING_LOG_INTERVAL &&
		pg_atomic_compare_exchange_u64(&counters->covering_logged_at, &logged_at, now))
		ereport(LOG_SERVER_ONLY,
				(errmsg("swr source \"%s\" is covering an outage with expired answers",
						read->source->name),
				 errhint("swr_health() names the cause."), errhidestmt(true),
				 errhidecontext(true)));
}

/* Counts the answer that is given in the statistics. */
void
swr_lookup_count(const SwrRead *read)
{
	SwrCounters *counters = &read->source->state->counters;
	const SwrSnapshotFacts *facts = &read->snapshot.facts;

	static_assert(SWR_STATUS_MISS + 1 == SWR_STATUS_COUNT, "a counter for each status");
	swr_counters_add(counters, SWR_COUNT_STATUS + (int) read->status, 1);
	if (!swr_freshness_serves_data(read->status))
		return;
	swr_counters_add_age(counters, swr_clock_since(facts->fetched_at, read->now));
	if (read->status != SWR_STATUS_FRESH &&
		(read->status == SWR_STATUS_STALE_IF_ERROR || facts->failures > 0 ||
		 read->hold.reason != SWR_HOLD_NONE))
	{
		swr_counters_add(counters, SWR_COUNT_COVERING, 1);
		log_covering(read);
	}
}
