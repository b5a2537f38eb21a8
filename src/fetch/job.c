/*
 * job.c
 *	  A job: the fetch of one key or one batch, from the queue to its outcomes.
 *
 * Only swr_job_enter changes a job's state, and it keeps the lists and the lane's counts that
 * follow from the state.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "fetch/job.h"

static dlist_head by_state[SWR_JOB_STATES];
static int live = 0;

#ifdef USE_ASSERT_CHECKING
static bool
may_follow(SwrJobState from, SwrJobState to)
{
#define BIT(state) (1 << SWR_JOB_##state)
	static const int successors[SWR_JOB_STATES] = {
		[SWR_JOB_READY] = BIT(ADMITTED) | BIT(FINISHED),
		[SWR_JOB_ADMITTED] = BIT(PREPARED) | BIT(AWAITING_TOKEN) | BIT(READY) | BIT(FINISHED),
		[SWR_JOB_AWAITING_TOKEN] = BIT(READY) | BIT(FINISHED),
		[SWR_JOB_PREPARED] = BIT(SENT) | BIT(READY),
		[SWR_JOB_SENT] = BIT(RECEIVED),
		[SWR_JOB_RECEIVED] = BIT(DECODING) | BIT(AWAITING_TOKEN) | BIT(READY) | BIT(FINISHED),
		[SWR_JOB_DECODING] = BIT(DECODED) | BIT(AWAITING_HELPER) | BIT(FINISHED),
		[SWR_JOB_AWAITING_HELPER] = BIT(AT_HELPER) | BIT(FINISHED),
		[SWR_JOB_AT_HELPER] = BIT(DECODED) | BIT(AWAITING_HELPER) | BIT(FINISHED),
		[SWR_JOB_DECODED] = BIT(READY) | BIT(FINISHED),
		[SWR_JOB_FINISHED] = BIT(COMPLETING)};

	return (successors[from] & (1 << to)) != 0;
}
#endif

static void
link_job(SwrJob *job)
{
	if (job->state != SWR_JOB_READY)
	{
		dlist_push_tail(&by_state[job->state], &job->node);
		return;
	}
	if (job->completion->is_diagnostic)
		dlist_push_head(&job->lane->ready, &job->node);
	else
		dlist_push_tail(&job->lane->ready, &job->node);
	swr_lane_activate(job->lane);
}

static SwrExchange
create_exchange(const SwrJob *job)
{
	return (SwrExchange){
		.context = AllocSetContextCreate(job->context, "swr exchange", ALLOCSET_DEFAULT_SIZES)};
}

static SwrJob *
create_job(SwrLane *lane, SwrSource *source, const SwrCompletion *completion, int nkeys)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "swr job", ALLOCSET_DEFAULT_SIZES);
	SwrJob *job = MemoryContextAllocZero(context, sizeof(SwrJob));

	Assert(source != NULL && nkeys > 0);
	job->state = SWR_JOB_READY;
	job->context = context;
	job->completion = completion;
	job->lane = lane;
	job->source = source;
	job->nkeys = nkeys;
	job->outcomes = MemoryContextAllocZero(context, sizeof(SwrOutcome) * nkeys);
	job->ids = MemoryContextAllocZero(context, sizeof(SwrId) * nkeys);
	job->exchange = create_exchange(job);
	job->bindings.context = context;
	job->bindings.page.text = source->first_page;
	job->bindings.batch_item = source->batch_item;
	swr_job_set_range(job, 0, nkeys);
	swr_cache_retain(job->source);
	lane->jobs++;
	live++;
	link_job(job);
	return job;
}

/* The job is ready.  The caller sets each of its keys. */
SwrJob *
swr_job_create(SwrLane *lane, const SwrCompletion *completion, int nkeys, const char *reason)
{
	SwrJob *job = create_job(lane, lane->source, completion, nkeys);

	job->reason = MemoryContextStrdup(job->context, reason);
	return job;
}

void
swr_job_set_range(SwrJob *job, int first, int end)
{
	Assert(first < end && end <= job->nkeys);
	job->range.first = first;
	job->range.end = end;
	job->bindings.ids = job->ids + first;
	job->bindings.nids = end - first;
}

