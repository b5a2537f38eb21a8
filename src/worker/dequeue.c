/*
 * dequeue.c
 *	  Taking keys from a source's queue, and making jobs of them.
 *
 * Dequeuing a key counts the attempt and marks its row with this run of the worker, and that
 * commits before anything is sent. The row stays until the outcome is stored. The next run of the
 * worker dequeues such rows again, which is all there is to redelivery.
 */
#include "postgres.h"

#include <ctype.h>

#include "access/htup_details.h"
#include "utils/timestamp.h"

#include "fetch/job.h"
#include "rules/backoff.h"
#include "store/queue.h"
#include "store/transaction.h"
#include "table/hint.h"
#include "worker/dequeue.h"
#include "worker/persist.h"
#include "worker/turns.h"

constexpr int64 BUSY_RETRY = SWR_MILLISECONDS(100);

/* A batch that is not full waits while keys keep coming, but not for long. */
constexpr int64 LINGER_GAP = SWR_MILLISECONDS(10);
constexpr int64 LONGEST_LINGER = SWR_MILLISECONDS(100);

/* So many keys that fit no open batch are passed over in the search for those that do. */
constexpr int LOOKAHEAD = 1000;

/* One call lists so many rows under their accounts, and finds so many accounts unable to send. */
constexpr int LISTED_PER_CALL = 2000;
constexpr int REFUSALS_PER_CALL = 500;

/* Servers refuse URLs much past 8 kB.  Any byte but a letter or digit counts as escaped. */
constexpr int MAX_SEPARATED_BYTES = 6000;

typedef struct Candidate
{
	SwrKey key;
	SwrQueued queued;
} Candidate;

/* The keys of one job, of which a source without batches has just one. */
typedef struct Batch
{
	List *candidates;
	const char *refusal; /* why its one key fails without a request */
	bool is_full;
	SwrId id; /* of the first */
	int bytes;
	TimestampTz oldest;
	TimestampTz newest;
} Batch;

typedef struct Dequeue
{
	SwrLane *lane;
	TimestampTz now;
	List *batches;
	int wanted; /* how many batches */
	int full;
	TimestampTz busy_from; /* the first row that another transaction has */
} Dequeue;

static int64
this_run(void)
{
	static int64 run = 0;

	if (run == 0)
		run = swr_area_next_id();
	return run;
}

/* Parts used outside {ids} may name a user's secret, so a batch must agree on them. */
static bool
belongs(const SwrSource *source, const Batch *batch, const SwrId *id)
{
	for (int i = 0; i < source->id_format.nparts; i++)
		if ((source->parts & (1U << i)) && !swr_span_equal(batch->id.parts[i], id->parts[i]))
			return false;
	return true;
}

static const char *
refusal_of(const SwrSource *source, const Candidate *candidate)
{
	const char *invalid = swr_source_check_id(source, &candidate->key);

	if (invalid != NULL)
		return psprintf("invalid id: %s", invalid);
	if (candidate->queued.attempts >= SWR_MAX_ATTEMPTS)
		return "the worker was lost during the last of " CppAsString2(SWR_MAX_ATTEMPTS) " attempts";
	return NULL;
}

/* Adds the key to a batch that it fits, or to a new one.  Returns false if no more are wanted. */
static bool
add_to_batch(Dequeue *dequeue, Candidate *candidate)
{
	const SwrSource *source = dequeue->lane->source;
	const char *refusal = refusal_of(source, candidate);
	bool alone = refusal != NULL || source->batch_size == 1;
	Batch *batch = NULL;
	SwrId id;

	if (!alone)
		swr_source_split_id(source, &candidate->key, &id);
	for (int i = list_length(dequeue->batches) - 1; !alone && batch == NULL && i >= 0; i--)
	{
		Batch *begun = list_nth(dequeue->batches, i);

		batch = !begun->is_full && belongs(source, begun, &id) ? begun : NULL;
	}
	if (batch == NULL)
	{
		if (list_length(dequeue->batches) == dequeue->wanted)
			return false;
		batch = palloc(sizeof(Batch));
		*batch = (Batch){.refusal = refusal, .oldest = SWR_NEVER};
		if (!alone)
			batch->id = id;
		dequeue->batches = lappend(dequeue->batches, batch);
	}
	batch->candidates = lappend(batch->candidates, candidate);
	for (int i = source->name_len; i < candidate->key.len && source->ids_are_separated; i++)
		batch->bytes += isalnum((unsigned char) candidate->key.bytes[i]) &&
								!IS_HIGHBIT_SET(candidate->key.bytes[i])
							? 1
							: 3;
	batch->oldest = Min(batch->oldest, candidate->queued.due_at);
	batch->newest = Max(batch->newest, candidate->queued.due_at);
	batch->is_full = alone || list_length(batch->candidates) == source->batch_size ||
					 batch->bytes >= MAX_SEPARATED_BYTES;
	dequeue->full += batch->is_full;
	return true;
}

