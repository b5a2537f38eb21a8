/*
 * maintenance.c
 *	  When to sweep, and when to recount the queues.
 */
#include "postgres.h"

#include "fetch/lane.h"
#include "mirror/mirror.h"
#include "shmem/signals.h"
#include "store/sweep.h"
#include "store/transaction.h"
#include "worker/maintenance.h"
#include "worker/reload.h"
#include "worker/writes.h"

/* The rest between two sweeps is at least this long, and this many times the cost of scanning. */
constexpr int64 LEAST_REST = SWR_SECONDS(1);
constexpr int REST_PER_COST = 100;

/* With retention there are also sweeps that nobody has signalled, for rows from a restore. */
constexpr int64 LEAST_UNPROMPTED_REST = SWR_SECONDS(10);
constexpr int UNPROMPTED_REST_PER_COST = 5000;

constexpr int64 REJECTED_RETRY = SWR_SECONDS(60);

/* While a source has so many rows waiting to be cleared, its others are left to a later sweep. */
constexpr int MAX_CLEARINGS = 10000;

static BlockNumber next_block = InvalidBlockNumber;

static int64 cost = 0;
static SwrMoment rested_at = SWR_NO_TIME;
static SwrMoment unprompted_at = SWR_NEVER;

typedef struct Slice
{
	BlockNumber block;
	List *keys;
} Slice;

static bool
has_retention(void)
{
	ListCell *cell;

	foreach(cell, swr_lane_all())
	{
		const SwrSource *source = ((SwrLane *) lfirst(cell))->source;

		if (source != NULL && source->ages.retention != SWR_NEVER)
			return true;
	}
	return false;
}

static void
find_keys(void *arg)
{
	Slice *slice = arg;

	slice->keys = swr_sweep_find(&slice->block);
}

/* A mirror that has hung for one of the source's clearings would do so for each that waits. */
static void
pass_mirrors_by(SwrLane *lane)
{
	for (SwrWriteRank rank = 0; rank < SWR_WRITE_RANKS; rank++)
	{
		dlist_iter iter;

		dlist_foreach(iter, &lane->writes[rank])
		{
			SwrOperation *operation = &dlist_container(SwrWrite, node, iter.cur)->operation;

			if (operation->kind == SWR_OPERATION_SWEEP)
				operation->rejections = SWR_SWEEP_REJECTIONS;
		}
	}
}

static void
clearing_ended(SwrWrite *write)
{
	bool is_rejected = write->operation.end == SWR_OPERATION_REJECTED;

	if (is_rejected && swr_mirror_blame_length(write->operation.error) > 0 &&
		write->operation.rejections++ < SWR_SWEEP_REJECTIONS)
	{
		swr_writes_submit(write, write->lane);
		if (write->operation.duration >= write->operation.limit)
			pass_mirrors_by(write->lane);
		return;
	}
	if (is_rejected)
		swr_transaction_log_text(write->operation.error);
	if (write->operation.end != SWR_OPERATION_COMMITTED)
		unprompted_at = swr_clock_now() + (is_rejected ? REJECTED_RETRY : LEAST_REST);
	write->lane->clearings--;
	pfree(write);
}

static void
sweep_slice(SwrMoment now)
{
	Slice slice = {next_block, NIL};
	ListCell *cell;

	if (!swr_transaction_try(find_keys, &slice))
		return;
	cost += swr_clock_now() - now;
	foreach(cell, slice.keys)
	{
		SwrLane *lane = swr_lane_get(swr_source_name_in(lfirst(cell)));

		if (lane->clearings >= MAX_CLEARINGS)
		{
			unprompted_at = Min(unprompted_at, now);
			continue;
		}
		lane->clearings++;
		swr_writes_submit(swr_writes_create(SWR_OPERATION_SWEEP, lfirst(cell), clearing_ended),
						  lane);
	}
	next_block = slice.block;
	if (next_block != InvalidBlockNumber)
		return;
	rested_at = now + Max(cost * REST_PER_COST, LEAST_REST);
	if (has_retention())
		unprompted_at =
			Min(unprompted_at, now + Max(cost * UNPROMPTED_REST_PER_COST, LEAST_UNPROMPTED_REST));
}

/* Sweeps one slice, if a sweep is due or under way.  Returns when to call again. */
SwrMoment
swr_maintenance_sweep(TimestampTz signalled, SwrMoment now)
{

	if (next_block == InvalidBlockNumber)
	{
		SwrMoment due_at = Max(Min(swr_clock_to_moment(signalled), unprompted_at), rested_at);

		if (now < due_at)
			return due_at;
		swr_signals_reset_sweep(SWR_NEVER);
		next_block = 0;
		cost = 0;
		unprompted_at = SWR_NEVER;
	}
	sweep_slice(now);
	return now;
}

/* Whether the worker must stay for the sweep's sake. */
bool
swr_maintenance_is_needed(void)
{
	return next_block != InvalidBlockNumber || has_retention();
}

/*
 * A lane that has drained should count no row.  If it has counted the same for two calls, someone
 * has changed the queue behind the worker's back, or a recount has raced with a claim.
 */
void
swr_maintenance_check_counts(void)
{
	ListCell *cell;

	foreach(cell, swr_lane_all())
	{
		SwrLane *lane = lfirst(cell);
		bool drained = lane->source != NULL && !lane->is_active && !lane->source->paused &&
					   lane->jobs == 0 && lane->unstored == 0;
		uint32 count = drained ? pg_atomic_read_u32(&lane->source->state->queued) : 0;

		if (count != 0 && count == lane->suspect_count)
			swr_reload_request_recount();
		lane->suspect_count = count != lane->suspect_count ? count : 0;
	}
}
