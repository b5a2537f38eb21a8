/*
 * decode.c
 *	  From a response to the answers for its keys: whole, by pages or by batch items.
 *
 * This only computes. It reads no table and changes nothing, and what is wrong with a response
 * comes back as a value.
 */
#include "postgres.h"

#include "base/catch.h"
#include "base/failure.h"
#include "decode/decode.h"
#include "decode/items.h"
#include "decode/json.h"
#include "decode/more.h"
#include "decode/pages.h"
#include "rules/sniff.h"

typedef struct Decoding
{
	const SwrDecodeInput *input;
	SwrBody body;
	char *text;	 /* the body in the database's encoding, once that is needed */
	Jsonb *json; /* the body as the jsonpaths see it, likewise */
	SwrDecoded result;
} Decoding;

static char *
text_of(Decoding *decoding)
{
	if (decoding->text == NULL)
		decoding->text = swr_body_text(&decoding->body);
	return decoding->text;
}

static void
parse_body(void *arg)
{
	Decoding *decoding = arg;

	if (decoding->json == NULL)
		decoding->json = swr_body_parse(text_of(decoding));
}

/*
 * Returns what a predicate is applied to: the body if it is JSON, or else, for format text, the
 * body as one string.  Returns NULL if it is neither.
 */
static Jsonb *
subject_of_predicates(Decoding *decoding)
{
	ErrorData *error = decoding->body.len > 0 ? swr_catch_computation(parse_body, decoding) : NULL;

	if (error != NULL && decoding->input->source->is_text && decoding->text != NULL)
		decoding->json = swr_json_string(decoding->text);
	return decoding->json;
}

/*
 * Returns not_found_when if it applies, which it does not to a response that says something else.
 */
static Datum
not_found_predicate(const SwrDecodeInput *input)
{
	bool has_more = input->verdict == SWR_VERDICT_CONTENT &&
					(input->status == 206 ||
					 (input->source->max_pages != 1 &&
					  (input->next_link != NULL || swr_more_sign(input, NULL) != NULL)));

	return input->source->batch_items == 0 && !has_more &&
				   swr_verdict_may_mean_not_found(input->status)
			   ? input->source->not_found_when
			   : 0;
}

static bool
has_predicates(const SwrDecodeInput *input)
{
	return input->verdict != SWR_VERDICT_THROTTLED &&
		   (input->source->throttled_when != 0 || not_found_predicate(input) != 0);
}

bool
swr_decode_needs_body(const SwrDecodeInput *input)
{
	return swr_verdict_has_content(input->verdict) || has_predicates(input);
}

/* Whether the answer depends on nothing but the body, its type and the source. */
bool
swr_decode_is_plain(const SwrDecodeInput *input)
{
	return input->status == 200 && input->verdict == SWR_VERDICT_CONTENT &&
		   input->source->batch_items == 0 && input->source->max_pages <= 1 &&
		   swr_more_sign(input, NULL) == NULL;
}

static SwrVerdict
apply_predicates(Decoding *decoding)
{
	const SwrDecodeInput *input = decoding->input;
	Jsonb *subject = has_predicates(input) ? subject_of_predicates(decoding) : NULL;

	if (swr_json_is_true(input->source->throttled_when, subject))
		return SWR_VERDICT_THROTTLED;
	return swr_json_is_true(not_found_predicate(input), subject) ? SWR_VERDICT_NOT_FOUND
																 : input->verdict;
}

/* For a source that makes one request for one key: the response must be all that there is. */
static void
check_whole(const SwrDecodeInput *input, Jsonb *json)
{
	const char *sign = input->source->max_pages == 0 ? swr_more_sign(input, json) : NULL;

	if (input->status == 206)
		swr_failure_raise(
			"HTTP 206: the response is partial: remove any Range header or, for a list, set max_pages above 1");
	if (sign != NULL)
		swr_failure_raise(
			"the response says that there is more (%s): set max_pages above 1 to fetch all pages, or to 1 to keep the first alone",
			sign);
}

/* An HTML document in place of the data is a page about an outage, a login or a bot check. */
static void
check_not_html(Decoding *decoding)
{
	const SwrDecodeInput *input = decoding->input;

	if (input->source->is_text && !input->source->accepts_html &&
		swr_fields_starts_with(decoding->body.content_type, "text/html") &&
		swr_sniff_is_html(text_of(decoding)))
		swr_failure_raise(
			"the response is an HTML page: if that is what is wanted, add Accept: text/html to headers");
}