/* Whether a time that should have passed was written before the clock stepped back. */
static bool
is_ahead(const Dequeue *dequeue, TimestampTz at)
{
	return at > dequeue->now + SWR_CLOCK_TOLERANCE;
}

static bool
is_due(const Dequeue *dequeue, const SwrQueued *queued)
{
	return queued->due_at <= dequeue->now || is_ahead(dequeue, queued->queued_at);
}

static SwrKey
key_of(const SwrQueued *queued)
{
	return swr_key_from_datum(queued->row.values.datums[SWR_KEY_COLUMN]);
}

/* Leaves a cursor at a row, unless it is at an earlier one. */
static void
stop_at(const Dequeue *dequeue, SwrCursor *cursor, const SwrQueued *queued)
{
	SwrMoment at = is_due(dequeue, queued) ? SWR_NO_TIME : swr_clock_to_moment(queued->due_at);

	*cursor = (SwrCursor){Min(cursor->from, queued->due_at), Min(cursor->scan_at, at)};
}

/* Reads on from the cursor, and leaves it at the first row that is in no batch. */
static void
gather(Dequeue *dequeue, SwrPriority priority)
{
	SwrCursor *cursor = &dequeue->lane->cursors[priority];
	Candidate *candidate = palloc(sizeof(Candidate));
	int passed_over = 0;
	SwrScan scan;

	swr_queue_scan(&scan, dequeue->lane->source, priority, cursor->from);
	*cursor = (SwrCursor){SWR_NEVER, SWR_NEVER};
	while (swr_queue_next(&scan, &candidate->queued))
	{
		TimestampTz due_at = candidate->queued.due_at;
		bool enough = !is_due(dequeue, &candidate->queued) || dequeue->full == dequeue->wanted;
		bool taken = candidate->queued.taken_by == this_run();

		if (taken || (!enough && swr_write_looks_busy(&candidate->queued.row)))
		{
			dequeue->busy_from = taken ? dequeue->busy_from : Min(dequeue->busy_from, due_at);
			heap_freetuple(candidate->queued.row.tuple);
			continue;
		}
		candidate->key = key_of(&candidate->queued);
		if (!enough && add_to_batch(dequeue, candidate))
		{
			candidate = palloc(sizeof(Candidate));
			continue;
		}
		stop_at(dequeue, cursor, &candidate->queued);
		if (enough || ++passed_over == LOOKAHEAD)
			break;
	}
	swr_scan_end(&scan);
}

/* For a source with accounts: reads on from the cursor, and lists the rows that are due. */
static void
list_rows(Dequeue *dequeue, SwrPriority priority)
{
	SwrCursor *cursor = &dequeue->lane->cursors[priority];
	TimestampTz from = cursor->from;
	SwrQueued queued;
	SwrScan scan;

	swr_queue_scan(&scan, dequeue->lane->source, priority, from);
	*cursor = (SwrCursor){SWR_NEVER, SWR_NEVER};
	for (int count = 0; swr_queue_next(&scan, &queued); count++)
	{
		SwrKey key = key_of(&queued);

		if (!is_due(dequeue, &queued) || (count >= LISTED_PER_CALL && queued.due_at > from))
		{
			stop_at(dequeue, cursor, &queued);
			break;
		}
		if (queued.taken_by != this_run())
			swr_turns_list(dequeue->lane, &key, &queued);
		heap_freetuple(queued.row.tuple);
	}
	swr_scan_end(&scan);
}

/* Returns false if the key is to stay listed, because its row is busy or it fits no batch. */
static bool
add_listed(Dequeue *dequeue, const SwrListedKey *listed)
{
	Candidate *candidate = palloc(sizeof(Candidate));
	const SwrQueued *queued = &candidate->queued;

	if (!swr_queue_find(&listed->key, GetActiveSnapshot(), &candidate->queued) ||
		queued->claim_id != listed->claim_id || queued->taken_by == this_run() ||
		!is_due(dequeue, queued))
		return true;
	candidate->key = key_of(queued);
	return !swr_write_looks_busy(&queued->row) && add_to_batch(dequeue, candidate);
}

/*
 * Makes one batch of an account's first keys.  Returns false if none of those could be used or
 * dropped.
 */
static bool
take_turn(Dequeue *dequeue, SwrAccount *account)
{
	int full = dequeue->full;
	int passed_over = 0;
	bool has_moved = false;

	dequeue->wanted = list_length(dequeue->batches) + 1;
	for (SwrPriority priority = 0; priority < SWR_PRIORITIES; priority++)
	{
		dlist_mutable_iter iter;

		dlist_foreach_modify(iter, &account->keys[priority])
		{
			SwrListedKey *listed = dlist_container(SwrListedKey, node, iter.cur);

			if (dequeue->full > full || passed_over == LOOKAHEAD)
				return has_moved;
			if (add_listed(dequeue, listed))
			{
				swr_turns_unlist(listed);
				has_moved = true;
			}
			else
				passed_over++;
		}
	}
	return has_moved;
}

