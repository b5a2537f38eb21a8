/*
 * lane.c
 *	  What the worker keeps for each source.
 *
 * The queue stays in its table; a lane only remembers how far it has read.  A commit that adds rows
 * moves the cursors back to the earliest of them, and a reload moves them to the start.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "fetch/lane.h"
#include "source/hold.h"
#include "source/mirrors.h"

constexpr int64 LOG_INTERVAL = SWR_SECONDS(10);

dlist_head swr_lane_active = DLIST_STATIC_INIT(swr_lane_active);

static HTAB *lanes = NULL;
static int total_in_flight = 0;
static int loaded = 0;

static SwrMoment pins_due_at = SWR_NEVER;

/* Returns the lane of this name, which is created if there is none. */
SwrLane *
swr_lane_get(SwrSpan span)
{
	char name[NAMEDATALEN] = {};
	SwrLane *lane;
	bool found;

	if (lanes == NULL)
	{
		HASHCTL shape = {.keysize = NAMEDATALEN, .entrysize = sizeof(SwrLane)};

		lanes = hash_create("swr lanes", 16, &shape, HASH_ELEM | HASH_STRINGS);
	}
	memcpy(name, span.bytes, Min(span.len, NAMEDATALEN - 1));
	lane = hash_search(lanes, name, HASH_ENTER, &found);
	if (!found)
	{
		*lane = (SwrLane){
			.revisit = {SWR_NEVER, SWR_NEVER}, .pin_due_at = SWR_NEVER, .checks_all_pins = true};
		namestrcpy(&lane->name, name);
		dlist_init(&lane->ready);
	}

	return lane;
}

List *
swr_lane_all(void)
{
	List *all = NIL;
	HASH_SEQ_STATUS scan;
	SwrLane *lane;

	if (lanes != NULL)
		for (hash_seq_init(&scan, lanes); (lane = hash_seq_search(&scan)) != NULL;)
			all = lappend(all, lane);
	return all;
}

void
swr_lane_activate(SwrLane *lane)
{
	lane->skip_until = SWR_NO_TIME;
	if (!lane->is_active)
		dlist_push_tail(&swr_lane_active, &lane->active_node);
	lane->is_active = true;
}

/* Makes the rows that are due from "to" on be read again. */
void
swr_lane_rewind(SwrLane *lane, TimestampTz to)
{
	for (int i = 0; i < SWR_PRIORITIES; i++)
		lane->cursors[i] = (SwrCursor){Min(lane->cursors[i].from, to), SWR_NO_TIME};
	swr_lane_activate(lane);
}

/* The same, but not before "at". */
void
swr_lane_revisit(SwrLane *lane, TimestampTz from, SwrMoment at)
{
	lane->revisit = (SwrCursor){Min(lane->revisit.from, from), Min(lane->revisit.scan_at, at)};
}

/* Returns when the queue may next have a row to dequeue. */
SwrMoment
swr_lane_scan_at(const SwrLane *lane)
{
	SwrMoment at = lane->revisit.scan_at;

	for (int i = 0; i < SWR_PRIORITIES; i++)
		at = Min(at, lane->cursors[i].scan_at);
	return at;
}

void
swr_lane_add_in_flight(SwrLane *lane, int change)
{
	lane->in_flight += change;
	total_in_flight += change;
	Assert(lane->in_flight >= 0);
	if (lane->source != NULL)
		pg_atomic_write_u32(&lane->source->state->counters.in_flight, lane->in_flight);
}

int
swr_lane_total_in_flight(void)
{
	return total_in_flight;
}

/* Returns the source's hold, and logs a change of it, at a bounded rate. */
SwrHold
swr_lane_hold(SwrLane *lane)
{
	SwrHold hold = swr_hold_of(lane->source, NULL, GetCurrentTimestamp());
	bool held = hold.reason != SWR_HOLD_NONE;

	lane->hold = hold.reason;
	if (hold.reason != lane->logged_hold && swr_clock_now() - lane->logged_at[held] >= LOG_INTERVAL)
	{
		lane->logged_hold = hold.reason;
		lane->logged_at[held] = swr_clock_now();
		if (held)
			ereport(LOG, (errmsg("swr source \"%s\" is held: %s", lane->source->name,
								 swr_freshness_hold_name(hold.reason)),
						  hold.until != SWR_NEVER
							  ? errdetail("The hold ends at %s.", timestamptz_to_str(hold.until))
							  : 0));
		else
			ereport(LOG, (errmsg("swr source \"%s\" is released", lane->source->name)));
	}
	return hold;
}

void
swr_lane_set_source(SwrLane *lane, SwrSource *source)
{
	loaded += (source != NULL) - (lane->source != NULL);
	if (source != NULL)
		swr_cache_retain(source);
	if (lane->source != NULL)
		swr_cache_release(lane->source);
	lane->source = source;
}

/* In a transaction: gives the lane its source as that is now committed. */
void
swr_lane_load(SwrLane *lane)
{
	swr_lane_set_source(lane, swr_cache_find(swr_span_of(NameStr(lane->name))));
	if (lane->source != NULL)
		swr_mirrors_of(lane->source);
}

/* Returns the number of lanes that have a source. */
int
swr_lane_count(void)
{
	return loaded;
}

void
swr_lane_expect_pins(SwrLane *lane, SwrMoment due_at)
{
	lane->pin_due_at = Min(lane->pin_due_at, due_at);
	pins_due_at = Min(pins_due_at, due_at);
}

/* The lanes with pins due.  The caller tells them when to expect pins again. */
List *
swr_lane_take_pinned(SwrMoment now)
{
	List *due = NIL;
	ListCell *cell;

	if (pins_due_at <= now)
	{
		pins_due_at = SWR_NEVER;
		foreach(cell, swr_lane_all())
		{
			SwrLane *lane = lfirst(cell);

			if (lane->pin_due_at <= now)
			{
				lane->pin_due_at = SWR_NEVER;
				due = lappend(due, lane);
			}
			pins_due_at = Min(pins_due_at, lane->pin_due_at);
		}
	}
	return due;
}

SwrMoment
swr_lane_pins_due_at(void)
{
	return pins_due_at;
}
