/*
 * template.c
 *	  Text with placeholders: a URL, a header value, a body or the name of a secret.
 *
 * This file finds the placeholders.  fetch/render.c fills and escapes them.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "rules/template.h"

#define SECRET_PREFIX "{secret:"
#define BASE64_PREFIX "{base64:"
#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
constexpr int PREFIX_LEN = (int) sizeof(SECRET_PREFIX) - 1;

static void
begin(const char *text, SwrTemplate *result)
{
	int braces = 0;

	for (const char *c = text; *c != '\0'; c++)
		braces += *c == '{';
	*result = (SwrTemplate){.pieces = palloc(sizeof(SwrPiece) * (2 * (Size) braces + 1))};
}

static void
add(SwrTemplate *template, const SwrIdFormat *format, SwrPiece piece)
{
	if (piece.text.len == 0)
		return;
	if (piece.kind == SWR_PIECE_PART)
		piece.parts = 1U << piece.part;
	else if (piece.kind == SWR_PIECE_ID)
		piece.parts = (1U << format->nparts) - 1;
	else if (piece.name != NULL)
		piece.parts = piece.name->parts;
	template->pieces[template->npieces++] = piece;
	template->kinds |= 1U << piece.kind;
	template->parts |= piece.parts;
}

static SwrPiece
literal(const char *start, const char *end)
{
	return (SwrPiece){.kind = SWR_PIECE_LITERAL, .text = {start, (int) (end - start)}};
}

/* The "{name}" at "text", or an empty literal.  A part's name comes before the built-in ones. */
static SwrPiece
named_piece(const char *text, const SwrIdFormat *format, uint32 optional_kinds)
{
	static const char *const names[] = {[SWR_PIECE_ID] = "id",		 [SWR_PIECE_IDS] = "ids",
										[SWR_PIECE_UUID] = "uuid",	 [SWR_PIECE_PAGE] = "page",
										[SWR_PIECE_TOKEN] = "token", [SWR_PIECE_JWT] = "jwt"};
	int len;
	SwrSpan name = swr_id_placeholder(text, &len);
	bool is_optional = name.len > 0 && name.bytes[name.len] == '?';
	SwrPiece piece = {.kind = SWR_PIECE_PART,
					  .text = {text, len},
					  .part = swr_id_find_part(format, name),
					  .keeps_slashes = text[1] == '+',
					  .is_optional = is_optional};
	uint32 kinds = piece.keeps_slashes
					   ? SWR_KIND(ID)
					   : SWR_KIND(ID) | SWR_KIND(IDS) | SWR_KIND(UUID) | optional_kinds;

	if (is_optional && piece.part >= 0 && piece.part < format->nrequired)
		return literal(text, text);
	if (is_optional)
		kinds &= SWR_KIND(PAGE);
	if (piece.part >= 0)
		return piece;
	for (piece.kind = SWR_PIECE_ID; piece.kind <= SWR_PIECE_JWT; piece.kind++)
		if ((kinds & (1U << piece.kind)) && swr_span_equal(name, swr_span_of(names[piece.kind])))
			return piece;
	return format->is_open && name.len > 0 ? (SwrPiece){.kind = SWR_PIECE_PART, .text = piece.text}
										   : literal(text, text);
}

/* Parses a secret's name up to its closing brace or the end, and advances "*text" to there. */
static const char *
parse_name(const char **text, const SwrIdFormat *format, SwrTemplate *result)
{
	const char *at = *text;
	int capacity = 2 * SWR_MAX_PARTS + 1;

	*result = (SwrTemplate){.pieces = palloc(sizeof(SwrPiece) * capacity)};
	/* Otherwise a reader could choose any secret, and have it sent. */
	if (strcspn(at, "{}") == 0)
		return "the name of a secret must start with literal text";
	while (*at != '\0' && *at != '}')
	{
		SwrPiece piece =
			*at == '{' ? named_piece(at, format, 0) : literal(at, at + strcspn(at, "{}"));

		if (*at == '{' && piece.kind != SWR_PIECE_PART && piece.kind != SWR_PIECE_ID)
			return "braces in the name of a secret must enclose a part of id_format";
		if (result->npieces == capacity)
			return "the name of a secret has too many parts";
		add(result, format, piece);
		at += piece.text.len;
	}
	*text = at;
	return NULL;
}

