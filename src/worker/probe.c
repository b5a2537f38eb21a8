/*
 * probe.c
 *	  The completion of a probe: reporting its exchange to swr_probe().
 *
 * A probe is a job like any other until it has finished. Then its last exchange is shown, without
 * its secrets, and nothing is stored.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "base/catch.h"
#include "fetch/job.h"
#include "fetch/redact.h"
#include "shmem/probe_slot.h"
#include "worker/probe.h"

/* The worker itself prints a refusal, so only a short one is shown. */
constexpr int LONGEST_REFUSAL = 4096;

const SwrColumn swr_probe_columns[] = {{"verdict", TEXTOID},   {"error", TEXTOID},
									   {"request", TEXTOID},   {"status", INT4OID},
									   {"headers", TEXTOID},   {"body", TEXTOID},
									   {"data", JSONBOID},	   {"more_pages", BOOLOID},
									   {"next_page", TEXTOID}, {}};

/* The last exchange, as it is shown. */
typedef struct Probe
{
	uint64 number;
	char *request;
	int status;
	char *headers;

} Probe;

static char *
show_request(const SwrRequest *request)
{
	StringInfoData shown;
	ListCell *cell;

	initStringInfo(&shown);
	appendStringInfo(&shown, "%s %s", request->method, request->url);
	foreach(cell, request->headers)
		appendStringInfo(&shown, "\n%s", (char *) lfirst(cell));
	if (request->body != NULL)
		appendStringInfo(&shown, "\n\n%s", request->body);
	return shown.data;
}

static char *
show_headers(const SwrResponse *response)
{
	StringInfoData lines;

	initStringInfo(&lines);
	for (int i = 0; i < response->headers.count; i++)
	{
		const SwrField *header = &response->headers.items[i];

		appendStringInfo(&lines, "%s%s: %s", lines.len > 0 ? "\n" : "", header->name,
						 pg_strcasecmp(header->name, "Set-Cookie") == 0 ? "[redacted]"
																		: header->value);
	}
	return lines.data;
}

static void
record_exchange(SwrJob *job)
{
	const SwrResponse *response = &job->exchange.response;
	const List *secrets = job->bindings.secrets;
	Probe *probe = job->completion_data;
	MemoryContext caller = MemoryContextSwitchTo(job->context);

	probe->request = swr_redact_to_ascii(show_request(&job->exchange.request), secrets);
	probe->status = response->status;
	probe->headers =
		response->status != 0 ? swr_redact_to_ascii(show_headers(response), secrets) : NULL;
	job->exchange.shown = (SwrShown){};
	/*
	 * Unless it is a refusal, the answer of a token endpoint is made of secrets that are not known
	 * yet.
	 */
	if (job->token.requested != NULL && response->status >= 400 && response->body.len > 0 &&
		response->body.len <= LONGEST_REFUSAL)
		job->exchange.shown.body =
			swr_show_body(swr_body_load(&response->body, &response->headers, NULL), secrets);

	MemoryContextSwitchTo(caller);
}

static const char *
verdict_of(const SwrOutcome *outcome)
{
	if (outcome->kind == SWR_OUTCOME_PAYLOAD)
		return "ok";
	if (outcome->kind == SWR_OUTCOME_NOT_FOUND)
		return "not_found";
	if (outcome->kind == SWR_OUTCOME_AGAIN)
		return outcome->delay > 0 ? "not_ready" : "throttled";
	return outcome->kind == SWR_OUTCOME_UNSENT ? "held" : "error";
}

static const char *
next_page_of(const SwrJob *job)
{
	const SwrDecoded *decoded = &job->exchange.decoded;

	if (job->source->max_pages > 1 && decoded->answers != NULL)
		return decoded->next_page.text;
	return swr_response_next_link(&job->exchange.response);
}

static void
send_report(void *arg)
{
	const SwrJob *job = arg;
	const Probe *probe = job->completion_data;
	const SwrOutcome *outcome = &job->outcomes[0];
	const char *next = next_page_of(job);
	const char *columns[SWR_PROBE_COLUMNS] = {
		verdict_of(outcome),
		outcome->error,
		probe->request,
		probe->status != 0 ? psprintf("%d", probe->status) : NULL,
		probe->headers,
		job->exchange.shown.body,
		outcome->kind == SWR_OUTCOME_PAYLOAD ? swr_file_load(&job->exchange.shown.payload) : NULL,
		next != NULL ? "true" : "false",
		next != NULL ? swr_redact_to_ascii(next, job->bindings.secrets) : NULL};
	ArrayBuildState *array = NULL;

	for (int i = 0; i < SWR_PROBE_COLUMNS; i++)
		array = accumArrayResult(array, columns[i] != NULL ? CStringGetTextDatum(columns[i]) : 0,
								 columns[i] == NULL, TEXTOID, CurrentMemoryContext);
	swr_probe_slot_report(probe->number, (struct varlena *) DatumGetPointer(
											 makeArrayResult(array, CurrentMemoryContext)));
}

/* An empty report tells the caller that none could be made. */
static void
send_no_report(uint64 number)
{
	swr_probe_slot_report(number, (struct varlena *) construct_empty_array(TEXTOID));
}

static void
report(SwrJob *job)
{
	if (swr_catch_transaction(send_report, job) != NULL)
		send_no_report(((Probe *) job->completion_data)->number);
	swr_job_free(job);
}

static const SwrCompletion completion = {
	.is_diagnostic = true, .observe = record_exchange, .complete = report};

/* Makes a job of the key that swr_probe() has asked about.  The lanes must be loaded. */
void
swr_probe_start(void)
{
	uint64 number;
	text *asked = swr_probe_slot_take_key(&number);
	SwrLane *lane;
	SwrJob *job;
	SwrKey key;

	if (asked == NULL)
		return;
	key = swr_key_from_datum(PointerGetDatum(asked));
	lane = swr_lane_get(swr_source_name_in(&key));
	if (lane->source == NULL)
	{
		send_no_report(number);
		return;
	}
	job = swr_job_create(lane, &completion, 1, "probe");
	job->completion_data = MemoryContextAllocZero(job->context, sizeof(Probe));
	((Probe *) job->completion_data)->number = number;
	if (swr_job_set_key(job, 0, &key, SWR_NO_CLAIM) != NULL)
		swr_job_end(job, SWR_OUTCOME_FAILURE, "the source has changed");
}
