/*
 * scheduler.c
 *	  Deciding which jobs may start a request, and dequeuing keys for new ones.
 *
 * A source is held to its rate, its concurrency, its budget and its circuits, and each of its
 * accounts to its own rate and circuits. Beyond those, all sources share the swr.max_in_flight
 * places for open requests.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "fetch/job.h"
#include "source/budget.h"
#include "source/hold.h"
#include "store/transaction.h"
#include "worker/dequeue.h"
#include "worker/scheduler.h"
#include "worker/turns.h"
#include "worker/writes.h"

/*
 * A source whose outcomes cannot be stored, because their rows are locked, dequeues no more keys.
 */
constexpr int64 MAX_UNSTORED = 32 * 1024 * 1024;
/* Nor does one that fetches faster than its outcomes can be written. */
constexpr int MAX_UNTRIED = 4096;
constexpr int MAX_UNTRIED_IF_SLOW = 32;

/* So many keys of one source are dequeued in a round, or else one batch. */
constexpr int KEYS_PER_ROUND = 4000;

/* What one lane gets in one round of the scheduler. */
typedef struct Share
{
	SwrLane *lane;
	int allowance; /* how many requests it may start */
	List *batches; /* the keys that have been dequeued for new jobs */
} Share;

/*
 * Returns how many of the free places a source may take.  One stays in reserve for each other
 * source, up to a quarter of all.  A source may still use the reserve while it has fewer requests
 * open than there are places free, and then takes half of the difference.
 */
static int
places_for(const SwrLane *lane, int free)
{
	int reserve = Min(swr_lane_count() - 1, swr_transfer_capacity() / 4);

	return Min(free, Max(free - reserve, (free - lane->in_flight + 1) / 2));
}

static bool
can_dequeue(const SwrLane *lane)
{
	return swr_turns_active_jobs(lane) < lane->source->concurrency &&
		   lane->unstored < MAX_UNSTORED &&
		   lane->untried < (swr_writes_are_slow(lane) ? MAX_UNTRIED_IF_SLOW : MAX_UNTRIED);
}

/* Whether a circuit is half open, and its one trial request has not been answered yet. */
static bool
awaits_trial(const SwrLane *lane, const SwrCircuits *circuits)
{
	return swr_circuit_awaits_trial(&circuits->throttle, lane->in_flight, lane->last_sent_at) ||
		   swr_circuit_awaits_trial(&circuits->breaker, lane->in_flight, lane->last_sent_at);
}

/* Returns when the lane may next have a key to dequeue. */
static SwrMoment
keys_at(SwrLane *lane)
{
	return lane->listed_parts != 0 && swr_turns_next(lane, 0, SWR_NEVER) != NULL
			   ? SWR_NO_TIME
			   : swr_lane_scan_at(lane);
}

/* Returns when the lane may have a request to start; SWR_NEVER if another must end first. */
static SwrMoment
next_at(SwrLane *lane, SwrMoment now)
{
	const SwrSource *source = lane->source;
	SwrMoment at = SWR_NO_TIME;

	if (source == NULL)
		return dlist_is_empty(&lane->ready) ? SWR_NEVER : now;
	if (dlist_is_empty(&lane->ready))
		at = can_dequeue(lane) ? keys_at(lane) : SWR_NEVER;
	if (lane->in_flight >= source->concurrency ||
		places_for(lane, swr_transfer_capacity() - swr_lane_total_in_flight()) <= 0)
		at = SWR_NEVER;
	at = Max(at, swr_limiter_next_at(&source->state->limiter, source->rate, now));
	/* A hold is looked at now and then, so that its end is logged. */
	if (lane->hold != SWR_HOLD_NONE && !source->paused)
		at = SWR_NO_TIME;
	return Max(at, lane->skip_until);
}

static bool
is_idle(SwrLane *lane)
{
	return dlist_is_empty(&lane->ready) &&
		   (lane->source == NULL || (lane->hold == SWR_HOLD_PAUSED && lane->source->paused) ||
			(lane->hold == SWR_HOLD_OFFLINE && swr_my_database->registry.is_offline) ||
			(lane->hold == SWR_HOLD_NONE && keys_at(lane) == SWR_NEVER));
}