const char *
swr_template_parse_name(const char *text, const SwrIdFormat *format, SwrTemplate *result)
{
	const char *error = parse_name(&text, format, result);

	return error == NULL && *text != '\0' ? "the name of a secret has a stray closing brace"
										  : error;
}

/* Sets "*piece" to the placeholder at "text", or to an empty literal. */
static const char *
parse_placeholder(const char *text, const SwrIdFormat *format, uint32 optional_kinds,
				  SwrPiece *piece)
{
	bool secret = strncmp(text, SECRET_PREFIX, PREFIX_LEN) == 0;
	const char *end;
	const char *error;

	if (!secret && strncmp(text, BASE64_PREFIX, PREFIX_LEN) != 0)
	{
		*piece = named_piece(text, format, optional_kinds);
		return NULL;
	}
	end = text + PREFIX_LEN;
	*piece = (SwrPiece){.kind = secret ? SWR_PIECE_SECRET : SWR_PIECE_BASE64,
						.name = palloc(sizeof(SwrTemplate))};
	error = parse_name(&end, format, piece->name);
	piece->text = (SwrSpan){text, (int) (end - text) + 1};
	return error == NULL && *end != '}' ? "the placeholder of a secret is not closed" : error;
}

/* Follows JSON's quoting over one character, and returns its length. */
static int
track_quotes(const char *at, int *quotes)
{
	if (at[0] == '"')
		*quotes = *quotes == 0 ? 1 : 0;
	else if (at[0] == '\\' && *quotes > 0 && (at[1] == '"' || at[1] == '\\'))
	{
		if (at[1] == '"')
			*quotes = *quotes == 1 ? 2 : 1;
		return 2;
	}
	return 1;
}

/* {page}, {token} and {jwt} are placeholders only if their kinds are among "optional_kinds". */
const char *
swr_template_parse(const char *text, const SwrIdFormat *format, uint32 optional_kinds,
				   SwrTemplate *result)
{
	const char *start = text;
	int quotes = 0;

	begin(text, result);
	while (*text != '\0')
	{
		SwrPiece piece = literal(text, text);
		const char *error =
			*text == '{' ? parse_placeholder(text, format, optional_kinds, &piece) : NULL;

		if (error != NULL)
			return error;
		if (piece.kind == SWR_PIECE_LITERAL)
		{
			text += track_quotes(text, &quotes);
			continue;
		}
		piece.quotes = quotes;
		add(result, format, literal(start, text));
		add(result, format, piece);
		text += piece.text.len;
		start = text;
	}
	add(result, format, literal(start, text));
	return NULL;
}

/*
 * Marks the placeholders in a URL's host: after "//" and any user's "@", and before the port or the
 * path.
 */
void
swr_template_find_host(SwrTemplate *url)
{
	const SwrPiece *last = url->npieces > 0 ? &url->pieces[url->npieces - 1] : NULL;
	const char *start = last != NULL ? strstr(url->pieces[0].text.bytes, "://") : NULL;
	const char *port = NULL;
	const char *end = NULL;

	if (start == NULL)
		return;
	start += strlen("://");
	for (const SwrPiece *piece = url->pieces; piece <= last && end == NULL; piece++)
		for (const char *c = Max(piece->text.bytes, start);
			 piece->kind == SWR_PIECE_LITERAL && c < piece->text.bytes + piece->text.len &&
			 end == NULL;
			 c++)
		{
			start = *c == '@' ? c + 1 : start;
			port = *c == '@' ? NULL : *c == ':' && port == NULL ? c : port;
			end = strchr("/?#", *c) != NULL ? c : NULL;
		}
	end = port != NULL ? port : end;
	for (SwrPiece *piece = url->pieces; piece <= last; piece++)
	{
		piece->in_host = piece->kind != SWR_PIECE_LITERAL && piece->text.bytes >= start &&
						 (end == NULL || piece->text.bytes < end);
		url->host_kinds |= piece->in_host ? 1U << piece->kind : 0;
		url->host_parts |= piece->in_host ? piece->parts : 0;
	}
}