/*
 * GraphQL and JSON:API report a failure with status 200, in a document that has nothing but these
 * members.  In a batch it may concern one item alone, and each key is judged by its own.
 */
static void
check_no_errors(Jsonb *json)
{
	static const char *const others[] = {"data", "extensions", "meta", "jsonapi"};
	JsonbValue *errors = swr_json_find(json, "errors");
	uint32 members = 1;

	if (errors == NULL || errors->type != jbvBinary ||
		!JsonContainerIsArray(errors->val.binary.data) ||
		JsonContainerSize(errors->val.binary.data) == 0)
		return;
	for (size_t i = 0; i < lengthof(others); i++)
		members += swr_json_find(json, others[i]) != NULL ? 1 : 0;
	if (members == JB_ROOT_COUNT(json))
		swr_failure_raise(
			"the response reports errors, which swr_probe shows: set not_found_when if they mean that, or ok_when to accept it");
}

/* Raises an error unless the body may be stored. */
static void
check_body(Decoding *decoding)
{
	const SwrDecodeInput *input = decoding->input;
	const SwrSource *source = input->source;

	if (input->too_large)
		swr_failure_raise("the response is larger than max_bytes (" INT64_FORMAT ")",
						  source->max_bytes);
	if (source->is_text && text_of(decoding)[0] == '\0')
		swr_failure_raise("the response has no body");
	check_not_html(decoding);
	if (!source->is_text)
		parse_body(decoding);
	if (source->ok_when != 0 && !swr_json_is_true(source->ok_when, subject_of_predicates(decoding)))
		swr_failure_raise("ok_when is not true of the response");
	if (!source->is_text && source->ok_when == 0 && source->batch_items == 0)
		check_no_errors(decoding->json);
}

static Jsonb *
payload_of(Decoding *decoding)
{
	const SwrSource *source = decoding->input->source;
	Jsonb *payload = source->is_text ? swr_json_string(decoding->text)
									 : swr_json_extract(source->extract, decoding->json);

	if (payload == NULL)
		swr_failure_raise("extract matches nothing in the response");
	return payload;
}

static void
decode_content(Decoding *decoding)
{
	const SwrDecodeInput *input = decoding->input;
	const SwrSource *source = input->source;
	SwrDecoded *result = &decoding->result;
	bool has_body = result->verdict == SWR_VERDICT_CONTENT;

	result->answers = palloc0(sizeof(SwrAnswer) * input->nids);
	if (has_body)
		check_body(decoding);
	if (source->batch_items != 0)
	{
		if (!has_body)
			swr_failure_raise("HTTP 204: the answer to the batch has no items");
		swr_items_distribute(input, decoding->json, result->answers);
		return;
	}
	Assert(input->nids == 1);
	if (source->max_pages <= 1)
		check_whole(input, decoding->json);
	if (!has_body && source->max_pages <= 1 && source->ok_when != 0 &&
		!swr_json_is_true(source->ok_when, swr_json_null()))
		swr_failure_raise(
			"HTTP 204: ok_when is not true of the empty response, which it sees as null");
	result->answers[0].final = has_body && swr_json_is_true(source->final_when, decoding->json);
	if (source->max_pages > 1)
		swr_pages_decode(input, has_body ? decoding->json : NULL, result);
	else
		result->answers[0].payload =
			swr_json_blob(has_body ? payload_of(decoding) : swr_json_null());
}

static void
decode(void *arg)
{
	Decoding *decoding = arg;
	const SwrSource *source = decoding->input->source;
	SwrVerdict verdict = apply_predicates(decoding);

	decoding->result.verdict = verdict;
	if (source->batch_items == 0 && source->max_pages <= 1 &&
		(swr_verdict_has_content(verdict) || verdict == SWR_VERDICT_NOT_MODIFIED))
		check_whole(decoding->input, NULL);
	if (swr_verdict_has_content(verdict))
		decode_content(decoding);
}

SwrDecoded
swr_decode(const SwrDecodeInput *input)
{
	Decoding decoding = {.input = input,
						 .body =
							 swr_body_load(&input->body, &input->headers, input->source->charset),
						 .result = {.verdict = input->verdict}};
	ErrorData *error = swr_catch_computation(decode, &decoding);

	if (error == NULL)
		return decoding.result;
	return (SwrDecoded){.verdict = decoding.result.verdict,
						.error = swr_failure_describe(error, "the response")};
}
