/*
 * demand.c
 *	  How a read demands a refresh.
 *
 * The demand always goes to the mailbox, since no function can know that its transaction will
 * commit. A transaction outside a block also claims its own demands just before it commits, when
 * their locks are held for no time at all, and the worker leaves them to it for a moment. That
 * claim is only a shortcut: whatever goes wrong with it, the read stands and the worker takes over.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "nodes/plannodes.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/catch.h"
#include "base/settings.h"
#include "read/demand.h"
#include "shmem/registry.h"
#include "source/extension.h"
#include "source/offline.h"
#include "store/claim.h"

/* How long the worker leaves a demand to the transaction that posted it. */
constexpr int64 HEAD_START = SWR_MILLISECONDS(50);

/* A transaction claims only so many of its demands, and none that is older than this. */
constexpr int MAX_OWN = 1000;
constexpr int64 MAX_OWN_AGE = SWR_SECONDS(1);

static List *own = NIL; /* of SwrDemand: those that this transaction is to claim */

static TimestampTz counted_start = 0;
static int counted_location = 0;
static int demanded = 0;
static bool has_warned = false; /* of the cap, in the running statement */

/*
 * Returns the count of the running statement's demands.  The statements of one query string have
 * the same start time, and are told apart by their place in it.
 */
static int *
statement_count(void)
{
	bool is_top = ActivePortal != NULL && ActivePortal->sourceText == debug_query_string &&
				  ActivePortal->stmts != NIL;
	int location =
		is_top ? linitial_node(PlannedStmt, ActivePortal->stmts)->stmt_location : counted_location;

	if (counted_start != GetCurrentStatementStartTimestamp() || counted_location != location)
	{
		demanded = 0;
		has_warned = false;
	}
	counted_start = GetCurrentStatementStartTimestamp();
	counted_location = location;
	return &demanded;
}

/* A write could fail a serializable transaction, and deferred triggers no longer fire at commit. */
static bool
can_claim_at_commit(void)
{
	return !XactReadOnly && !IsolationIsSerializable() &&
		   !swr_schema_has_user_triggers(SWR_SNAPSHOTS) && !swr_schema_has_user_triggers(SWR_QUEUE);
}

static void
remember(const SwrDemand *demand)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	SwrDemand *copy = palloc(sizeof(SwrDemand));

	*copy = *demand;
	copy->key = swr_key_copy(&demand->key);
	own = lappend(own, copy);
	MemoryContextSwitchTo(caller);
}

/* Whether there is anyone to send a refresh, as far as is known. */
bool
swr_demand_can_be_served(void)
{
	const SwrRegistry *worker = &swr_area_database()->registry;

	return !swr_offline_applies() && !worker->no_slot && !swr_area_is_private() &&
		   swr_extension_seems_complete() &&
		   (!RecoveryInProgress() || (swr_primary_conninfo[0] != '\0' && worker->error[0] == '\0'));
}

static void
warn_of_cap(const SwrSource *source)
{
	has_warned = true;
	swr_counters_add(&source->state->counters, SWR_COUNT_CAPPED, 1);
	ereport(
		WARNING,
		(errcode(ERRCODE_WARNING),
		 errmsg(
			 "statement has reached swr.max_refreshes_per_statement (%d), and asks for no more refreshes",
			 swr_max_refreshes_per_statement),
		 errhint(
			 "Choose the rows with swr_peek or a mirror, and read only those under a LIMIT.  To warm up many keys, use swr_refresh.")));
}

/* Returns whether the demand was accepted. */
bool
swr_demand_post(const SwrSource *source, const SwrDemand *demand, SwrDemandKind kind)
{
	bool standby = RecoveryInProgress();
	int *count = statement_count();
	bool claims = kind != SWR_DEMAND_PROMOTION && demand->priority != SWR_PRIORITY_WAITING &&
				  !IsTransactionBlock() && list_length(own) < MAX_OWN && can_claim_at_commit();
	SwrPostOptions options = {.state = kind != SWR_DEMAND_PROMOTION ? source->state : NULL,
							  .max_queued = source->max_queued,
							  .merge_only = kind == SWR_DEMAND_REFRESH &&
											*count >= swr_max_refreshes_per_statement,
							  .not_before = claims ? swr_clock_now() + HEAD_START : SWR_NO_TIME};
	SwrPosting posting;

	if ((standby && swr_primary_conninfo[0] == '\0') || !swr_extension_seems_complete() ||
		swr_offline_applies())
		return false;
	if (!source->state->counted && !standby)
		swr_queue_recount(source);
	posting = swr_mailbox_post(demand, &options);
	if (posting == SWR_POSTING_REFUSED && options.merge_only && !has_warned)
		warn_of_cap(source);
	if (posting == SWR_POSTING_REFUSED)
		return false;
	*count += posting == SWR_POSTING_NEW && kind == SWR_DEMAND_REFRESH;
	if (posting == SWR_POSTING_NEW && claims)
		remember(demand);
	swr_registry_wake(swr_my_database, options.not_before);
	return !standby || swr_demand_can_be_served();
}

static void
claim_posted([[maybe_unused]] void *arg)
{
	SwrWriter writer;
	ListCell *cell;

	if (!can_claim_at_commit())
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	swr_write_begin(&writer, 0);
	foreach(cell, own)
	{
		SwrDemand *demand = lfirst(cell);

		/* After a long statement, the worker may have claimed and even refreshed the key. */
		if (swr_mailbox_has(&demand->key) && GetCurrentTimestamp() < demand->seen_at + MAX_OWN_AGE)
			swr_claim_demand(&writer, demand);
	}
	swr_write_end(&writer);
	PopActiveSnapshot();
	/* A lock timeout may have fired just as the lock was granted. */
	CHECK_FOR_INTERRUPTS();
}

/* This is called just before the transaction commits. */
void
swr_demand_claim_at_commit(void)
{
	bool had_written = TransactionIdIsValid(GetTopTransactionIdIfAny());
	int lock_timeout = LockTimeout;
	ErrorData *error;
	ListCell *cell;

	if (own == NIL)
		return;
	LockTimeout = 1;
	error = swr_catch_subtransaction(claim_posted, NULL);
	LockTimeout = lock_timeout;
	if (error != NULL)
		foreach(cell, own)
			((SwrDemand *) lfirst(cell))->settled = false;
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	/* A read waits neither for the disk nor for a standby; a claim that is lost costs nothing. */
	if (!had_written)
		set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
						  true, 0, false);
}

/*
 * Settles the demands that were claimed, and gives the rest to the worker.  True if there were any.
 */
bool
swr_demand_end_transaction(bool committed)
{
	List *ended = own;
	ListCell *cell;

	own = NIL;
	demanded = 0;
	has_warned = false;
	foreach(cell, ended)
	{
		SwrDemand *demand = lfirst(cell);

		if (committed && demand->settled)
			swr_mailbox_settle(demand);
		else
			swr_mailbox_defer(demand, SWR_NO_TIME);
	}
	return ended != NIL;
}
