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

	while (steps[job->state] != NULL)
		steps[job->state](job);
}

/*
 * The same for a response, whose time is added to what its source has been served.  A source that
 * has been idle starts level with the last one served, or it could then keep all others waiting.
 */
static void
take_in(void *item)
{
	static int64 level = 0;
	SwrLane *lane = ((SwrJob *) item)->lane;
	SwrMoment start = swr_clock_now();

	level = Max(level, lane->served);
	/* A step that raises an error counts as a whole slice. */
	lane->served = level + SWR_TIME_SLICE;
	advance(item);
	lane->served = level + (swr_clock_now() - start);
}

/* One response may use up a slice, so the sources share the time rather than take turns. */
static int
least_served_first(const ListCell *a, const ListCell *b)
{
	const SwrJob *one = lfirst(a);
	const SwrJob *other = lfirst(b);

	if (one->lane->served != other->lane->served)
		return one->lane->served < other->lane->served ? -1 : 1;
	return one->place - other->place;
}

static void
fail(void *item, const ErrorData *error)
{
	SwrJob *job = item;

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

/* From SWR_JOB_ADMITTED to the wire.  A job that cannot be prepared now must be admitted again. */
void
swr_steps_send(void)
{
	ListCell *cell;

	foreach(cell,
			swr_transaction_for_each(swr_job_list(SWR_JOB_ADMITTED), advance, fail, SWR_NEVER))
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
	List *jobs;
	ListCell *cell;

	swr_send_advance();
	jobs = list_concat(swr_job_list(SWR_JOB_DECODED),
					   list_concat(swr_job_list(SWR_JOB_DECODING), swr_job_list(SWR_JOB_RECEIVED)));
	if (jobs == NIL)
		return;
	foreach(cell, jobs)
		((SwrJob *) lfirst(cell))->place = foreach_current_index(cell);
	list_sort(jobs, least_served_first);
	swr_transaction_for_each(jobs, take_in, fail, swr_clock_now() + SWR_TIME_SLICE);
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