/* Whether a URL has a query parameter of this name whose value holds a credential. */
bool
swr_template_is_secret_parameter(const SwrTemplate *url, SwrSpan name)
{
	bool in_parameter = false;

	for (const SwrPiece *piece = url->pieces; piece < url->pieces + url->npieces; piece++)
	{
		SwrSpan text = piece->text;

		if (in_parameter && ((1U << piece->kind) & SWR_SECRET_KINDS))
			return true;
		for (int at = 0; at < text.len && piece->kind == SWR_PIECE_LITERAL; at++)
			if (text.bytes[at] == '?' || text.bytes[at] == '&')
				in_parameter = at + name.len + 1 < text.len &&
							   memcmp(text.bytes + at + 1, name.bytes, name.len) == 0 &&
							   text.bytes[at + name.len + 1] == '=';
	}
	return false;
}

/* The length of the word in braces that "text" starts with, such as "{ user-id }"; or 0. */
static int
braced_word(const char *text)
{
	const char *at = text + 1 + strspn(text + 1, " +#/?&$");
	SwrSpan word = {at, (int) strspn(at, WORD)};

	if (word.len == 0 || strchr("0123456789.-", *at) != NULL)
		return 0;
	at += word.len;
	if (*at == ':' && (swr_span_is(word, "secret") || swr_span_is(word, "secrets") ||
					   swr_span_is(word, "base64") || swr_span_is(word, "env")))
		at += strcspn(at, "}");
	at += strspn(at, " *?");
	return *at == '}' ? (int) (at - text) + 1 : 0;
}

/*
 * Returns the first text that was probably meant as a placeholder, and would be sent with stray
 * characters: a word in braces, or a placeholder within further braces or after $ or %.
 * The span is empty if there is none.
 */
SwrSpan
swr_template_stray(const SwrTemplate *template)
{
	for (int i = 0; i < template->npieces; i++)
	{
		SwrSpan text = template->pieces[i].text;
		int before =
			i > 0 && template->pieces[i - 1].kind == SWR_PIECE_LITERAL ? text.bytes[-1] : 0;

		if (template->pieces[i].kind != SWR_PIECE_LITERAL)
		{
			if (before == '$' || before == '%' || (before == '{' && text.bytes[text.len] == '}'))
				return (SwrSpan){text.bytes - 1, text.len + (before == '{' ? 2 : 1)};
			continue;
		}
		for (int at = 0; at < text.len; at++)
			if (text.bytes[at] == '{' && braced_word(text.bytes + at) > 0)
				return (SwrSpan){text.bytes + at, braced_word(text.bytes + at)};
	}
	return (SwrSpan){NULL, 0};
}

/* The name of a secret for this id, which may be NULL if the name holds no part. */
char *
swr_template_name(const SwrTemplate *name, const SwrId *id)
{
	StringInfoData result;

	initStringInfo(&result);
	for (int i = 0; i < name->npieces; i++)
	{
		const SwrPiece *piece = &name->pieces[i];
		SwrSpan text = piece->kind == SWR_PIECE_LITERAL ? piece->text
					   : piece->kind == SWR_PIECE_ID	? id->whole
														: id->parts[piece->part];

		appendBinaryStringInfo(&result, text.bytes, text.len);
	}
	return result.data;
}
