/*
 * persist.c
 *	  The completion of a refresh: getting its outcomes into the tables.
 *
 * An outcome whose row is locked is postponed, and tried again. One that the table rejects becomes
 * the key's failure, written past the user's triggers, so that the key backs off rather than being
 * paid for again. If even that is rejected, only its queue row goes.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "fetch/redact.h"
#include "mirror/mirror.h"
#include "store/transaction.h"
#include "table/hint.h"
#include "worker/persist.h"

constexpr int64 FIRST_RETRY = SWR_MILLISECONDS(2);
constexpr int64 LAST_RETRY = SWR_MILLISECONDS(128);
constexpr int64 FAILED_RETRY = SWR_MILLISECONDS(500);

/* An outcome on its way into the tables. */
typedef struct Unstored
{
	SwrWrite write;
	SwrJob *job;
	bool was_tried;
	int64 retry_delay;
} Unstored;

typedef struct JobProgress
{
	int left;	 /* how many of the job's outcomes are not stored yet */
	int64 bytes; /* of its memory and its files, as its lane counts them */
	Unstored keys[FLEXIBLE_ARRAY_MEMBER];
} JobProgress;

static void
count(SwrSourceState *state, const SwrOperation *operation)
{
	SwrStoreResult stored = operation->stored;
	const char *error = operation->outcome.error;

	if (stored == SWR_STORED_NOTHING || stored == SWR_STORE_BUSY)
		return;
	swr_counters_add(&state->counters,
					 stored == SWR_STORED_PAYLOAD	  ? SWR_COUNT_FOUND
					 : stored == SWR_STORED_NOT_FOUND ? SWR_COUNT_NOT_FOUND
													  : SWR_COUNT_FAILURES,
					 1);
	if (stored == SWR_STORED_FAILURE)
		swr_state_set_error(state, error != NULL ? error : SWR_NOTHING_TO_CONFIRM);
	state->failing = stored == SWR_STORED_FAILURE;
}

/* A trigger's message may quote the payload, and that may echo a secret. */
static char *
describe_rejection(const SwrOperation *operation, const List *secrets)
{
	return psprintf(
		"%s%s",
		swr_mirror_blame_length(operation->error) > 0 ? "" : "swr.snapshots rejected the write: ",
		secrets != NIL ? swr_redact_to_ascii(operation->error, secrets) : operation->error);
}

static void
outcome_rejected(Unstored *entry)
{
	SwrOperation *operation = &entry->write.operation;
	const char *error = describe_rejection(operation, entry->job->bindings.secrets);

	operation->outcome.payload = (SwrBlob){};
	if (operation->as_replica)
	{
		swr_transaction_log_text(error);
		operation->outcome.kind = SWR_OUTCOME_ABANDONED;
		swr_writes_postpone(&entry->write, FAILED_RETRY);
		return;
	}
	operation->as_replica = true;
	operation->outcome.kind = SWR_OUTCOME_FAILURE;
	operation->outcome.error = MemoryContextStrdup(entry->job->context, error);
	swr_writes_submit(&entry->write, entry->job->lane);
}

static void
outcome_ended(SwrWrite *write)
{
	Unstored *entry = (Unstored *) write;
	SwrJob *job = entry->job;
	JobProgress *progress = job->completion_data;
	bool is_blocked = write->operation.end == SWR_OPERATION_BLOCKED;

	job->lane->untried -= entry->was_tried ? 0 : 1;
	entry->was_tried = true;
	if (write->operation.end == SWR_OPERATION_REJECTED)
		outcome_rejected(entry);
	else if (is_blocked || write->operation.stored == SWR_STORE_BUSY)
	{
		entry->retry_delay =
			Min(Max(entry->retry_delay * 2, FIRST_RETRY), is_blocked ? FAILED_RETRY : LAST_RETRY);
		swr_writes_postpone(write, entry->retry_delay);
	}
	else
	{
		count(job->source->state, &write->operation);
		if (--progress->left > 0)
			return;
		job->lane->unstored -= progress->bytes;
		swr_job_free(job);
	}
}

static void
adopt_job(SwrJob *job)
{
	JobProgress *progress = MemoryContextAllocZero(job->context, offsetof(JobProgress, keys) +
																	 sizeof(Unstored) * job->nkeys);

	swr_job_end_exchange(job);
	job->completion_data = progress;
	progress->left = job->nkeys;
	progress->bytes = (int64) MemoryContextMemAllocated(job->context, false) + job->file_bytes;
	job->lane->unstored += progress->bytes;
	job->lane->untried += job->nkeys;
	for (int i = 0; i < job->nkeys; i++)
	{
		Unstored *entry = &progress->keys[i];

		entry->job = job;
		entry->write.operation.kind = SWR_OPERATION_OUTCOME;
		entry->write.operation.key = job->outcomes[i].key;
		entry->write.operation.outcome = job->outcomes[i];
		entry->write.ended = outcome_ended;
		entry->write.is_awaited = job->is_awaited;
		swr_hint_prefetch(SWR_SNAPSHOTS, &job->outcomes[i].key);
		swr_hint_prefetch(SWR_QUEUE, &job->outcomes[i].key);
		swr_writes_submit(&entry->write, job->lane);
	}
}

const SwrCompletion swr_persist_completion = {
	.is_queued = true, .follows_pages = true, .complete = adopt_job};

static void
rejected_claim_ended(SwrWrite *write)
{
	SwrOperation *operation = &write->operation;

	if (operation->end == SWR_OPERATION_COMMITTED && write->lane->source != NULL)
		count(write->lane->source->state, operation);
	if (operation->end == SWR_OPERATION_REJECTED)
		swr_transaction_log_text(operation->error);
	/* Reads that wait must find the demand until the failure is there for them. */
	if (operation->demand.key.bytes != NULL)
		swr_mailbox_settle(&operation->demand);
	pfree(unconstify(char *, operation->outcome.error));
	pfree(write);
}

/* The table has rejected a key's lease: the key backs off as for any failure. */
void
swr_persist_rejected_claim(const SwrWrite *claim)
{
	SwrWrite *write = swr_writes_create(SWR_OPERATION_REJECTED_CLAIM, &claim->operation.key,
										rejected_claim_ended);
	SwrOperation *operation = &write->operation;

	operation->as_replica = true;
	operation->outcome.kind = SWR_OUTCOME_FAILURE;
	operation->outcome.error =
		MemoryContextStrdup(TopMemoryContext, describe_rejection(&claim->operation, NIL));
	if (claim->operation.kind == SWR_OPERATION_CLAIM)
	{
		operation->demand = claim->operation.demand;
		operation->demand.key = operation->key;
		operation->demand.claimed = false;
	}
	swr_writes_submit(write, claim->lane);
}