/* Returns NULL, or why the key's id does not fit the source. */
const char *
swr_job_set_key(SwrJob *job, int index, const SwrKey *key, int64 claim_id)
{
	MemoryContext caller = MemoryContextSwitchTo(job->context);
	SwrOutcome *outcome = &job->outcomes[index];
	const char *invalid;

	*outcome = (SwrOutcome){
		.key = swr_key_copy(key), .claim_id = claim_id, .source_version = job->source->version};
	invalid = swr_source_split_id(job->source, &outcome->key, &job->ids[index]);
	MemoryContextSwitchTo(caller);
	if (index == 0 && invalid == NULL && job->source->account_parts != 0)
	{
		job->account = swr_account_get(job->lane, swr_source_account(job->source, &job->ids[0]));
		job->account->jobs++;
	}
	return invalid;
}

/* Returns NULL if the request has done its part.  A batch may, although its first key fails. */
static const char *
error_of_call(const SwrJob *job)
{
	const SwrExchange *exchange = &job->exchange;
	const SwrOutcome *first = &job->outcomes[exchange->first_key];
	int status = exchange->response.status;

	if (exchange->call.error != NULL)
		return exchange->call.error;
	if (first->error != NULL && (first->kind == SWR_OUTCOME_FAILURE || status >= 400) &&
		(job->nkeys == 1 || exchange->decoded.answers == NULL))
		return first->error;
	return status >= 400 && first->kind != SWR_OUTCOME_NOT_FOUND ? psprintf("HTTP %d", status)
																 : NULL;
}

static void
end_call(SwrJob *job)
{
	const SwrResponse *response = &job->exchange.response;
	SwrCall call = job->exchange.call;

	call.status = response->status;
	call.duration = response->duration;
	call.bytes = response->body.len;
	call.error = error_of_call(job);
	swr_call_log_end(job->exchange.call_number, &call);
	job->lane->usage.not_modified += call.status == 304;
	job->lane->usage.failures += call.error != NULL;
}

static void
release_transfer(SwrJob *job)
{
	if (job->exchange.transfer == NULL)
		return;
	end_call(job);
	swr_transfer_release(job->exchange.transfer);
	job->exchange.transfer = NULL;
	swr_lane_add_in_flight(job->lane, -1);
	swr_lane_activate(job->lane);
	if (job->account != NULL)
	{
		job->account->in_flight--;
		swr_account_wake(job->account);
	}
}

static void
finish(SwrJob *job)
{
	Assert(job->token.requested == NULL);
	for (int i = 0; i < job->nkeys; i++)
	{
		job->outcomes[i].stamp = job->stamp;
		job->outcomes[i].sent_at = job->first_sent_at;
	}
	if (job->account != NULL)
	{
		job->account->jobs--;
		swr_account_update(job->account, false);
		swr_lane_activate(job->lane);
		job->account = NULL;
	}
	job->lane->jobs--;
}

/* A job may enter SWR_JOB_FINISHED only once each of its keys has an outcome. */
void
swr_job_enter(SwrJob *job, SwrJobState state)
{
	Assert(may_follow(job->state, state));
	dlist_delete(&job->node);
	job->state = state;
	link_job(job);
	if (state < SWR_JOB_SENT || state > SWR_JOB_DECODED)
		release_transfer(job);
	if (state == SWR_JOB_FINISHED)
		finish(job);
}

/* Returns the jobs in a state other than SWR_JOB_READY, in the order in which they entered it. */
List *
swr_job_list(SwrJobState state)
{
	List *jobs = NIL;
	dlist_iter iter;

	Assert(state != SWR_JOB_READY);
	dlist_foreach(iter, &by_state[state])
		jobs = lappend(jobs, dlist_container(SwrJob, node, iter.cur));
	return jobs;
}

bool
swr_job_any(SwrJobState state)
{
	Assert(state != SWR_JOB_READY);
	return !dlist_is_empty(&by_state[state]);
}

/* Copies a page or a payload into the job's memory, unless it is in a file. */
SwrBlob
swr_job_keep(SwrJob *job, SwrBlob blob)
{
	Assert(job->state < SWR_JOB_FINISHED);
	if (blob.bytes != NULL)
		blob.bytes = memcpy(MemoryContextAlloc(job->context, blob.len), blob.bytes, blob.len);
	else
		job->file_bytes += blob.len;
	return blob;
}

