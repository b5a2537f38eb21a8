/*
 * content.c
 *	  The steps that have a response's body decoded, in the worker or by a helper.
 *
 * The worker decodes a light body itself, under a time limit if there are jsonpaths. One that is
 * heavy, or that runs into the limit, becomes a helper's task. Both call the same function.
 */
#include "postgres.h"

#include "base/interrupt.h"
#include "base/settings.h"
#include "fetch/content.h"
#include "fetch/validators.h"

constexpr int64 TIME_IN_WORKER = SWR_MILLISECONDS(20);
/* Less than this is not counted as the source's effort. */
constexpr int64 NOTICEABLE = SWR_MILLISECONDS(1);

/* Where cores are short, a body of this size yields them to smaller ones and to queries. */
constexpr int64 BULKY_BYTES = 2 * 1024 * 1024;

/* Parsing ordinary records takes up to this many times their size. */
constexpr int USUAL_GROWTH = 28;

typedef struct Content
{
	SwrDecodeInput input;
	bool is_shown;
	List *secrets; /* to be kept out of what is shown */

	SwrDecoded decoded;
	SwrShown shown;
} Content;

static Content
content_of(const SwrJob *job)
{
	const SwrResponse *response = &job->exchange.response;
	bool is_shown = job->completion->is_diagnostic;
	Content content = {.input = {.source = job->source,
								 .status = response->status,
								 .verdict = swr_verdict_of(&job->exchange.summary),
								 .headers = response->headers,
								 .body = response->body,
								 .too_large = response->too_large,
								 .next_link = swr_response_next_link(response),
								 .nids = job->bindings.nids,
								 .ids = job->bindings.ids,
								 .page = job->bindings.page,
								 .pages = job->pager.pages,
								 .is_last_page = !job->completion->follows_pages},
					   .is_shown = is_shown,
					   .secrets = is_shown ? job->bindings.secrets : NIL};

	/* A throttle, above all, must not wait for a helper. */
	if (!is_shown && !swr_decode_needs_body(&content.input))
	{
		content.input.body = (SwrBlob){};
		content.input.pages = NIL;
	}
	return content;
}

static void
decode(Content *content)
{
	content->decoded = swr_decode(&content->input);
	if (content->is_shown)
		content->shown = swr_show(&content->input, &content->decoded, content->secrets);
}

static const char *
copy_string(const SwrJob *job, const char *string)
{
	return string != NULL ? MemoryContextStrdup(job->exchange.context, string) : NULL;
}

/* Copies the result into the exchange, and leaves behind all that decoding has used. */
static void
accept_result(SwrJob *job, const Content *content)
{
	const SwrDecoded *result = &content->decoded;
	SwrDecoded *kept = &job->exchange.decoded;

	*kept = (SwrDecoded){result->verdict,
						 copy_string(job, result->error),
						 NULL,
						 {copy_string(job, result->next_page.text), result->next_page.is_string}};
	if (result->answers != NULL)
		kept->answers =
			MemoryContextAlloc(job->exchange.context, sizeof(SwrAnswer) * job->bindings.nids);
	for (int i = 0; i < job->bindings.nids && result->answers != NULL; i++)
	{
		kept->answers[i] = result->answers[i];
		kept->answers[i].error = copy_string(job, result->answers[i].error);
		kept->answers[i].payload = swr_job_keep(job, result->answers[i].payload);
	}
	job->exchange.shown = (SwrShown){copy_string(job, content->shown.body),
									 swr_job_keep(job, content->shown.payload)};
	swr_job_enter(job, SWR_JOB_DECODED);
}

