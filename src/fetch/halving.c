/*
 * halving.c
 *	  Halving a batch that is refused, until the id at fault stands alone.
 *
 * The halves are requests of the same job, one after another, so they are not attempts. The first
 * half is always finished before the second, which keeps the refusals in a row to about log2(n) for
 * each id at fault. Many more than that mean that the request itself is at fault.
 */
#include "postgres.h"

#include <math.h>

#include "fetch/halving.h"

static void
request_range(SwrJob *job, int first, int end)
{
	swr_job_set_range(job, first, end);
	swr_job_next_exchange(job, NULL);
}

static void
request_next_range(SwrJob *job)
{
	SwrRange *range = &job->range;
	int end;

	if (range->later_ends == NIL)
	{
		swr_job_enter(job, SWR_JOB_FINISHED);
		return;
	}
	end = llast_int(range->later_ends);
	range->later_ends = list_delete_last(range->later_ends);
	request_range(job, range->end, end);
}

/* The keys of the current range have their outcomes.  The job requests the next, or finishes. */
void
swr_halving_go_on(SwrJob *job)
{
	job->range.refusals = 0;
	request_next_range(job);
}

/*
 * Deals with a response that refuses the current range in a way that one id may have caused, and
 * returns true.  For any other it returns false.
 */
bool
swr_halving_refused(SwrJob *job)
{
	SwrRange *range = &job->range;
	int status = job->exchange.response.status;
	SwrVerdict verdict = job->exchange.decoded.verdict;
	int size = range->end - range->first;
	MemoryContext caller;

	if (job->nkeys == 1 || !swr_verdict_may_blame_an_id(status) ||
		!(verdict == SWR_VERDICT_FAILED || (verdict == SWR_VERDICT_NOT_FOUND && size > 1)))
		return false;
	if (++range->refusals >= (int) (2 * log2(job->nkeys)) + 2)
		swr_job_end(
			job, SWR_OUTCOME_FAILURE,
			psprintf(
				"HTTP %d, for %d parts of the batch in a row: check the request with swr_probe, or lower batch_size",
				status, range->refusals));
	else if (size == 1)
	{
		swr_job_set_outcomes(
			job, range->end, SWR_OUTCOME_FAILURE,
			psprintf("HTTP %d for this id alone: id_pattern can keep such ids out of batches",
					 status));
		request_next_range(job);
	}
	else
	{
		caller = MemoryContextSwitchTo(job->context);
		range->later_ends = lappend_int(range->later_ends, range->end);
		MemoryContextSwitchTo(caller);
		request_range(job, range->first, range->first + size / 2);
	}
	return true;
}
