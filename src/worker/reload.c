/*
 * reload.c
 *	  Keeping the worker's lanes in step with swr.sources.
 *
 * A reload gives every source a lane, and has each lane read its queue and its pins from the start.
 * A recount also counts each queue again.
 */
#include "postgres.h"

#include "fetch/lane.h"
#include "store/queue.h"
#include "store/transaction.h"
#include "table/statement.h"
#include "worker/reload.h"
#include "worker/turns.h"

/* The commit of a prepared transaction sends no signal, so recounts go on while there is one. */
constexpr int64 PREPARED_RETRY = SWR_SECONDS(1);
constexpr int64 CLOCK_STEP = SWR_MILLISECONDS(100);

static bool stale = true;
static bool lacks_room = false; /* a source could not be loaded for lack of memory */
static uint64 generation = 0;
static SwrMoment recount_at = SWR_NO_TIME;
static SwrMoment earliest_recount = SWR_NO_TIME; /* so that recounts cannot take over */

void
swr_reload_request(void)
{
	/* The signal of a commit comes before its invalidations. */
	swr_cache_forget_all();
	stale = true;
}

void
swr_reload_request_recount(void)
{
	recount_at = Min(recount_at, earliest_recount);
}

/* In a transaction: notices a change of the configuration that came without a signal. */
void
swr_reload_check(void)
{
	stale |= lacks_room || generation != swr_cache_generation();
}

/* After a step of the clock, all that was worked out from stored times is worked out again. */
void
swr_reload_check_clock(void)
{
	static int64 known = 0;
	int64 offset = swr_clock_offset();
	ListCell *cell;

	if (known != 0 && llabs(offset - known) > CLOCK_STEP)
	{
		stale = true;
		foreach(cell, swr_lane_all())
			((SwrLane *) lfirst(cell))->checks_all_pins = true;
	}
	known = offset;
}

static void
load_lane(void *item)
{
	SwrLane *lane = item;

	swr_lane_load(lane);
	swr_turns_follow_source(lane);
	swr_lane_rewind(lane, SWR_NO_TIME);
	if (lane->source == NULL)
		return;
	/* The count of open requests in shared memory may be an earlier worker's. */
	swr_lane_add_in_flight(lane, 0);
	swr_lane_expect_pins(lane, SWR_NO_TIME);
	if (!lane->source->state->counted || recount_at == SWR_NO_TIME)
		swr_queue_recount(lane->source);
}

static void
skip_lane(void *item, const ErrorData *error)
{
	swr_transaction_log(error);
	swr_lane_set_source(item, NULL);
	swr_turns_follow_source(item);
	lacks_room |= ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INSUFFICIENT_RESOURCES;
}

static void
create_lanes(void *any_prepared)
{
	ListCell *cell;

	*(bool *) any_prepared = swr_statement_any_prepared();
	generation = swr_cache_generation();
	foreach(cell, swr_cache_names())
		swr_lane_get(swr_span_of(lfirst(cell)));
}

/* Reloads or recounts, if that has been requested.  Returns when to call again. */
SwrMoment
swr_reload_lanes(SwrMoment now)
{
	bool recount = recount_at <= now;
	bool lacked_room = lacks_room;
	bool any_prepared;

	if (!stale && !recount)
		return recount_at;
	if (recount)
		recount_at = SWR_NO_TIME;
	lacks_room = false;
	if (!swr_transaction_try(create_lanes, &any_prepared) ||
		swr_transaction_for_each(swr_lane_all(), load_lane, skip_lane, SWR_NEVER) != NIL)
		return now;
	stale = false;
	if (lacked_room && !lacks_room)
		swr_transaction_forget_error();
	if (recount)
	{
		earliest_recount = swr_clock_repeat_at(now, 0);
		recount_at = any_prepared ? Max(earliest_recount, now + PREPARED_RETRY) : SWR_NEVER;
	}
	return recount_at;
}