static bool
admits_first_key(SwrAccount *account, SwrMoment round)
{
	const SwrListedKey *first =
		dlist_head_element(SwrListedKey, node, &account->keys[account->rank]);
	SwrHold hold;
	SwrId id;

	return swr_source_split_id(account->lane->source, &first->key, &id) != NULL ||
		   swr_turns_admit(account, &id, false, 0, round, &hold);
}

static void
gather_in_turns(Dequeue *dequeue, int jobs, SwrMoment now)
{
	SwrLane *lane = dequeue->lane;
	SwrAccount *account;

	for (SwrPriority priority = 0; priority < SWR_PRIORITIES; priority++)
		if (lane->cursors[priority].scan_at <= now)
			list_rows(dequeue, priority);
	for (int refusals = 0;
		 list_length(dequeue->batches) < jobs && refusals < REFUSALS_PER_CALL &&
		 (account = swr_turns_next(lane, list_length(dequeue->batches), now)) != NULL;)
	{
		if (!admits_first_key(account, now))
			refusals++;
		else if (take_turn(dequeue, account))
			swr_account_update(account, true);
		else
			swr_account_sleep(account, now + BUSY_RETRY);
	}
}

/* Whether a batch is left in the queue for now, since more keys are likely to come. */
static bool
lingers(const Dequeue *dequeue, const Batch *batch)
{
	bool lone = list_length(batch->candidates) == 1 && dequeue->lane->jobs == 0;

	return !batch->is_full && !lone && !is_ahead(dequeue, batch->newest) &&
		   dequeue->now - batch->newest < LINGER_GAP &&
		   dequeue->now - batch->oldest < LONGEST_LINGER;
}

/* Marks the batch's rows, and drops from it those that cannot be. */
static void
mark(SwrWriter *writer, Dequeue *dequeue, Batch *batch)
{
	ListCell *cell;

	foreach(cell, batch->candidates)
	{
		Candidate *candidate = lfirst(cell);

		if (swr_write_lock(writer, SWR_QUEUE, &candidate->key, &candidate->queued.row) !=
			SWR_LOCKED)
		{
			dequeue->busy_from = Min(dequeue->busy_from, candidate->queued.due_at);
			batch->candidates = foreach_delete_current(batch->candidates, cell);
			continue;
		}
		candidate->queued.attempts += batch->refusal == NULL;
		candidate->queued.taken_by = this_run();
		swr_queue_save(writer, dequeue->lane->source, &candidate->key, &candidate->queued);
	}
}

/*
 * Dequeues the keys for so many jobs at most.  If this does not commit, the lane must be rewound.
 */
List *
swr_dequeue_keys(SwrWriter *writer, SwrLane *lane, int jobs, SwrMoment now)
{
	Dequeue dequeue = {lane, GetCurrentTimestamp(), NIL, jobs, 0, SWR_NEVER};
	ListCell *cell;

	if (lane->revisit.scan_at <= now)
	{
		swr_lane_rewind(lane, lane->revisit.from);
		lane->revisit = (SwrCursor){SWR_NEVER, SWR_NEVER};
	}
	if (lane->source->account_parts != 0)
		gather_in_turns(&dequeue, jobs, now);
	else
		for (SwrPriority priority = 0; priority < SWR_PRIORITIES && dequeue.full < jobs; priority++)
			if (lane->cursors[priority].scan_at <= now)
				gather(&dequeue, priority);

	foreach(cell, dequeue.batches)
	{
		Batch *batch = lfirst(cell);

		if (lingers(&dequeue, batch))
		{
			swr_lane_revisit(lane, batch->oldest,
							 swr_clock_to_moment(
								 Min(batch->newest + LINGER_GAP, batch->oldest + LONGEST_LINGER)));
			batch->candidates = NIL;
		}
		mark(writer, &dequeue, batch);
		if (batch->candidates == NIL)
			dequeue.batches = foreach_delete_current(dequeue.batches, cell);
	}
	if (dequeue.busy_from != SWR_NEVER)
		swr_lane_revisit(lane, dequeue.busy_from, swr_clock_repeat_at(now, BUSY_RETRY));
	return dequeue.batches;
}

/* For what swr_dequeue_keys returned, once that has committed. */
void
swr_dequeue_start_jobs(SwrLane *lane, const List *batches)
{
	const ListCell *cell;

	foreach(cell, batches)
	{
		const Batch *batch = lfirst(cell);
		Datum reason = ((const Candidate *) linitial(batch->candidates))->queued.reason;
		SwrJob *job = swr_job_create(lane, &swr_persist_completion, list_length(batch->candidates),
									 reason != 0 ? TextDatumGetCString(reason) : "refresh");

		for (int i = 0; i < job->nkeys; i++)
		{
			const Candidate *candidate = list_nth(batch->candidates, i);

			swr_job_set_key(job, i, &candidate->key, candidate->queued.claim_id);
			swr_hint_prefetch(SWR_SNAPSHOTS, &candidate->key);
			job->is_awaited |= candidate->queued.priority == SWR_PRIORITY_WAITING;
		}
		if (batch->refusal != NULL)
			swr_job_end(job, SWR_OUTCOME_FAILURE, batch->refusal);
	}
}
