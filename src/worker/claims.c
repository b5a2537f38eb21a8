/*
 * claims.c
 *	  Claiming the keys that reads have demanded and that pins have made due.
 */
#include "postgres.h"

#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "source/hold.h"
#include "store/pin.h"
#include "store/transaction.h"
#include "worker/claims.h"
#include "worker/persist.h"

constexpr int DEMANDS_PER_TURN = 10000;

constexpr int PINS_PER_TURN = 250;
constexpr int64 PIN_RETRY = SWR_MILLISECONDS(250);

/* Without the extension a demand is void, unless its reader may be creating the extension. */
static void
discard(SwrDemand *demand)
{
	demand->claimed = false;
	if (TransactionIdIsValid(demand->after_xid) && TransactionIdIsInProgress(demand->after_xid))
		swr_mailbox_retry(demand);
	else
		swr_mailbox_settle(demand);
}

static void
claim_ended(SwrWrite *write)
{
	SwrDemand *demand = &write->operation.demand;
	SwrOperationEnd end = write->operation.end;

	if (end == SWR_OPERATION_UNTRIED)
		discard(demand);
	else if (end == SWR_OPERATION_REJECTED)
		swr_persist_rejected_claim(write);
	else if (end == SWR_OPERATION_BLOCKED || !demand->settled)
		swr_mailbox_retry(demand);
	pfree(write);
}

/* Submits a claim for each demand that is due.  Returns whether there was any. */
bool
swr_claims_serve_mailbox(SwrMoment now)
{
	List *demands = swr_mailbox_due(now, DEMANDS_PER_TURN);
	ListCell *cell;

	foreach(cell, demands)
	{
		const SwrDemand *demand = lfirst(cell);
		SwrWrite *write = swr_writes_create(SWR_OPERATION_CLAIM, &demand->key, claim_ended);

		write->is_awaited = demand->priority == SWR_PRIORITY_WAITING;
		write->operation.demand = *demand;
		write->operation.demand.key = write->operation.key;
		swr_writes_submit(write, swr_lane_get(swr_source_name_in(&demand->key)));
	}
	return demands != NIL;
}

/* A pin whose claim is rejected is put off, past the users' triggers. */
static void
pin_ended(SwrWrite *write)
{
	SwrLane *lane = write->lane;
	bool is_rejected = write->operation.end == SWR_OPERATION_REJECTED;

	if (is_rejected && !write->operation.as_replica)
	{
		write->operation.as_replica = true;
		swr_writes_submit(write, lane);
		swr_persist_rejected_claim(write);
		return;
	}
	if (is_rejected)
		swr_transaction_log_text(write->operation.error);
	if (--lane->pins_under_way == 0)
		swr_lane_expect_pins(lane, lane->more_pins_at);
	pfree(write);
}

static void
find_pins_of(SwrLane *lane, int share)
{
	const SwrSource *source = lane->source;
	TimestampTz now = GetCurrentTimestamp();
	/* Reads rank above pins, so half of the queue is left to them. */
	int room = Max(source->max_queued / 2, 1) - (int) swr_state_backlog(source->state);
	int limit = swr_hold_of(source, NULL, now).stopped ? 0 : Max(Min(room, share), 0);
	TimestampTz next_at;
	List *keys = swr_pin_due(source, limit, lane->checks_all_pins, now, &next_at);
	ListCell *cell;

	lane->checks_all_pins &= keys != NIL || next_at <= now;
	/* The pins that were found are looked for again, in case their claims do not commit. */
	if (keys != NIL)
		next_at = Min(next_at, now + PIN_RETRY);
	else if (next_at <= now)
		next_at = now + PIN_RETRY;
	lane->more_pins_at = swr_clock_to_moment(next_at);
	lane->pins_under_way = list_length(keys);
	foreach(cell, keys)
		swr_writes_submit(swr_writes_create(SWR_OPERATION_PIN, lfirst(cell), pin_ended), lane);
	if (keys == NIL)
		swr_lane_expect_pins(lane, lane->more_pins_at);
}

static void
find_pins(void *lanes)
{
	ListCell *cell;

	foreach(cell, (List *) lanes)
	{
		SwrLane *lane = lfirst(cell);

		if (lane->pins_under_way > 0)
			lane->more_pins_at = SWR_NO_TIME;
		else if (lane->source != NULL)
			find_pins_of(lane, Max(PINS_PER_TURN / list_length(lanes), 1));
	}
}

/* Submits a write for each pin that is due. */
void
swr_claims_serve_pins(SwrMoment now)
{
	List *lanes = swr_lane_take_pinned(now);
	ListCell *cell;

	if (lanes != NIL && !swr_transaction_try(find_pins, lanes))
		foreach(cell, lanes)
			swr_lane_expect_pins(lfirst(cell), now + PIN_RETRY);
}