SwrMoment
swr_scheduler_next_at(SwrMoment now)
{
	SwrMoment at = swr_account_wake_due(now);
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &swr_lane_active)
	{
		SwrLane *lane = dlist_container(SwrLane, active_node, iter.cur);

		if (is_idle(lane))
		{
			dlist_delete(iter.cur);
			lane->is_active = false;
		}
		else
			at = Min(at, next_at(lane, now));
	}
	return at;
}

static SwrJob *
first_ready(SwrLane *lane)
{
	return dlist_is_empty(&lane->ready) ? NULL : dlist_head_element(SwrJob, node, &lane->ready);
}

/* A job that has begun waits for a hold that ends soon, and any other goes back to the queue. */
static bool
outwaits(const SwrJob *job, SwrMoment until, SwrMoment now)
{
	return job->requests > 0 && job->completion->is_queued &&
		   until < swr_clock_add(now, job->source->lease);
}

static void
release_ready(SwrLane *lane, SwrMoment until, const char *cause, SwrMoment now)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &lane->ready)
	{
		SwrJob *job = dlist_container(SwrJob, node, iter.cur);

		if (!outwaits(job, until, now))
			swr_job_give_back(job, cause);
	}
}

/* Returns how many requests the source's own limits allow, and whether any may be for new keys. */
static int
source_allowance(SwrLane *lane, SwrMoment now, bool *may_dequeue)
{
	const SwrSource *source = lane->source;
	SwrHold hold = swr_lane_hold(lane);
	SwrCircuits circuits = swr_hold_circuits(source);
	SwrJob *first = first_ready(lane);
	int64 left = source->budget != NULL ? swr_budget_balance(source, GetCurrentTimestamp()).left
										: PG_INT64_MAX;
	int64 allowance = Min(swr_limiter_allowance(&source->state->limiter, source->rate, now),
						  source->concurrency - lane->in_flight);
	SwrMoment until;

	*may_dequeue = hold.reason == SWR_HOLD_NONE;
	allowance = Min(allowance, left);
	if (circuits.throttle.tripped || circuits.breaker.tripped)
		allowance = Min(allowance, 1);
	if (hold.reason == SWR_HOLD_NONE && !awaits_trial(lane, &circuits))
		return (int) allowance;

	until = hold.reason != SWR_HOLD_NONE ? swr_clock_to_moment(hold.until) : SWR_NEVER;
	lane->skip_until = Min(until, now + SWR_HOLD_RECHECK);
	/* An open breaker is what a probe is most needed for. */
	if (hold.reason == SWR_HOLD_BREAKER && first != NULL && first->completion->is_diagnostic &&
		left > 0)
		return (int) allowance;
	if (hold.reason != SWR_HOLD_NONE)
		release_ready(lane, until, swr_hold_describe(source, &hold), now);
	return 0;
}

static int
least_in_flight_first(const ListCell *a, const ListCell *b)
{
	const SwrLane *one = ((Share *) lfirst(a))->lane;
	const SwrLane *other = ((Share *) lfirst(b))->lane;

	if (one->in_flight != other->in_flight)
		return one->in_flight - other->in_flight;
	return (one->last_sent_at > other->last_sent_at) - (one->last_sent_at < other->last_sent_at);
}

/*
 * Returns how many jobs are ready, after setting aside any among the first whose accounts cannot
 * send.
 */
static int
count_ready(SwrLane *lane, int allowance, SwrMoment now)
{
	dlist_mutable_iter iter;
	int ready = 0;

	dlist_foreach_modify(iter, &lane->ready)
	{
		SwrJob *job = dlist_container(SwrJob, node, iter.cur);
		bool is_checked = ready < allowance && job->account != NULL &&
						  job->source->version == lane->source->version;
		SwrHold hold;

		if (!is_checked ||
			swr_turns_admit(job->account, &job->bindings.ids[0], job->completion->is_diagnostic,
							lane->in_flight + ready, now, &hold))
			ready++;
		else if (hold.reason == SWR_HOLD_NONE ||
				 outwaits(job, swr_clock_to_moment(hold.until), now))
			swr_account_park(job->account, &job->node);
		else
			swr_job_give_back(job, swr_hold_describe(lane->source, &hold));
	}
	return ready;
}