/* The step for a job in state SWR_JOB_DECODING. */
void
swr_content_decode(SwrJob *job)
{
	Content content = content_of(job);
	SwrMoment start = swr_clock_now();
	int64 duration;

	Assert(job->state == SWR_JOB_DECODING);
	if (swr_decode_is_plain(&content.input) && swr_validators_is_same_body(job))
	{
		content.decoded.verdict = SWR_VERDICT_CONTENT;
		accept_result(job, &content);
		return;
	}
	/* Printed, even a short body may be huge, as 1e100000 is. */
	if (!swr_input_is_light(&content.input) || (content.is_shown && content.input.body.len > 0))
	{
		swr_job_enter(job, SWR_JOB_AWAITING_HELPER);
		return;
	}
	if (swr_input_has_paths(&content.input) && content.input.body.len > 0)
		swr_interrupt_set_limit(TIME_IN_WORKER);
	decode(&content);
	swr_interrupt_end_limit();
	duration = swr_clock_now() - start;
	if (duration >= NOTICEABLE)
		swr_state_add_effort(job->source->state, SWR_ACTIVITY_DECODING, duration);
	accept_result(job, &content);
}

static void
serialize_secret(SwrCodec *codec, void **secret)
{
	*secret = swr_codec_string(codec, *secret);
}

static void
serialize_task(SwrCodec *codec, void *thing)
{
	Content *content = thing;

	swr_input_serialize(codec, &content->input);
	swr_codec_value(codec, content->is_shown);
	content->secrets = swr_codec_list(codec, content->secrets, serialize_secret);
}

static void
serialize_result(SwrCodec *codec, void *thing)
{
	Content *content = thing;

	swr_input_serialize_result(codec, &content->decoded, content->input.nids);
	content->shown.body = swr_codec_string(codec, content->shown.body);
	swr_codec_blob(codec, &content->shown.payload);
}

void
swr_content_write_task(SwrJob *job, SwrFile task)
{
	Content content = content_of(job);

	swr_codec_write(task, serialize_task, &content);
}

static void
decode_task(void *arg)
{
	const SwrFile *files = arg;
	Content content = {};

	swr_codec_read(files[0], serialize_task, &content);
	if (content.input.body.len > BULKY_BYTES)
		swr_sandbox_be_nice();
	swr_sandbox_expect(content.input.body.len * USUAL_GROWTH);
	decode(&content);
	swr_codec_write(files[1], serialize_result, &content);
}

/* This is the helper's part. */
SwrSandboxEnd
swr_content_run_task(SwrFile task, SwrFile result)
{
	SwrFile files[] = {task, result};

	return swr_sandbox_run(decode_task, files, (int64) swr_max_body_memory * 1024);
}

static const char *
describe_end(SwrSandboxEnd end)
{
	if (end == SWR_SANDBOX_OUT_OF_TIME)
		return "decoding the response took more than " CppAsString2(
			SWR_SANDBOX_SECONDS) " seconds: simplify the source's jsonpaths, or ask for less";
	if (end == SWR_SANDBOX_OUT_OF_MEMORY)
		return psprintf(
			"decoding the response needs more memory than swr.max_body_memory (%d MB): raise that, simplify the source's jsonpaths, or ask for less",
			swr_max_body_memory / 1024);
	if (end == SWR_SANDBOX_KILLED)
		return "decoding the response was killed, probably for lack of memory: ask for less, or lower swr.max_body_memory to what the machine can spare";
	return "the response could not be decoded: check that there is room for temporary files";
}

/*
 * The step for a job in state SWR_JOB_AT_HELPER.  Payloads stay in the file, which the job now
 * owns.
 */
void
swr_content_take_result(SwrJob *job, SwrSandboxEnd end, SwrFile result)
{
	Content content = content_of(job);

	Assert(job->state == SWR_JOB_AT_HELPER && end != SWR_SANDBOX_INTERRUPTED);
	swr_file_remove_with(result, job->context);
	if (end == SWR_SANDBOX_DONE)
		swr_codec_read(result, serialize_result, &content);
	else
		content.decoded =
			(SwrDecoded){.verdict = content.input.verdict, .error = describe_end(end)};
	accept_result(job, &content);
}
