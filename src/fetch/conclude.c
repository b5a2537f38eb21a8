/*
 * conclude.c
 *	  The step that acts on a response's verdict.
 *
 * The source's circuits are moved first. An error that is raised after that is the failure of the
 * job's keys alone.
 */
#include "postgres.h"

#include "base/failure.h"
#include "fetch/conclude.h"
#include "fetch/halving.h"
#include "fetch/pager.h"
#include "fetch/redact.h"
#include "fetch/token.h"
#include "fetch/upstream.h"
#include "fetch/validators.h"
#include "http/url.h"
#include "rules/backoff.h"

constexpr int MAX_REDIRECTS = 5;
constexpr int64 NOT_READY_DELAY = SWR_SECONDS(2);

static void
follow_redirect(SwrJob *job)
{
	SwrExchange *exchange = &job->exchange;
	SwrOverrides *overrides = &exchange->overrides;
	const char *location = swr_response_header(&exchange->response, "Location");
	char *url = location != NULL ? swr_url_resolve(exchange->request.url, location) : NULL;
	SwrReach reach = url != NULL ? swr_url_reach(job->source->redirect_hosts, job->template_url,
												 exchange->request.url, url)
								 : SWR_REACH_NONE;
	int status = exchange->response.status;

	if (location == NULL)
		swr_failure_raise("HTTP %d, a redirect without a Location", status);
	if (reach == SWR_REACH_NONE)
		swr_failure_raise(
			"HTTP %d, a redirect to another origin that redirect_hosts does not allow", status);
	if (reach == SWR_REACH_LISTED && swr_redact_finds(url, job->bindings.secrets))
		swr_failure_raise("HTTP %d, a redirect that would take a secret to another origin", status);
	if (++exchange->redirects > MAX_REDIRECTS)
		swr_failure_raise("more than %d redirects", MAX_REDIRECTS);

	overrides->url = MemoryContextStrdup(exchange->context, url);
	overrides->is_page = false;
	exchange->was_diverted |= status != 301 && status != 308;
	overrides->cross_origin |= reach == SWR_REACH_LISTED;
	/* A GET without the request's body would be answered with something else. */
	overrides->as_get |= status == 303;
	swr_job_enter(job, SWR_JOB_READY);
}

static void
accept_answers(SwrJob *job)
{
	static const SwrOutcomeKind kinds[] = {[SWR_ANSWER_PAYLOAD] = SWR_OUTCOME_PAYLOAD,
										   [SWR_ANSWER_NOT_FOUND] = SWR_OUTCOME_NOT_FOUND,
										   [SWR_ANSWER_NONE] = SWR_OUTCOME_FAILURE};

	if (job->exchange.is_same_body)
	{
		swr_validators_keep(job);
		swr_job_end(job, SWR_OUTCOME_NOT_MODIFIED, NULL);
		return;
	}
	if (job->source->max_pages > 1 && swr_pager_turn(job))
		return;
	for (int i = 0; i < job->bindings.nids; i++)
	{
		const SwrAnswer *answer = &job->exchange.decoded.answers[i];
		SwrOutcome *outcome = &job->outcomes[job->range.first + i];

		outcome->kind = kinds[answer->kind];
		outcome->payload = answer->payload;
		outcome->final = answer->final;
		outcome->error = swr_job_keep_string(job, answer->error);
	}
	swr_validators_keep(job);
	swr_halving_go_on(job);
}

static void
accept_not_modified(SwrJob *job)
{
	swr_counters_add(&job->source->state->counters, SWR_COUNT_NOT_MODIFIED, 1);
	if (swr_validators_are_confirmed(job))
	{
		swr_job_end(job, SWR_OUTCOME_NOT_MODIFIED, NULL);
		return;
	}
	job->exchange.is_unconditional = true;
	job->exchange.time_used = 0;
	swr_job_enter(job, SWR_JOB_READY);
}

static void
accept_not_ready(SwrJob *job)
{
	int64 asked = job->exchange.summary.pause.retry_after;

	if (asked != SWR_NO_PAUSE)
		swr_job_delay(job, Min(Max(asked, SWR_SHORTEST_THROTTLE), SWR_LONGEST_THROTTLE), false);
	else
		swr_job_delay(job, NOT_READY_DELAY, true);
	swr_job_end(job, SWR_OUTCOME_AGAIN, "HTTP 202: the answer is not ready");
}