/* Likewise for a string, which may be NULL. */
const char *
swr_job_keep_string(const SwrJob *job, const char *string)
{
	return string != NULL ? MemoryContextStrdup(job->context, string) : NULL;
}

/* Frees the request and the response, neither of which may be open. */
void
swr_job_end_exchange(SwrJob *job)
{
	Assert(job->exchange.transfer == NULL);
	MemoryContextDelete(job->exchange.context);
	job->exchange = (SwrExchange){};
}

/*
 * Makes the job ready for another page or range.  "page_url" is NULL if the templates give the URL.
 * It, and the value of {page}, may be in the memory of the exchange that ends.
 */
void
swr_job_next_exchange(SwrJob *job, const char *page_url)
{
	SwrExchange next = create_exchange(job);
	SwrPage *page = &job->bindings.page;

	if (page_url != NULL)
		next.overrides =
			(SwrOverrides){.url = MemoryContextStrdup(next.context, page_url), .is_page = true};
	if (page->text != NULL)
		page->text = MemoryContextStrdup(next.context, page->text);
	swr_job_enter(job, SWR_JOB_READY);
	swr_job_end_exchange(job);
	job->exchange = next;
}

/* Gives the keys from the current range's first up to "end" the same outcome. */
void
swr_job_set_outcomes(SwrJob *job, int end, SwrOutcomeKind kind, const char *error)
{
	const char *copy = swr_job_keep_string(job, error);

	for (int i = job->range.first; i < end; i++)
	{
		job->outcomes[i].kind = kind;
		job->outcomes[i].error = copy;
	}
}

/* Finishes the job, with the same outcome for all the keys that have none yet. */
void
swr_job_end(SwrJob *job, SwrOutcomeKind kind, const char *error)
{
	swr_job_set_outcomes(job, job->nkeys, kind, error);
	swr_job_enter(job, SWR_JOB_FINISHED);
}

/* Sets whether the failure that the job is about to end with is a passing one. */
void
swr_job_set_passing(SwrJob *job, bool passing)
{
	for (int i = job->range.first; i < job->nkeys; i++)
		job->outcomes[i].passing = passing;
}

/*
 * Ends the job's keys with a passing failure, but lets its request go on.  A new job takes the keys
 * to their completion.  This one has no claims any more, so it ends before it sends anything else.
 */
void
swr_job_fail_early(SwrJob *job, const char *error)
{
	static const SwrCompletion discard = {.is_queued = true, .complete = swr_job_free};
	SwrJob *heir;

	if (job->completion == &discard)
		return;
	heir = create_job(job->lane, job->source, job->completion, job->nkeys);
	heir->completion_data = job->completion_data;
	heir->stamp = job->stamp;
	for (int i = 0; i < job->nkeys; i++)
	{
		swr_job_set_key(heir, i, &job->outcomes[i].key, job->outcomes[i].claim_id);
		job->outcomes[i].claim_id = SWR_NO_CLAIM;
	}
	swr_job_set_passing(heir, true);
	swr_job_end(heir, SWR_OUTCOME_FAILURE, error);
	job->completion = &discard;
}

/* Returns the job's keys to the queue.  That counts as an attempt if a request has been sent. */
void
swr_job_give_back(SwrJob *job, const char *cause)
{
	swr_job_end(job,
				job->requests > 0 && job->completion->is_queued ? SWR_OUTCOME_AGAIN
																: SWR_OUTCOME_UNSENT,
				cause);
}

/* Sets how long the job's keys stay in the queue, if they are returned to it. */
void
swr_job_delay(SwrJob *job, int64 delay, bool doubles)
{
	for (int i = job->range.first; i < job->nkeys; i++)
	{
		job->outcomes[i].delay = delay;
		job->outcomes[i].delay_doubles = doubles;
	}
}

void
swr_job_free(SwrJob *job)
{
	Assert(job->state == SWR_JOB_COMPLETING);
	dlist_delete(&job->node);
	swr_cache_release(job->source);
	MemoryContextDelete(job->context);
	live--;
}

int
swr_job_count(void)
{
	return live;
}
