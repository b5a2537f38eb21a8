/*
 * steps.c
 *	  Moving jobs on from one state to the next.
 *
 * The steps that concern one job run in a transaction, which many jobs share. An error in one is
 * the failure of that job's keys. While DDL has the tables locked, jobs stay in their states.
 */
#include "postgres.h"

#include "base/failure.h"
#include "fetch/conclude.h"
#include "fetch/content.h"
#include "fetch/prepare.h"
#include "fetch/receive.h"
#include "fetch/send.h"
#include "fetch/steps.h"
#include "fetch/token.h"
#include "store/transaction.h"

static void (*const steps[SWR_JOB_STATES])(SwrJob *job) = {[SWR_JOB_ADMITTED] = swr_prepare,
														   [SWR_JOB_RECEIVED] = swr_receive,
														   [SWR_JOB_DECODING] = swr_content_decode,
														   [SWR_JOB_DECODED] = swr_conclude};

/* Takes steps until the job is in a state that waits for something. */
static void
advance(void *item)
{
	SwrJob *job = item;
	SwrMoment start = swr_clock_now();

	while (steps[job->state] != NULL)
		steps[job->state](job);
	swr_fair_charge(&job->lane->virtual_time, swr_clock_now() - start);
}

static void
fail(void *item, const ErrorData *error)
{
	SwrJob *job = item;

	/* The step may have run into its time limit. */
	swr_fair_charge(&job->lane->virtual_time, SWR_TIME_SLICE);
	if (job->state == SWR_JOB_DECODING && swr_transaction_is_overrun(error))
	{
		swr_job_enter(job, SWR_JOB_AWAITING_HELPER);
		return;
	}
	swr_token_abandon(job);
	swr_job_end(job, SWR_OUTCOME_FAILURE,
				swr_failure_describe(error, job->state == SWR_JOB_ADMITTED ? "the request"
																		   : "the response"));
}

static int
least_served_first(const ListCell *a, const ListCell *b)
{
	const SwrJob *one = lfirst(a);
	const SwrJob *other = lfirst(b);
	int order = swr_fair_compare(one->lane->virtual_time, other->lane->virtual_time);

	return order != 0 ? order : one->sort_index - other->sort_index;
}

/* Advances jobs for a slice of time.  Returns those that it has not reached. */
static List *
advance_some(List *jobs)
{
	ListCell *cell;

	if (jobs == NIL)
		return NIL;
	foreach(cell, jobs)
		((SwrJob *) lfirst(cell))->sort_index = foreach_current_index(cell);
	list_sort(jobs, least_served_first);
	return swr_transaction_for_each(jobs, advance, fail, swr_clock_now() + SWR_TIME_SLICE);
}

/* From SWR_JOB_ADMITTED to the wire.  A job that cannot be prepared now must be admitted again. */
void
swr_steps_send(void)
{
	ListCell *cell;

	foreach(cell, advance_some(swr_job_list(SWR_JOB_ADMITTED)))
		swr_job_enter(lfirst(cell), SWR_JOB_READY);
	if (!swr_job_any(SWR_JOB_PREPARED))
		return;
	swr_send_prepared();
	swr_send_advance();
}

/* From the wire to SWR_JOB_FINISHED, to a helper or to the next request, for a slice of time. */
void
swr_steps_receive(void)
{
	swr_send_advance();
	advance_some(
		list_concat(swr_job_list(SWR_JOB_DECODED),
					list_concat(swr_job_list(SWR_JOB_DECODING), swr_job_list(SWR_JOB_RECEIVED))));
}

/* Whether a response is waiting for swr_steps_receive. */
bool
swr_steps_are_pending(void)
{
	return swr_job_any(SWR_JOB_RECEIVED) || swr_job_any(SWR_JOB_DECODING) ||
		   swr_job_any(SWR_JOB_DECODED);
}

/* Hands each job that has finished to its completion. */
void
swr_steps_complete(void)
{
	ListCell *cell;

	foreach(cell, swr_job_list(SWR_JOB_FINISHED))
	{
		SwrJob *job = lfirst(cell);

		swr_job_enter(job, SWR_JOB_COMPLETING);
		job->completion->complete(job);
	}
}