static bool
have_all_begun(SwrLane *lane)
{
	dlist_iter iter;

	dlist_foreach(iter, &lane->ready)
		if (dlist_container(SwrJob, node, iter.cur)->requests == 0)
			return false;
	return true;
}

static void
fill_share(SwrWriter *writer, Share *share, int places, SwrMoment now)
{
	SwrLane *lane = share->lane;
	bool may_dequeue;
	int ready;
	int wanted;

	lane->skip_until = now;
	/* A change of the source applies from its commit, which may come before its signal. */
	if (lane->source != NULL)
		swr_lane_load(lane);
	swr_turns_follow_source(lane);
	if (lane->source == NULL)
	{
		release_ready(lane, SWR_NEVER, "the source does not exist", now);
		return;
	}
	share->allowance = source_allowance(lane, now, &may_dequeue);
	share->allowance = Max(Min(share->allowance, places), 0);
	ready = count_ready(lane, share->allowance, now);
	wanted = share->allowance - ready;
	/* One account's lists must not use up the rate, so a new job gets in line with them. */
	if (wanted <= 0 && share->allowance > 0 && lane->source->account_parts != 0 &&
		have_all_begun(lane))
		wanted = 1;
	wanted = Min(wanted, lane->source->concurrency - swr_turns_active_jobs(lane));
	wanted = Min(wanted, Max(KEYS_PER_ROUND / lane->source->batch_size, 1));
	if (may_dequeue && wanted > 0 && can_dequeue(lane))
		share->batches = swr_dequeue_keys(writer, lane, wanted, now);
	share->allowance = Min(share->allowance, ready + list_length(share->batches));
}

/*
 * Divides the free places so that the sources end up with as even a number of open requests as
 * they can use.  The total is of the free places and those that these sources have already.  Each
 * in turn, starting with the one that has fewest, is filled up to the total's average, and what it
 * does not use raises the average for the rest.
 */
static void
divide_places(SwrWriter *writer, void *arg)
{
	List *shares = arg;
	SwrMoment now = swr_clock_now();
	int free = swr_transfer_capacity() - swr_lane_total_in_flight();
	int total = free;
	ListCell *cell;

	foreach(cell, shares)
		total += ((Share *) lfirst(cell))->lane->in_flight;
	foreach(cell, shares)
	{
		Share *share = lfirst(cell);
		int left = list_length(shares) - foreach_current_index(cell);
		int average = (total + left - 1) / left;

		fill_share(writer, share,
				   Min(Max(average - share->lane->in_flight, 1), places_for(share->lane, free)),
				   now);
		free -= share->allowance;
		total -= share->lane->in_flight + share->allowance;
	}
}

/* The step for jobs in state SWR_JOB_READY, which it also creates. */
void
swr_scheduler_admit(SwrMoment now)
{
	static SwrBookkeeping bookkeeping = {
		.name = "the dequeuing of a key", .table = SWR_QUEUE, .write = divide_places};
	List *shares = NIL;

	dlist_iter iter;
	ListCell *cell;
	bool committed;

	swr_account_wake_due(now);
	dlist_foreach(iter, &swr_lane_active)
	{
		Share share = {.lane = dlist_container(SwrLane, active_node, iter.cur)};

		if (next_at(share.lane, now) <= now)
			shares = lappend(shares, memcpy(palloc(sizeof(Share)), &share, sizeof(Share)));
	}
	if (shares == NIL || now < swr_transaction_blocked_until())
		return;
	swr_call_log_check_keys();
	list_sort(shares, least_in_flight_first);
	committed = swr_transaction_write_bookkeeping(&bookkeeping, shares);

	foreach(cell, shares)
	{
		Share *share = lfirst(cell);

		if (!committed)
			swr_lane_rewind(share->lane, SWR_NO_TIME);
		else
			swr_dequeue_start_jobs(share->lane, share->batches);
		for (int i = 0; committed && i < share->allowance && first_ready(share->lane) != NULL; i++)
			swr_job_enter(first_ready(share->lane), SWR_JOB_ADMITTED);
	}
}
