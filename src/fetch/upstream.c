/*
 * upstream.c
 *	  Moving throttles and breakers by what a response says of its upstream.
 *
 * In a source with accounts, a response moves its account's circuits. It moves the source's breaker
 * too, which however opens only for the faults of several accounts.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "fetch/redact.h"
#include "fetch/upstream.h"
#include "source/hold.h"
#include "source/secret.h"
#include "source/throttle.h"
#include "store/flush.h"
#include "store/transaction.h"

constexpr int64 CLEANING_INTERVAL = SWR_SECONDS(60);

typedef struct LongThrottle
{
	SwrLane *lane;
	bool is_of_account;
	uint64 account;
} LongThrottle;

static List *unstored_throttles = NIL; /* of LongThrottle */

/* A fault of an earlier definition or secret says nothing of the present one. */
static bool
is_current(const SwrJob *job, const SwrSource *source)
{
	return source->version == job->source->version &&
		   job->stamp == swr_secret_stamp(source, &job->bindings.ids[0]);
}

static void
remember_throttle(const SwrJob *job, bool is_of_account)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	LongThrottle *throttle = palloc(sizeof(LongThrottle));

	*throttle = (LongThrottle){job->lane, is_of_account, is_of_account ? job->account->hash : 0};
	unstored_throttles = lappend(unstored_throttles, throttle);
	MemoryContextSwitchTo(caller);
}

/* These two move the circuits of the account of "id" or, for NULL, the source's. */
static void
move_throttle(SwrCircuits *circuits, const SwrSource *source, const SwrId *id, const SwrJob *job,
			  SwrCircuitEvent event, SwrMoment now)
{
	const SwrExchange *exchange = &job->exchange;

	if (event.throttles)
	{
		swr_circuit_throttle(&circuits->throttle, exchange->sent_at,
							 swr_pause_duration(&exchange->summary.pause), now);
		circuits->clock_offset = swr_clock_offset();
		circuits->throttle_stamp = swr_secret_shared_stamp(source, id);
		if (circuits->throttle.until - now > SWR_LONG_THROTTLE)
			remember_throttle(job, id != NULL);
	}
	else if (event.closes && exchange->response.status != 0 &&
			 swr_circuit_close(&circuits->throttle, exchange->sent_at) && id != NULL)
		remember_throttle(job, true);
}

/*
 * Notes that a fault has come from this account.  Returns whether those in a row have come from
 * enough.
 */
static bool
add_witness(SwrCircuits *circuits, uint64 account)
{
	bool is_new = true;

	if (circuits->breaker.strikes == 0)
		circuits->nwitnesses = 0;
	for (int i = 0; i < circuits->nwitnesses; i++)
		is_new &= circuits->witnesses[i] != account;
	if (is_new && circuits->nwitnesses < SWR_WITNESSES)
		circuits->witnesses[circuits->nwitnesses++] = account;
	return circuits->nwitnesses == SWR_WITNESSES;
}

static void
move_breaker(SwrCircuits *circuits, const SwrSource *source, const SwrId *id, const SwrJob *job,
			 SwrCircuitEvent event, SwrMoment now)
{
	if (event.faults > 0 && is_current(job, source))
	{
		bool may_open = id != NULL || job->account == NULL || event.is_shared ||
						add_witness(circuits, job->account->hash);

		swr_circuit_fault(&circuits->breaker, event.faults,
						  may_open || source->breaker_failures == 0 ? source->breaker_failures
																	: PG_INT32_MAX,
						  source->breaker_pause, job->exchange.sent_at, now);
		circuits->clock_offset = swr_clock_offset();
		circuits->breaker_stamp = swr_secret_shared_stamp(source, id);
	}
	else if (event.faults == 0 && event.closes &&
			 swr_circuit_close(&circuits->breaker, job->exchange.sent_at))
		circuits->breaker_closed_at = now;
}

static void
report_to_account(const SwrJob *job, const SwrSource *current, SwrCircuitEvent event, SwrMoment now)
{
	const SwrSource *source = current->version == job->source->version ? current : job->source;
	const SwrId *id = &job->bindings.ids[0];
	SwrAccountState state = swr_hold_account(source, id);

	if (!event.throttles && event.faults == 0 && state.source_version == 0)
		return;
	move_throttle(&state.circuits, source, id, job, event, now);
	if (!job->completion->is_diagnostic)
		move_breaker(&state.circuits, source, id, job, event, now);
	state.source_version = source->version;
	swr_account_state_write(source->state, job->account->hash, &state);
}

/* In a transaction, for the job's latest response. */
void
swr_upstream_report(const SwrJob *job, SwrCircuitEvent event)
{
	const SwrSource *source = job->lane->source != NULL ? job->lane->source : job->source;
	SwrMoment now = swr_clock_now();
	SwrCircuits circuits = swr_hold_circuits(source);

	if (job->account != NULL && !event.is_shared)
	{
		report_to_account(job, source, event, now);
		event.throttles = false;
		event.closes &=
			!event.spares_source || event.faults == 0 || job->exchange.response.status == 401;
		event.faults = event.spares_source ? 0 : event.faults;
	}
	move_throttle(&circuits, source, NULL, job, event, now);
	if (!job->completion->is_diagnostic)
		move_breaker(&circuits, source, NULL, job, event, now);
	swr_state_set_circuits(source->state, &circuits);
	/* Even with nothing queued, a hold is logged, and watched until it ends. */
	if (job->lane->source != NULL && (source->state->tripped || source->budget != NULL))
		swr_lane_hold(job->lane);
}

static void
write_throttles(SwrWriter *writer, void *all_written)
{
	ListCell *cell;

	*(bool *) all_written = true;
	foreach(cell, unstored_throttles)
	{
		const LongThrottle *throttle = lfirst(cell);
		SwrLane *lane = throttle->lane;

		if (lane->source == NULL)
			continue;
		if (throttle->is_of_account &&
			swr_clock_now() - lane->throttles_cleaned_at > CLEANING_INTERVAL)
		{
			swr_throttle_delete_ended(writer, lane->source);
			lane->throttles_cleaned_at = swr_clock_now();
		}
		if (!swr_throttle_store(writer, lane->source,
								throttle->is_of_account ? &throttle->account : NULL))
			*(bool *) all_written = false;
	}
}

/*
 * Puts the long throttles that have begun on disk.  One that cannot be is tried in the next round.
 */
void
swr_upstream_store_throttles(void)
{
	static SwrBookkeeping bookkeeping = {
		.name = "a throttle", .table = SWR_THROTTLES, .write = write_throttles};
	bool all_written;
	ListCell *cell;

	if (unstored_throttles == NIL ||
		!swr_transaction_write_bookkeeping(&bookkeeping, &all_written) || !all_written)
		return;
	/* Many accounts may be throttled in a row, so theirs are left to the next flush. */
	foreach(cell, unstored_throttles)
		if (!((LongThrottle *) lfirst(cell))->is_of_account)
			swr_flush();
	list_free_deep(unstored_throttles);
	unstored_throttles = NIL;
}

/* Returns the status of the job's latest response, or its transport error without any secret. */
char *
swr_upstream_describe(const SwrJob *job)
{
	const SwrResponse *response = &job->exchange.response;

	if (response->status == 0)
		return swr_redact_to_ascii(response->error, job->bindings.secrets);
	return psprintf("HTTP %d", response->status);
}
