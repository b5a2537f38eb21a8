/*
 * pages.c
 *	  Decoding one page of a list, and finding the next.
 */
#include "postgres.h"

#include "common/string.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "base/failure.h"
#include "decode/json.h"
#include "decode/more.h"
#include "decode/pages.h"
#include "decode/path.h"

/* The worker keeps a cursor in memory, and copies it into each request. */
constexpr int MAX_NEXT_PAGE_KB = 256;

static JsonbValue
string_value(const char *text)
{
	JsonbValue value = {.type = text != NULL ? jbvString : jbvNull};

	value.val.string.val = unconstify(char *, text);
	value.val.string.len = text != NULL ? (int) strlen(text) : 0;
	return value;
}

static JsonbValue
number_value(const char *digits)
{
	JsonbValue value = {.type = jbvNumeric};

	value.val.numeric = DatumGetNumeric(DirectFunctionCall3(
		numeric_in, CStringGetDatum(digits), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	return value;
}

static void
push_member(JsonbParseState **state, const char *name, JsonbValue value)
{
	JsonbValue key = string_value(name);

	pushJsonbValue(state, WJB_KEY, &key);
	pushJsonbValue(state, WJB_VALUE, &value);
}

/* A header that is not ASCII has no known encoding, and is left out. */
static void
push_headers(JsonbParseState **state, const SwrFields *headers)
{
	JsonbValue key = string_value("headers");

	pushJsonbValue(state, WJB_KEY, &key);
	pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	for (const SwrField *header = headers->items; header < headers->items + headers->count;
		 header++)
		if (pg_is_ascii(header->name) && pg_is_ascii(header->value))
			push_member(state, asc_tolower(header->name, strlen(header->name)),
						string_value(header->value));
	pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

static Jsonb *
variables_for(const SwrDecodeInput *input, int count)
{
	const char *page = input->page.text;
	JsonbParseState *state = NULL;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	push_member(&state, "page",
				page != NULL && swr_span_is_integer(swr_span_of(page)) ? number_value(page)
																	   : string_value(page));
	push_member(&state, "count", number_value(psprintf("%d", count)));
	push_member(&state, "link", string_value(input->next_link));
	push_headers(&state, &input->headers);
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

/* For a next_page that matches nothing: raises an error if that is likely to be its own fault. */
static void
check_end(const SwrDecodeInput *input, Jsonb *json, Jsonb *variables)
{
	Datum lenient = swr_path_passing_unknown(input->source->next_page);
	List *matches = lenient != 0 ? swr_json_matches("next_page", lenient, json, variables) : NIL;
	const char *text = matches != NIL ? swr_json_as_text(linitial(matches)) : NULL;

	if (text != NULL && text[0] != '\0')
		swr_failure_raise(
			"next_page has a filter that raises an error on the response, as when it compares a number with a string: correct it, perhaps with .double()");
	if (lenient == 0 && input->next_link != NULL && input->pages == NIL)
		swr_failure_raise(
			"next_page matches nothing, although the response has a Link to a next page: correct it, or set it to NULL to follow that");
}

/* No match, null, false and an empty string all end a list. */
static SwrPage
evaluate_next_page(const SwrDecodeInput *input, Jsonb *json, int count)
{
	Jsonb *variables = variables_for(input, count);
	List *matches = swr_json_matches("next_page", input->source->next_page, json, variables);
	JsonbValue value = matches != NIL ? swr_json_scalar(linitial(matches)) : string_value(NULL);
	const char *text = matches != NIL ? swr_json_as_text(linitial(matches)) : NULL;

	swr_json_refuse_several("next_page", matches);
	if (matches == NIL)
		check_end(input, json, variables);
	if (value.type == jbvBinary || (value.type == jbvBool && value.val.boolean))
		swr_failure_raise("next_page matches a value that is not a URL, a string or a number");
	if (text == NULL || text[0] == '\0')
		return (SwrPage){NULL, false};
	if (strlen(text) > (size_t) MAX_NEXT_PAGE_KB * 1024)
		swr_failure_raise("next_page matches a value of more than %d kB", MAX_NEXT_PAGE_KB);
	/* Taken as a relative URL, a cursor would name another record. */
	if (!swr_source_has(input->source, SWR_PIECE_PAGE) && strpbrk(text, "?/") == NULL)
		swr_failure_raise(
			"next_page matches a value that is not a URL: if it is a cursor or a number, put {page} where it belongs in url, headers or body");
	return (SwrPage){text, value.type == jbvString};
}

/* Only ok_when can tell the answer of an API that leaves out an empty array from an error. */
static Jsonb *
array_of_page(const SwrDecodeInput *input, Jsonb *json)
{
	Jsonb *page = swr_json_extract(input->source->extract, json);

	if (input->source->ok_when != 0 && (page == NULL || swr_json_scalar(page).type == jbvNull))
		return swr_json_join(NIL);
	if (page == NULL)
		swr_failure_raise(
			"extract matches nothing in the response: if that means an empty page, set ok_when");
	if (!swr_json_is_array(page))
		swr_failure_raise("page %d is not an array: set extract to the list within it",
						  list_length(input->pages) + 1);
	return page;
}

/* "json" has passed ok_when, or is NULL for a 204, which is an empty page. */
void
swr_pages_decode(const SwrDecodeInput *input, Jsonb *json, SwrDecoded *result)
{
	Jsonb *page = json != NULL ? array_of_page(input, json) : swr_json_join(NIL);
	const char *sign = swr_more_sign(input, json);
	bool is_last;

	if (input->source->next_page == 0)
		result->next_page = (SwrPage){input->next_link, true};
	else if (json != NULL)
		result->next_page = evaluate_next_page(input, json, (int) JB_ROOT_COUNT(page));
	is_last = result->next_page.text == NULL;

	if (is_last && sign != NULL)
		swr_failure_raise(
			"the list is partial (%s), and its last page names no next one: set next_page", sign);
	if (is_last && json == NULL && input->pages == NIL)
		page = swr_json_null();
	else if ((is_last || input->is_last_page) && input->pages != NIL)
	{
		SwrBlob last = swr_json_blob(page);

		page = swr_json_join(lappend(list_copy(input->pages), &last));
	}
	result->answers[0].payload = swr_json_blob(page);
}
