/*
 * render.c
 *	  Filling a template's placeholders, each escaped for where it stands.
 *
 * The result is UTF-8, whatever the database's encoding.
 *
 * A placeholder may have no value, as {page} has none for a list's first page, or an optional part
 * that is absent. It is then written as a control character, which no escaped value can hold, and a
 * second pass removes that with the parameter or the quotes around it.
 */
#include "postgres.h"

#include "common/base64.h"
#include "mb/pg_wchar.h"
#include "utils/json.h"
#include "utils/uuid.h"
#include "utils/xml.h"

#include "base/failure.h"
#include "fetch/render.h"
#include "http/url.h"
#include "rules/fields.h"
#include "source/secret.h"

#define ABSENT "\001"
/* The same for the value of a JSON member that is to be left out, rather than be null. */
#define OMITTED "\002"
#define JSON_SPACE " \t\r\n"

SwrSpan
swr_render_utf8(SwrSpan text)
{
	const char *converted = pg_server_to_any(text.bytes, text.len, PG_UTF8);

	return converted == text.bytes ? text : swr_span_of(converted);
}

char *
swr_render_base64(SwrSpan bytes)
{
	int size = pg_b64_enc_len(bytes.len);
	char *encoded = palloc0(size + 1);

	if (pg_b64_encode((const void *) bytes.bytes, bytes.len, encoded, size) < 0)
		elog(ERROR, "could not encode in base64");
	return encoded;
}

/* Notes a value for redaction, once.  Returns a copy that lasts as long as the bindings. */
char *
swr_render_note_secret(SwrBindings *bindings, const char *value)
{
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, bindings->secrets)
		if (strcmp(lfirst(cell), value) == 0)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(bindings->context);
	bindings->secrets = lappend(bindings->secrets, pstrdup(value));
	MemoryContextSwitchTo(caller);
	return llast(bindings->secrets);
}

/* The value, in UTF-8, of a secret that must exist.  It is noted for redaction. */
char *
swr_render_secret(SwrBindings *bindings, const SwrTemplate *name, TimestampTz *changed_at)
{
	SwrSecret secret = swr_secret_read(name, &bindings->ids[0]);

	if (secret.value == NULL)
		swr_failure_raise("%s", swr_secret_missing(name, secret.name));
	if (changed_at != NULL)
		*changed_at = secret.changed_at;
	return swr_render_note_secret(
		bindings, pg_server_to_any(secret.value, (int) strlen(secret.value), PG_UTF8));
}

/* The inside of a JSON string.  A batch has thousands, so each keeps only the memory it needs. */
static SwrSpan
json_escaped(SwrSpan text)
{
	StringInfoData quoted;
	SwrSpan inside;

	initStringInfo(&quoted);
	escape_json(&quoted, pnstrdup(text.bytes, text.len));
	inside = (SwrSpan){pnstrdup(quoted.data + 1, quoted.len - 2), quoted.len - 2};
	pfree(quoted.data);
	return inside;
}

static void
append_xml(StringInfo out, SwrSpan text)
{
	char *content = escape_xml(pnstrdup(text.bytes, text.len));

	/* A placeholder may also stand in an attribute. */
	for (const char *c = content; *c != '\0'; c++)
		if (*c == '"' || *c == '\'')
			appendStringInfo(out, "&#%d;", *c);
		else
			appendStringInfoChar(out, *c);
	pfree(content);
}

void
swr_render_escaped(StringInfo out, SwrSpan utf8, SwrSyntax syntax)
{
	if (syntax == SWR_SYNTAX_URL || syntax == SWR_SYNTAX_FORM)
		swr_url_escape(out, utf8);
	else if (syntax == SWR_SYNTAX_XML)
		append_xml(out, utf8);
	else
	{
		SwrSpan text =
			syntax == SWR_SYNTAX_HEADER || syntax == SWR_SYNTAX_PLAIN ? utf8 : json_escaped(utf8);

		appendBinaryStringInfo(out, text.bytes, text.len);
	}
}

static bool
is_json_value(const SwrPiece *piece, SwrSyntax syntax)
{
	return syntax == SWR_SYNTAX_JSON && piece->quotes == 0;
}

static void
append_path(StringInfo out, SwrSpan path)
{
	const char *slash;

	while ((slash = memchr(path.bytes, '/', path.len)) != NULL)
	{
		swr_url_escape(out, (SwrSpan){path.bytes, (int) (slash - path.bytes)});
		appendStringInfoChar(out, '/');
		path = (SwrSpan){slash + 1, path.len - (int) (slash + 1 - path.bytes)};
	}
	swr_url_escape(out, path);
}

