/*
 * writes.c
 *	  The worker's writes for keys: their order, and who makes them.
 *
 * Claims, outcomes and the clearing of rows can all run users' triggers, and take any time. So each
 * source has its own queues of them, and the sources take turns. The worker makes writes for a
 * slice of time in each of its rounds. Those of a source that has proved slow go to a helper, as
 * does any that is large or has overrun the worker's time limit. So do the outcomes of a source
 * that keeps the worker busy, which puts a second core to work.
 */
#include "postgres.h"

#include "postmaster/interrupt.h"
#include "utils/memutils.h"

#include "http/spool.h"
#include "store/transaction.h"
#include "worker/pool.h"
#include "worker/writes.h"

/* The time that users' code gets in one write. */
constexpr int64 TIME_IN_WORKER = SWR_MILLISECONDS(50);
constexpr int64 TIME_IN_HELPER = SWR_SECONDS(3);
constexpr int64 TIME_FOR_LARGE = SWR_SECONDS(10);

/* A source is slow while the moving average over about this many writes is above SLOW_COST. */
constexpr int AVERAGED_WRITES = 8;
constexpr int64 SLOW_COST = SWR_MILLISECONDS(5);

/* At its turn a source gets about SLOW_COST worth of writes, and at most this many. */
constexpr int WRITES_PER_TURN = 100;
constexpr int WRITES_PER_SLICE = 1000;
constexpr int WRITES_PER_TASK = 32;

/* A source with so many outcomes in a span streams them to a helper, so many at a time at least. */
constexpr int64 STREAM_SPAN = SWR_MILLISECONDS(100);
constexpr int STREAM_OUTCOMES = 500;
constexpr int STREAMED_PER_TASK = 256;
constexpr int64 BYTES_PER_TASK = 512 * 1024;

/* While the outcomes that wait take this much, the helper is behind and the worker stores some. */
constexpr int64 STREAM_BYTES = 8 * 1024 * 1024;

/* After NOTIFY has found its queue locked, writes do without it for this long. */
constexpr int64 SILENCE = SWR_SECONDS(2);

static dlist_head writing = DLIST_STATIC_INIT(writing); /* the lanes with writes, in turn */
static dlist_head postponed = DLIST_STATIC_INIT(postponed);
static SwrMoment postponed_until = SWR_NEVER;
static SwrMoment silent_until = SWR_NO_TIME;

/* Returns a write with its own copy of the key, which its owner frees with pfree. */
SwrWrite *
swr_writes_create(SwrOperationKind kind, const SwrKey *key, void (*ended)(SwrWrite *write))
{
	SwrWrite *write = MemoryContextAllocZero(TopMemoryContext, sizeof(SwrWrite) + key->len + 1);

	write->operation.kind = kind;
	write->operation.key = *key;
	write->operation.key.bytes = memcpy(write + 1, key->bytes, key->len);
	write->ended = ended;
	return write;
}

static bool
is_large(const SwrWrite *write)
{
	return write->operation.outcome.payload.len > SWR_SMALL_BODY;
}

/* Mirrors are written from the stored payload, however little the write itself holds. */
static bool
may_be_large(const SwrWrite *write)
{
	return is_large(write) || (write->lane->source != NULL && write->lane->source->mirrors != NIL);
}

static void
enqueue(SwrWrite *write, SwrWriteRank rank, bool at_head)
{
	SwrLane *lane = write->lane;

	write->rank = is_large(write) || write->has_overrun ? SWR_WRITE_HEAVY : rank;
	if (at_head)
		dlist_push_head(&lane->writes[write->rank], &write->node);
	else
		dlist_push_tail(&lane->writes[write->rank], &write->node);
	if (!lane->is_writing)
		dlist_push_tail(&writing, &lane->writing_node);
	lane->is_writing = true;
}

