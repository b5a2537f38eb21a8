/*
 * send.c
 *	  The steps that put requests on the wire, and notice when they have ended.
 *
 * Every request passes here, be it a first try, a page, a redirect, a resend or a token request,
 * and is charged to its source's rate and budget.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "fetch/send.h"
#include "fetch/token.h"
#include "http/multi.h"
#include "shmem/account_state.h"
#include "source/budget.h"
#include "store/flush.h"
#include "store/transaction.h"

constexpr int64 UNPAID_RETRY = SWR_MILLISECONDS(20);

typedef struct Charges
{
	List *jobs;
	List *unpaid;
} Charges;

static void
write_charges(SwrWriter *writer, void *arg)
{
	Charges *charges = arg;
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, charges->jobs)
		if (!swr_budget_spend(writer, ((SwrJob *) lfirst(cell))->lane->source, now))
			charges->unpaid = lappend(charges->unpaid, lfirst(cell));
}

/* Puts the charges on disk, so that no crash forgets them.  Returns the jobs that are not paid. */
static List *
charge_budgets(const List *jobs)
{
	static SwrBookkeeping bookkeeping = {
		.name = "a budget's charge", .table = SWR_BUDGET_USAGE, .write = write_charges};
	Charges charges = {NIL, NIL};
	const ListCell *cell;

	foreach(cell, jobs)
		if (((SwrJob *) lfirst(cell))->lane->source->budget != NULL)
			charges.jobs = lappend(charges.jobs, lfirst(cell));
	if (charges.jobs == NIL || !swr_transaction_write_bookkeeping(&bookkeeping, &charges))
		return charges.jobs;
	swr_flush();
	return charges.unpaid;
}

static void
charge_account(SwrAccount *account, const SwrSource *source, SwrMoment now)
{
	SwrAccountState state;

	account->in_flight++;
	account->last_sent_at = now;
	if (source->account_rate.per_second <= 0)
		return;
	state = swr_account_state_read(source->state, account->hash);
	swr_limiter_spend(&state.limiter, source->account_rate, now);
	state.limiter_full_at = swr_limiter_full_at(&state.limiter, source->account_rate);
	swr_account_state_write(source->state, account->hash, &state);
}

static void
log_call(SwrJob *job, TimestampTz time)
{
	SwrExchange *exchange = &job->exchange;

	exchange->first_key = job->range.first;
	exchange->call =
		(SwrCall){time, job->source->name, exchange->call.key,
				  job->token.requested != NULL ? "token" : job->reason, .duration = -1};
	exchange->call_number = swr_call_log_begin(&exchange->call);
	exchange->request.sent = &job->lane->usage.calls;
	exchange->request.virtual_time = &job->lane->virtual_time;
}

/*
 * The limiter is charged after the last transaction, so that a slow commit cannot bunch requests.
 */
static void
send_job(SwrJob *job, SwrMoment now, TimestampTz time)
{
	SwrLane *lane = job->lane;
	MemoryContext caller = MemoryContextSwitchTo(job->exchange.context);

	job->exchange.sent_at = now;
	if (job->token.requested == NULL && job->requests++ == 0)
		job->first_sent_at = time;
	log_call(job, time);
	job->exchange.transfer = swr_transfer_send(&job->exchange.request, job);
	MemoryContextSwitchTo(caller);
	swr_job_enter(job, SWR_JOB_SENT);

	lane->last_sent_at = now;
	swr_limiter_spend(&lane->source->state->limiter, lane->source->rate, now);
	swr_counters_add(&lane->source->state->counters, SWR_COUNT_FETCHES, 1);
	swr_lane_add_in_flight(lane, 1);
	if (job->account != NULL)
		charge_account(job->account, lane->source, now);
}

/* The step for all jobs in state SWR_JOB_PREPARED. */
void
swr_send_prepared(void)
{
	List *jobs = swr_job_list(SWR_JOB_PREPARED);
	List *unpaid = charge_budgets(jobs);
	SwrMoment now = swr_clock_now();
	TimestampTz time = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, jobs)
	{
		SwrJob *job = lfirst(cell);

		if (!list_member_ptr(unpaid, job))
		{
			send_job(job, now, time);
			continue;
		}
		swr_token_abandon(job);
		swr_job_enter(job, SWR_JOB_READY);
		job->lane->skip_until = now + UNPAID_RETRY;
	}
}

/* The step for all jobs in state SWR_JOB_SENT. */
void
swr_send_advance(void)
{
	ListCell *cell;

	foreach(cell, swr_multi_advance())
		swr_job_enter(lfirst(cell), SWR_JOB_RECEIVED);
}