/* Where it is a whole JSON value, text that looks like an integer is one, unless "is_string". */
static void
append_value(StringInfo out, const SwrPiece *piece, SwrSpan utf8, bool is_string, SwrSyntax syntax)
{
	bool quoted = is_json_value(piece, syntax) && (is_string || !swr_span_is_integer(utf8));

	/* Ids have been checked already. */
	if (syntax == SWR_SYNTAX_HEADER && !swr_fields_is_safe(utf8))
		swr_failure_raise("%.*s has a control character, and cannot go into a header",
						  piece->text.len, piece->text.bytes);
	if (piece->in_host && !swr_host_is_authority(utf8))
		swr_failure_raise(
			"%.*s stands in the host, and is not a host's name: store it without a scheme or a path",
			piece->text.len, piece->text.bytes);
	if (piece->kind == SWR_PIECE_PAGE && syntax == SWR_SYNTAX_URL && utf8.len <= 2 &&
		swr_id_has_dot_segment(utf8))
		swr_failure_raise("next_page matches \".\" or \"..\", which cannot stand in a URL");
	/* A string within a string, as in a GraphQL query, is unescaped twice. */
	if (syntax == SWR_SYNTAX_JSON && piece->quotes == 2)
		utf8 = json_escaped(utf8);
	if (quoted)
		appendStringInfoChar(out, '"');
	if (piece->in_host)
		appendBinaryStringInfo(out, utf8.bytes, utf8.len);
	else if (piece->keeps_slashes && syntax == SWR_SYNTAX_URL)
		append_path(out, utf8);
	else
		swr_render_escaped(out, utf8, syntax);
	if (quoted)
		appendStringInfoChar(out, '"');
}

static void
append_item(StringInfo out, const SwrBindings *bindings, SwrId id)
{
	SwrBindings own = *bindings;
	char *item;

	id.whole = id.own;
	own.nids = 1;
	own.ids = &id;
	item = swr_render(&own, bindings->batch_item, SWR_SYNTAX_JSON);
	appendStringInfoString(out, item);
	pfree(item);
}

static void
append_ids(StringInfo out, const SwrBindings *bindings, const SwrPiece *piece, SwrSyntax syntax)
{
	if (is_json_value(piece, syntax))
		appendStringInfoChar(out, '[');
	for (int i = 0; i < bindings->nids; i++)
	{
		if (i > 0)
			appendStringInfoChar(out, ',');
		if (bindings->batch_item != NULL)
			append_item(out, bindings, bindings->ids[i]);
		else
			append_value(out, piece, swr_render_utf8(bindings->ids[i].own), true, syntax);
	}
	if (is_json_value(piece, syntax))
		appendStringInfoChar(out, ']');
}

static SwrSpan
value_of(SwrBindings *bindings, const SwrPiece *piece)
{
	SwrSpan secret;

	if (piece->kind == SWR_PIECE_PART)
		return swr_render_utf8(bindings->ids[0].parts[piece->part]);
	if (piece->kind == SWR_PIECE_ID)
		return swr_render_utf8(bindings->ids[0].whole);
	if (piece->kind == SWR_PIECE_PAGE)
		return swr_render_utf8(swr_span_of(bindings->page.text));
	if (piece->kind == SWR_PIECE_TOKEN)
		return swr_span_of(bindings->token);
	if (piece->kind == SWR_PIECE_JWT)
		return swr_span_of(bindings->jwt);
	if (piece->kind == SWR_PIECE_UUID)
	{
		if (bindings->uuid == NULL)
			bindings->uuid = DatumGetCString(
				DirectFunctionCall1(uuid_out, DirectFunctionCall1(gen_random_uuid, 0)));
		return swr_span_of(bindings->uuid);
	}
	secret = swr_span_of(swr_render_secret(bindings, piece->name, NULL));
	return piece->kind == SWR_PIECE_BASE64 ? swr_span_of(swr_render_base64(secret)) : secret;
}

/* libcurl would send a query's non-ASCII bytes as they are; it decodes those of a host again. */
static void
append_literal(StringInfo out, SwrSpan utf8, SwrSyntax syntax)
{
	int start = 0;

	for (int i = 0; i < utf8.len && syntax == SWR_SYNTAX_URL; i++)
		if (IS_HIGHBIT_SET(utf8.bytes[i]))
		{
			appendBinaryStringInfo(out, utf8.bytes + start, i - start);
			swr_url_escape(out, (SwrSpan){utf8.bytes + i, 1});
			start = i + 1;
		}
	appendBinaryStringInfo(out, utf8.bytes + start, utf8.len - start);
}

/* Removes the parameters without a value from a query or a form, which starts at "first". */
static void
drop_absent_parameters(char *first)
{
	char *parameter = first;

	for (;;)
	{
		size_t len = strcspn(parameter, "&#");
		bool is_last = parameter[len] != '&';

		if (memchr(parameter, ABSENT[0], len) == NULL)
			parameter += len + 1;
		else
		{
			char *from = parameter + len + !is_last;

			memmove(is_last && parameter > first ? parameter - 1 : parameter, from,
					strlen(from) + 1);
		}
		if (is_last)
			return;
	}
}

