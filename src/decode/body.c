/*
 * body.c
 *	  A response's body as text or JSON, in the database's encoding.
 */
#include "postgres.h"

#include <iconv.h>

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/catch.h"
#include "base/compat.h"
#include "base/failure.h"
#include "decode/body.h"
#include "rules/fields.h"
#include "rules/repair.h"
#include "rules/sniff.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define NO_CONVERTER ((iconv_t) - 1)
/* No charset has a byte that takes more than so many in UTF-8, but for a few rare ligatures. */
constexpr int MAX_EXPANSION = 4;

SwrBody
swr_body_load(const SwrBlob *blob, const SwrFields *headers, const char *charset)
{
	return (SwrBody){blob->len > 0 ? swr_file_load(blob) : "", (int) blob->len,
					 swr_fields_find(headers, "Content-Type"), charset};
}

/* iconv reads what follows a slash or comma as an instruction, such as to drop invalid bytes. */
static iconv_t
open_converter(const char *charset)
{
	return charset[0] == '\0' || strpbrk(charset, "/,") != NULL ? NO_CONVERTER
																: iconv_open("UTF-8", charset);
}

bool
swr_body_knows_charset(const char *name)
{
	iconv_t converter = open_converter(name);

	return converter != NO_CONVERTER && iconv_close(converter) == 0;
}

static const char *
charset_of(const SwrBody *body)
{
	const char *by_mark = swr_sniff_byte_order_mark((SwrSpan){body->bytes, body->len});
	SwrSpan declared;

	if (body->charset != NULL || by_mark != NULL)
		return body->charset != NULL ? body->charset : by_mark;
	declared =
		swr_fields_parameter(body->content_type != NULL ? body->content_type : "", "charset");
	if (declared.len == 0)
		declared = swr_sniff_xml_encoding(body->bytes);
	/* What is labelled ASCII often is UTF-8, which includes it.  Not every iconv knows "utf8". */
	if (declared.len == 0 || swr_span_is(declared, "utf8") || swr_span_is(declared, "us-ascii") ||
		swr_span_is(declared, "ascii"))
		return "UTF-8";
	/* By the letter, Shift_JIS has a yen sign in place of the backslash, which JSON needs. */
	if (swr_span_is(declared, "shift_jis") || swr_span_is(declared, "shift-jis") ||
		swr_span_is(declared, "sjis"))
		return "CP932";
	if (swr_span_is(declared, "utf-16") && body->bytes[0] == '\0')
		return "UTF-16BE";
	return pnstrdup(declared.bytes, Min(declared.len, NAMEDATALEN - 1));
}

[[noreturn]] static void
refuse_bytes(Size offset)
{
	swr_failure_raise(
		"the response has bytes that are invalid in its charset, from byte %zu on: set charset to the one that it really has",
		offset + 1);
}

static SwrSpan
to_utf8(const SwrBody *body, const char *charset)
{
	size_t size = Min((size_t) body->len * MAX_EXPANSION + MAX_EXPANSION, MaxAllocSize - 1);
	char *utf8 = palloc(size + 1);
	iconv_t converter = open_converter(charset);
	char *in = body->bytes;
	char *out = utf8;
	size_t in_left = body->len;
	bool converted;

	/* The name is not repeated, since a header can echo anything. */
	if (converter == NO_CONVERTER)
		swr_failure_raise(
			"the response declares a charset that is not known: set charset to the one that it has");
	converted = iconv(converter, &in, &in_left, &out, &size) != (size_t) -1 &&
				iconv(converter, NULL, NULL, &out, &size) != (size_t) -1;
	iconv_close(converter);
	if (!converted)
		refuse_bytes(in - body->bytes);
	*out = '\0';
	return (SwrSpan){utf8, (int) (out - utf8)};
}

/* Returns the body in the database's encoding.  That may be the body's own buffer. */
char *
swr_body_text(const SwrBody *body)
{
	const char *charset = charset_of(body);
	SwrSpan text = pg_strcasecmp(charset, "UTF-8") == 0 ? (SwrSpan){body->bytes, body->len}
														: to_utf8(body, charset);
	int mark = strncmp(text.bytes, UTF8_BOM, strlen(UTF8_BOM)) == 0 ? strlen(UTF8_BOM) : 0;

	return pg_any_to_server(text.bytes + mark, text.len - mark, PG_UTF8);
}

typedef struct Parsing
{
	const char *text;
	Jsonb *json;
} Parsing;

/* Parsing takes many times the memory of its result, and that is given back at once. */
static void
parse(void *arg)
{
	Parsing *parsing = arg;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "swr parsing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Datum json = DirectFunctionCall1(jsonb_in, CStringGetDatum(parsing->text));

	MemoryContextSwitchTo(caller);
	parsing->json = DatumGetJsonbPCopy(json);
	MemoryContextDelete(scratch);
}

/* PostgreSQL's own report quotes the text, so the place of the error is found again. */
[[noreturn]] static void
refuse_syntax(const char *text)
{
	JsonLexContext *lexer =
		swr_compat_json_lexer(unconstify(char *, text), (int) strlen(text), GetDatabaseEncoding());
	JsonSemAction no_actions = {};
	const char *at;

	pg_parse_json(lexer, &no_actions);
	at = lexer->token_start != NULL ? lexer->token_start : text + strlen(text);
	swr_failure_raise(
		"the response is not valid JSON at line %d, column %d: if it is not meant to be, set format to text",
		lexer->line_number,
		pg_mbstrlen_with_len(lexer->line_start, (int) Max(at - lexer->line_start, 0)) + 1);
}

/* Parses text that is in the database's encoding, and leaves it as it is. */
Jsonb *
swr_body_parse(const char *text)
{
	Parsing parsing = {text, NULL};
	ErrorData *error;

	if (strstr(text, "\\u") != NULL)
	{
		char *repaired = pstrdup(text);

		swr_repair_escapes(repaired);
		parsing.text = repaired;
	}
	error = swr_catch_computation(parse, &parsing);
	if (error != NULL && error->sqlerrcode == ERRCODE_INVALID_TEXT_REPRESENTATION)
		refuse_syntax(parsing.text);
	if (error != NULL)
		ReThrowError(error);
	return parsing.json;
}

typedef struct Reading
{
	const SwrBody *body;
	Jsonb *json;
} Reading;

static void
read_json(void *arg)
{
	Reading *reading = arg;

	reading->json = swr_body_parse(swr_body_text(reading->body));
}

Jsonb *
swr_body_json_or_null(const SwrBody *body)
{
	Reading reading = {body, NULL};

	if (body->len > 0)
		swr_catch_computation(read_json, &reading);
	return reading.json;
}