static void
accept_not_found(SwrJob *job)
{
	const SwrResponseSummary *summary = &job->exchange.summary;

	if (job->bindings.nids > 1)
		swr_failure_raise("HTTP %d for a batch, which does not say which key is not found",
						  summary->status);
	if (job->pager.pages != NIL)
		swr_failure_raise("HTTP %d: page %d was not found", summary->status,
						  list_length(job->pager.pages) + 1);
	job->outcomes[job->range.first].final = summary->final;
	job->outcomes[job->range.first].gone = summary->status == 410;
	swr_job_set_outcomes(job, job->range.end, SWR_OUTCOME_NOT_FOUND, NULL);
	swr_halving_go_on(job);
}

/* The keys go back to the queue, but a job with pages to lose waits for the throttle to end. */
static void
accept_throttle(SwrJob *job)
{
	bool has_pages = job->pager.pages != NIL;

	job->exchange.time_used = 0;
	if (has_pages && ++job->pager.throttles < SWR_MAX_ATTEMPTS)
		swr_job_enter(job, SWR_JOB_READY);
	else
		swr_job_end(job, has_pages ? SWR_OUTCOME_FAILURE : SWR_OUTCOME_AGAIN,
					psprintf("throttled: HTTP %d", job->exchange.response.status));
}

static void
act_on_verdict(SwrJob *job)
{
	switch (job->exchange.decoded.verdict)
	{
		case SWR_VERDICT_CONTENT:
		case SWR_VERDICT_NO_CONTENT:
			accept_answers(job);
			break;
		case SWR_VERDICT_NOT_MODIFIED:
			accept_not_modified(job);
			break;
		case SWR_VERDICT_NOT_READY:
			accept_not_ready(job);
			break;
		case SWR_VERDICT_REDIRECT:
			follow_redirect(job);
			break;
		case SWR_VERDICT_NOT_FOUND:
			accept_not_found(job);
			break;
		case SWR_VERDICT_THROTTLED:
			accept_throttle(job);
			break;
		case SWR_VERDICT_FAILED:
			swr_job_end(job, SWR_OUTCOME_FAILURE, swr_upstream_describe(job));
			break;
	}
}

/* After a 401 to an OAuth2 token, the request is sent once more with a new one. */
static bool
renews_token(SwrJob *job)
{
	SwrExchange *exchange = &job->exchange;

	if (exchange->decoded.verdict != SWR_VERDICT_FAILED || exchange->response.status != 401 ||
		job->source->client == NULL || exchange->overrides.cross_origin)
		return false;
	swr_token_reject(job);
	if (exchange->renewed)
		return false;
	exchange->renewed = true;
	exchange->time_used = 0;
	swr_job_enter(job, SWR_JOB_READY);
	return true;
}

static SwrCircuitEvent
event_of(const SwrJob *job)
{
	const SwrResponseSummary *summary = &job->exchange.summary;
	const SwrSource *source = job->source;
	SwrVerdict verdict = job->exchange.decoded.verdict;

	return (SwrCircuitEvent){
		.throttles = verdict == SWR_VERDICT_THROTTLED ||
					 (summary->pause.exhausted && verdict != SWR_VERDICT_FAILED) ||
					 (verdict == SWR_VERDICT_REDIRECT && summary->pause.retry_after > 0),
		.faults = verdict == SWR_VERDICT_FAILED &&
				  swr_verdict_is_fault(summary->status,
									   (source->secret_parts & ~source->account_parts) == 0),
		.spares_source = summary->status == 401 || source->url.host_parts != 0,
		.closes = verdict != SWR_VERDICT_REDIRECT};
}

void
swr_conclude(SwrJob *job)
{
	Assert(job->state == SWR_JOB_DECODED);
	if (renews_token(job))
		return;
	swr_upstream_report(job, event_of(job));
	swr_job_set_passing(job, swr_verdict_is_passing(job->exchange.response.status));
	if (job->exchange.decoded.error != NULL)
	{
		swr_job_set_outcomes(job, job->range.end, SWR_OUTCOME_FAILURE, job->exchange.decoded.error);
		swr_halving_go_on(job);
	}
	else if (!swr_halving_refused(job))
		act_on_verdict(job);
}
