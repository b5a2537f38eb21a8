/*
 * receive.c
 *	  The step that takes a response from libcurl, and deals with those that are not for the keys.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "fetch/receive.h"
#include "fetch/token.h"
#include "fetch/upstream.h"

static char *
describe_refusal(const SwrJob *job, const SwrTokenResponse *result)
{
	const char *detail = result->error_code != NULL ? result->error_code
						 : job->exchange.response.status / 100 == 2
							 ? job->source->client->token_path != 0
								   ? "no usable token at token_path"
								   : "no usable access_token"
							 : NULL;

	return psprintf("the OAuth2 token request failed: %s%s%s", swr_upstream_describe(job),
					detail != NULL ? ", " : "", detail != NULL ? detail : "");
}

/* A refusal that concerns all of the source's keys opens its breaker at once. */
static void
refuse_token(SwrJob *job, const SwrTokenResponse *result)
{
	const SwrClient *client = job->source->client;
	bool shared = (result->client_refused ? client->own_parts : client->parts) == 0;
	bool outage = swr_verdict_is_fault(job->exchange.response.status, false);
	bool is_of_account = job->account != NULL && (client->parts & ~job->source->account_parts) == 0;
	bool passing = swr_verdict_is_passing(job->exchange.response.status);
	char *error = describe_refusal(job, result);

	swr_job_set_passing(job, passing);
	if (swr_verdict_of(&job->exchange.summary) == SWR_VERDICT_THROTTLED)
	{
		swr_upstream_report(job,
							(SwrCircuitEvent){.throttles = true, .is_shared = client->parts == 0});
		swr_token_abandon(job);
		swr_job_end(job, SWR_OUTCOME_AGAIN, psprintf("throttled: %s", error));
		return;
	}
	swr_upstream_report(
		job, (SwrCircuitEvent){.faults = shared					   ? PG_INT32_MAX
										 : outage || is_of_account ? 1
																   : 0,
							   .is_shared = shared,
							   .spares_source = !outage || client->token_url.host_parts != 0});
	if (!shared)
		swr_token_fail_awaiting(job, error, passing);
	swr_token_abandon(job);
	swr_job_end(job, SWR_OUTCOME_FAILURE, error);
}

static void
receive_token(SwrJob *job)
{
	SwrExchange *exchange = &job->exchange;
	SwrTokenResponse result =
		swr_oauth2_response(job->source->client, &exchange->response, job->bindings.secrets);

	exchange->time_used = 0;
	/* A refresh token must be kept even if it comes without an access token. */
	if (result.access_token != NULL || (result.refresh_token != NULL && !exchange->renewed))
	{
		exchange->renewed |= result.access_token == NULL;
		swr_token_issued(job, &result);
	}
	else
		refuse_token(job, &result);
}

static void
take_response(SwrJob *job)
{
	SwrExchange *exchange = &job->exchange;
	const SwrOverrides *overrides = &exchange->overrides;
	SwrCounters *counters = &job->source->state->counters;
	MemoryContext caller = MemoryContextSwitchTo(exchange->context);

	exchange->response = swr_transfer_response(exchange->transfer);
	MemoryContextSwitchTo(caller);
	exchange->summary.status = exchange->response.status;
	exchange->summary.pause =
		swr_pause_read(&exchange->response.headers, swr_response_parse_date, GetCurrentTimestamp());
	exchange->summary.final =
		list_member_int(job->source->final_statuses, exchange->response.status);
	exchange->summary.conditional = overrides->etag != NULL || overrides->last_modified != NULL;
	exchange->time_used += exchange->response.waited;
	if (exchange->response.status == 0)
		exchange->call.error = MemoryContextStrdup(exchange->context, swr_upstream_describe(job));
	swr_counters_add(counters, SWR_COUNT_RESPONSES, 1);
	swr_counters_add(counters, SWR_COUNT_RESPONSE_MICROSECONDS, exchange->response.duration);
}

void
swr_receive(SwrJob *job)
{
	SwrExchange *exchange = &job->exchange;

	Assert(job->state == SWR_JOB_RECEIVED);
	take_response(job);
	if (job->completion->observe != NULL)
		job->completion->observe(job);

	/* A request that met a closed connection is sent once more, on a new one. */
	exchange->resending = exchange->response.dropped && !exchange->resending;
	if (exchange->resending)
	{
		swr_job_enter(job, SWR_JOB_READY);
		swr_token_abandon(job);
	}
	else if (job->token.requested != NULL)
		receive_token(job);
	else
		swr_job_enter(job, SWR_JOB_DECODING);
}