void
swr_writes_submit(SwrWrite *write, SwrLane *lane)
{
	const SwrOperation *operation = &write->operation;

	write->lane = lane;
	write->has_overrun = false;
	lane->counted += operation->kind == SWR_OPERATION_OUTCOME;
	if (write->is_awaited)
		enqueue(write, SWR_WRITE_URGENT, false);
	else
		enqueue(write,
				operation->kind == SWR_OPERATION_OUTCOME || operation->as_replica
					? SWR_WRITE_OUTCOME
					: SWR_WRITE_OTHER,
				false);
}

/* Submits a write again after a delay, and then behind the outcomes that have not been tried. */
void
swr_writes_postpone(SwrWrite *write, int64 delay)
{
	write->retry_at = swr_clock_now() + delay;
	postponed_until = Min(postponed_until, write->retry_at);
	dlist_push_tail(&postponed, &write->node);
}

static void
resume_postponed(SwrMoment now)
{
	dlist_mutable_iter iter;

	if (now < postponed_until)
		return;
	postponed_until = SWR_NEVER;
	dlist_foreach_modify(iter, &postponed)
	{
		SwrWrite *write = dlist_container(SwrWrite, node, iter.cur);

		if (write->retry_at > now)
			postponed_until = Min(postponed_until, write->retry_at);
		else
		{
			dlist_delete(iter.cur);
			enqueue(write, SWR_WRITE_OTHER, false);
		}
	}
}

bool
swr_writes_are_slow(const SwrLane *lane)
{
	return lane->write_cost > SLOW_COST;
}

bool
swr_writes_are_pending(void)
{
	return !dlist_is_empty(&writing) || !dlist_is_empty(&postponed) ||
		   swr_pool_is_busy_with(SWR_ACTIVITY_WRITING);
}

/* Returns the lane's first write among these ranks, or NULL. */
static SwrWrite *
first_write(SwrLane *lane, SwrWriteRank from, SwrWriteRank to)
{
	for (SwrWriteRank rank = from; rank <= to; rank++)
		if (!dlist_is_empty(&lane->writes[rank]))
			return dlist_head_element(SwrWrite, node, &lane->writes[rank]);
	return NULL;
}

/* Once no more outcomes are on their way, the worker stores the rest itself. */
static bool
is_streaming(const SwrLane *lane)
{
	return lane->is_streaming && !ShutdownRequestPending && lane->in_flight > 0 &&
		   lane->unstored < STREAM_BYTES && !swr_writes_are_slow(lane);
}

static bool
fills_a_task(const SwrLane *lane)
{
	return lane->untried >= STREAMED_PER_TASK || lane->unstored >= STREAM_BYTES / 4;
}

static SwrWrite *
first_for_worker(SwrLane *lane)
{
	SwrWrite *urgent = first_write(lane, SWR_WRITE_URGENT, SWR_WRITE_URGENT);

	if (swr_writes_are_slow(lane))
		return NULL;
	return urgent != NULL
			   ? urgent
			   : first_write(lane, is_streaming(lane) ? SWR_WRITE_OTHER : SWR_WRITE_OUTCOME,
							 SWR_WRITE_OTHER);
}

/* Returns when to decide again. */
static SwrMoment
decide_streaming(SwrLane *lane, SwrMoment now)
{
	if (now - lane->counted_since >= STREAM_SPAN)
	{
		lane->is_streaming =
			lane->counted * STREAM_SPAN / (now - lane->counted_since) >= STREAM_OUTCOMES &&
			swr_pool_has_spare();
		lane->counted_since = now;
		lane->counted = 0;
	}
	return lane->is_streaming ? lane->counted_since + STREAM_SPAN : SWR_NEVER;
}

static int
share_of(const SwrLane *lane)
{
	return (int) Min(SLOW_COST / Max(lane->write_cost, 1), WRITES_PER_TURN);
}

