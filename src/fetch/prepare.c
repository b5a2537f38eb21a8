/*
 * prepare.c
 *	  The step that builds a job's next request.
 *
 * Secrets are read for each request, so this runs in a transaction.
 */
#include "postgres.h"

#include "base/failure.h"
#include "fetch/prepare.h"
#include "fetch/token.h"
#include "fetch/validators.h"
#include "source/secret.h"
#include "store/queue.h"

/* Whether no put, invalidation or erasure has ended the refresh of one of the job's keys. */
static bool
is_wanted(const SwrJob *job, int index)
{
	SwrQueued queued;

	/* A job that has not been prepared before was dequeued a moment ago. */
	return job->stamp == 0 || !job->completion->is_queued ||
		   (swr_queue_find(&job->outcomes[index].key, SWR_LATEST, &queued) &&
			queued.claim_id == job->outcomes[index].claim_id);
}

/* Whether that, or a change of the source, has ended the refresh of every key. */
static bool
is_fenced(const SwrJob *job)
{
	if (job->lane->source == NULL || job->lane->source->version != job->source->version)
		return true;
	for (int i = 0; i < job->nkeys; i++)
		if (is_wanted(job, i))
			return false;
	return true;
}

static bool
has_other_client(const SwrJob *job)
{
	const SwrClient *before = job->source->client;
	const SwrClient *now = job->lane->source->client;

	return before != NULL && (now == NULL || now->changed_at != before->changed_at);
}

/* The stamp is taken before any secret is read, so that a change in between ends a backoff. */
static void
start(SwrJob *job)
{
	job->stamp = swr_secret_stamp(job->source, &job->bindings.ids[0]);
	if (job->source->unusable != NULL)
		swr_failure_raise("%s", job->source->unusable);
}

static void
build_request(SwrJob *job)
{
	const SwrSource *source = job->source;
	SwrExchange *exchange = &job->exchange;
	SwrTokenNeed need = source->client != NULL && !exchange->overrides.cross_origin
							? swr_token_acquire(job)
							: SWR_TOKEN_AT_HAND;

	if (need == SWR_TOKEN_AT_HAND)
	{
		exchange->request = swr_request_build(source, &job->bindings, &exchange->overrides);
		exchange->request.max_bytes = Max(source->max_bytes - job->pager.bytes, 0);
		exchange->request.timeout = source->timeout - exchange->time_used;
		if (job->template_url == NULL)
			job->template_url = swr_job_keep_string(job, exchange->request.url);
	}
	if (need != SWR_TOKEN_AWAITED)
		swr_request_confine(&exchange->request, source->written_by);
	if (need == SWR_TOKEN_TO_REQUEST)
		swr_request_confine(&exchange->request, source->client->written_by);
	exchange->request.new_connection = exchange->resending;
	swr_job_enter(job, need == SWR_TOKEN_AWAITED ? SWR_JOB_AWAITING_TOKEN : SWR_JOB_PREPARED);
}

void
swr_prepare(SwrJob *job)
{
	MemoryContext caller;

	Assert(job->state == SWR_JOB_ADMITTED);
	if (is_fenced(job))
	{
		swr_job_end(job, job->requests > 0 ? SWR_OUTCOME_FAILURE : SWR_OUTCOME_UNSENT,
					"the source has changed");
		return;
	}
	/* A new client's secret must not be sent to the old one's token_url. */
	if (has_other_client(job))
	{
		swr_job_give_back(job, "the OAuth2 client has changed");
		return;
	}
	/* A batch goes on without a key that has been erased, which must not be logged again. */
	job->exchange.call.key = job->nkeys == 1 || is_wanted(job, job->range.first)
								 ? job->outcomes[job->range.first].key
								 : swr_key_from_string("");
	if (job->stamp == 0)
		start(job);
	swr_validators_add(job);
	job->bindings.uuid = NULL;
	caller = MemoryContextSwitchTo(job->exchange.context);
	build_request(job);
	MemoryContextSwitchTo(caller);
}