/* Marks all of each segment of a path that lacks a value as absent, with the slash before it. */
static void
drop_absent_segments(char *url)
{
	for (char *at = strchr(url, '/'); at != NULL && *at == '/';)
	{
		size_t len = strcspn(at + 1, "/?#") + 1;

		if (memchr(at, ABSENT[0], len) != NULL)
			memset(at, ABSENT[0], len);
		at += len;
	}
}

static char *
replace_all(const char *text, const char *from, const char *to)
{
	StringInfoData result;
	const char *found;

	initStringInfo(&result);
	for (; (found = strstr(text, from)) != NULL; text = found + strlen(from))
	{
		appendBinaryStringInfo(&result, text, (int) (found - text));
		appendStringInfoString(&result, to);
	}
	appendStringInfoString(&result, text);
	return result.data;
}

/* Returns the last character before "at" that is not white space, or the text's first. */
static char *
previous(const char *text, char *at)
{
	while (at > text && strchr(JSON_SPACE, at[-1]) != NULL)
		at--;
	return at > text ? at - 1 : at;
}

/* Removes each member or element without a value, with its name and one comma. */
static void
drop_omitted_members(char *json)
{
	char *value;

	while ((value = strstr(json, OMITTED)) != NULL)
	{
		char *before = previous(json, value);
		char *after = value + 1 + strspn(value + 1, JSON_SPACE);
		char *start = value;

		if (*before == ':')
		{
			start = previous(json, previous(json, before));
			while (start > json && (*start != '"' || start[-1] == '\\'))
				start--;
			before = previous(json, start);
		}
		after += *after == ',' && *before != ',' ? 1 : 0;
		memmove(*before == ',' ? before : start, after, strlen(after) + 1);
	}
}

/* Returns NULL for a header or a plain value, which is left out. */
static char *
drop_absent(char *text, SwrSyntax syntax)
{
	char *query = syntax == SWR_SYNTAX_URL ? strchr(text, '?') : NULL;

	if (syntax == SWR_SYNTAX_HEADER || syntax == SWR_SYNTAX_PLAIN)
		return NULL;
	if (syntax == SWR_SYNTAX_JSON)
		drop_omitted_members(text);
	if (syntax == SWR_SYNTAX_FORM)
		drop_absent_parameters(text);
	if (query != NULL)
		drop_absent_parameters(query + 1);
	if (query != NULL && query[1] == '\0')
		query[0] = '\0';
	if (syntax == SWR_SYNTAX_JSON)
		text =
			replace_all(replace_all(text, "\\\"" ABSENT "\\\"", "null"), "\"" ABSENT "\"", "null");
	if (syntax == SWR_SYNTAX_URL)
		drop_absent_segments(text);
	return replace_all(text, ABSENT, "");
}

static bool
is_absent(const SwrBindings *bindings, const SwrPiece *piece)
{
	return (piece->kind == SWR_PIECE_PAGE && bindings->page.text == NULL) ||
		   (piece->kind == SWR_PIECE_PART && bindings->ids[0].parts[piece->part].len == 0);
}

/*
 * Whether this is the separator between a placeholder and an absent part, as in "{city},{country}".
 */
static bool
joins_absent(const SwrBindings *bindings, const SwrTemplate *template, const SwrPiece *piece,
			 SwrSyntax syntax)
{
	return piece->kind == SWR_PIECE_LITERAL && piece > template->pieces &&
		   piece + 1 < template->pieces + template->npieces && piece[1].kind == SWR_PIECE_PART &&
		   !piece[1].in_host && (int) strspn(piece->text.bytes, ",;:-_.~+| ") == piece->text.len &&
		   !is_json_value(&piece[1], syntax) && is_absent(bindings, &piece[1]);
}

/* Returns NULL only for a header or a plain value in which a placeholder has no value. */
char *
swr_render(SwrBindings *bindings, const SwrTemplate *template, SwrSyntax syntax)
{
	bool has_absent = false;
	StringInfoData out;

	initStringInfo(&out);
	for (const SwrPiece *piece = template->pieces; piece < template->pieces + template->npieces;
		 piece++)
	{
		if (bindings->sample == NULL && joins_absent(bindings, template, piece, syntax))
			piece++;
		else if (piece->kind == SWR_PIECE_LITERAL)
			append_literal(&out, swr_render_utf8(piece->text), syntax);
		else if (bindings->sample != NULL)
			appendStringInfoString(&out, piece->in_host ? "host" : bindings->sample);
		else if (piece->kind == SWR_PIECE_IDS)
			append_ids(&out, bindings, piece, syntax);
		else if (is_absent(bindings, piece))
		{
			appendStringInfoString(&out, !is_json_value(piece, syntax) ? ABSENT
										 : piece->is_optional		   ? OMITTED
																	   : "null");
			has_absent = true;
		}
		else
			append_value(&out, piece, value_of(bindings, piece),
						 piece->kind == SWR_PIECE_PAGE && bindings->page.is_string, syntax);
	}
	return has_absent ? drop_absent(out.data, syntax) : out.data;
}