/* Moves a write from its queue to a list of operations that are about to be run. */
static List *
take(List *operations, SwrWrite *write, int64 limit)
{
	dlist_delete(&write->node);
	write->operation.end = SWR_OPERATION_UNTRIED;
	write->operation.limit = limit;
	write->operation.max_group = write->rank == SWR_WRITE_HEAVY ? 1 : share_of(write->lane);
	write->operation.is_silent |= silent_until != SWR_NO_TIME && swr_clock_now() < silent_until;
	return lappend(operations, &write->operation);
}

static SwrWrite *
write_of(SwrOperation *operation)
{
	static_assert(offsetof(SwrWrite, operation) == 0, "a write must begin with its operation");
	return (SwrWrite *) operation;
}

static void
count_time(const SwrWrite *write)
{
	SwrLane *lane = write->lane;
	/* A large payload takes long to write in any case. */
	int64 duration = is_large(write) && write->operation.end != SWR_OPERATION_OVERRAN
						 ? 0
						 : write->operation.duration;

	/* One write that has hung must not mark its source as slow for long. */
	lane->write_cost += (Min(duration, TIME_IN_WORKER) - lane->write_cost) / AVERAGED_WRITES;
	if (duration > SLOW_COST && lane->source != NULL)
		swr_state_add_effort(lane->source->state, SWR_ACTIVITY_WRITING, duration);
}

/* Acts on how a write has ended.  Its source goes behind the others. */
static void
conclude(SwrWrite *write)
{
	SwrOperation *operation = &write->operation;
	SwrLane *lane = write->lane;

	count_time(write);
	if (lane->is_writing)
		dlist_move_tail(&writing, &lane->writing_node);
	if (operation->end == SWR_OPERATION_NOTIFY_BLOCKED)
		silent_until = swr_clock_now() + SILENCE;

	if (operation->end == SWR_OPERATION_NOTIFY_BLOCKED ||
		operation->end == SWR_OPERATION_NOTIFY_FAILED)
		operation->is_silent = true;
	else if (operation->end == SWR_OPERATION_OVERRAN && operation->limit == TIME_IN_WORKER)
		write->has_overrun = true;
	else
	{
		if (operation->end == SWR_OPERATION_OVERRAN)
			operation->end = SWR_OPERATION_REJECTED;
		write->ended(write);
		return;
	}
	enqueue(write, write->rank, false);
}

/* Returns whether any had been tried.  The others go back to the heads of their queues. */
static bool
conclude_all(List *operations)
{
	List *tried = NIL;
	ListCell *cell;

	for (int i = list_length(operations) - 1; i >= 0; i--)
	{
		SwrWrite *write = write_of(list_nth(operations, i));

		if (write->operation.end == SWR_OPERATION_UNTRIED)
			enqueue(write, write->rank, true);
	}
	foreach(cell, operations)
		if (((SwrOperation *) lfirst(cell))->end != SWR_OPERATION_UNTRIED)
			tried = lappend(tried, lfirst(cell));
	foreach(cell, tried)
		conclude(write_of(lfirst(cell)));
	return tried != NIL;
}

static List *
take_slice(void)
{
	List *operations = NIL;
	int before;

	do
	{
		dlist_iter iter;

		before = list_length(operations);
		dlist_foreach(iter, &writing)
		{
			SwrLane *lane = dlist_container(SwrLane, writing_node, iter.cur);
			int share = share_of(lane);
			SwrWrite *write;

			while (share-- > 0 && (write = first_for_worker(lane)) != NULL)
				operations = take(operations, write, TIME_IN_WORKER);
		}
	} while (list_length(operations) > before && list_length(operations) < WRITES_PER_SLICE);
	return operations;
}

/* Without the extension, all but the outcomes are void.  Those wait, in case it comes back. */
static void
drop_void(SwrLane *lane)
{
	for (SwrWriteRank rank = 0; rank < SWR_WRITE_RANKS; rank++)
	{
		dlist_mutable_iter iter;

		dlist_foreach_modify(iter, &lane->writes[rank])
		{
			SwrWrite *write = dlist_container(SwrWrite, node, iter.cur);

			if (write->operation.kind == SWR_OPERATION_OUTCOME)
				continue;
			take(NIL, write, 0);
			write->ended(write);
		}
	}
}

/* Makes the worker's own share of the writes, for a slice of time.  Returns when to call again. */
SwrMoment
swr_writes_run(SwrMoment now)
{
	SwrMoment next = SWR_NEVER;
	dlist_mutable_iter iter;
	List *operations;

	resume_postponed(now);
	operations = take_slice();
	if (operations != NIL)
	{
		swr_operation_run(operations, swr_clock_now() + SWR_TIME_SLICE);
		conclude_all(operations);
	}
	dlist_foreach_modify(iter, &writing)
	{
		SwrLane *lane = dlist_container(SwrLane, writing_node, iter.cur);

		SwrMoment decide_at = decide_streaming(lane, now);

		next = Min(next, decide_at);
		if (swr_transaction_is_unavailable())
			drop_void(lane);
		if (first_for_worker(lane) != NULL)
			next = now;
		else if (first_write(lane, SWR_WRITE_URGENT, SWR_WRITE_HEAVY) == NULL)
		{
			dlist_delete(iter.cur);
			lane->is_writing = false;
		}
	}
	return Min(next, postponed_until);
}

static void
write_task(void *operations, SwrFile task)
{
	swr_operation_write_task(operations, task);
}

static void
take_result(void *subject, SwrSandboxEnd end, SwrFile result)
{
	List *operations = subject;
	SwrLane *lane = write_of(linitial(operations))->lane;

	swr_file_remove_with(result, CurrentMemoryContext);
	if (end == SWR_SANDBOX_DONE)
		swr_operation_take_result(operations, result);
	if (!conclude_all(operations))
		swr_pool_rest(lane);
	list_free(operations);
}

static void
give_back(void *operations, const ErrorData *error)
{
	if (error != NULL)
		swr_transaction_log(error);
	conclude_all(operations);
	list_free(operations);
}

/* A heavy write comes after the urgent ones, since the others could keep it waiting for ever. */
static SwrWrite *
first_for_helper(SwrLane *lane, bool is_first)
{
	SwrWrite *heavy = first_write(lane, SWR_WRITE_HEAVY, SWR_WRITE_HEAVY);
	SwrWrite *light = NULL;

	if (swr_writes_are_slow(lane))
		light = first_write(lane, SWR_WRITE_URGENT, SWR_WRITE_OTHER);
	else if (is_streaming(lane) && fills_a_task(lane))
		light = first_write(lane, SWR_WRITE_OUTCOME, SWR_WRITE_OUTCOME);
	return light == NULL || (heavy != NULL && is_first && light->rank != SWR_WRITE_URGENT) ? heavy
																						   : light;
}

static void *
take_task(void *lane)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	List *operations = NIL;
	int64 bytes = 0;
	SwrWrite *write;

	while (list_length(operations) < (is_streaming(lane) ? WRITES_PER_SLICE : WRITES_PER_TASK) &&
		   bytes < BYTES_PER_TASK && (write = first_for_helper(lane, operations == NIL)) != NULL)
	{
		bytes += write->operation.outcome.payload.len;
		operations = take(operations, write, may_be_large(write) ? TIME_FOR_LARGE : TIME_IN_HELPER);
	}
	MemoryContextSwitchTo(caller);
	return operations;
}

/*
 * Adds an offer for each source that has writes for a helper.  One at a time writes for a source.
 */
List *
swr_writes_offer(List *offers)
{
	static const SwrTaskKind kind = {SWR_ACTIVITY_WRITING, take_task, write_task, take_result,
									 give_back};
	dlist_iter iter;

	dlist_foreach(iter, &writing)
	{
		SwrLane *lane = dlist_container(SwrLane, writing_node, iter.cur);

		if (lane->helpers[SWR_ACTIVITY_WRITING] == 0 && first_for_helper(lane, true) != NULL &&
			!swr_transaction_is_unavailable())
			offers = swr_pool_offer(offers, &kind, lane, lane);
	}
	return offers;
}
