/*
 * fields.c
 *	  HTTP header fields and their values (RFC 9110 section 5, and RFC 8288 for Link).
 *
 * An empty span means that the value has no such thing.
 */
#include "postgres.h"

#include "rules/fields.h"

#define SPACE " \t"
#define DIGITS "0123456789"
#define TOKEN DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&'*+-.^_`|~"

constexpr int MAX_VALIDATOR_BYTES = 1024;
constexpr int64 LARGEST_NUMBER = 9000000000000;

static char *
trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && strchr(" \t\r", end[-1]) != NULL)
		*--end = '\0';
	return text + strspn(text, " \t");
}

/* Splits the lines of a head, up to the first empty one, into fields that point into them. */
SwrFields
swr_fields_split(char *lines)
{
	SwrFields fields = {0, NULL};
	char *end;

	for (end = strchr(lines, '\n'); end != NULL; end = strchr(end + 1, '\n'))
		fields.count++;
	fields = (SwrFields){0, palloc(sizeof(SwrField) * fields.count)};
	for (char *line = lines; line[0] != '\r' && line[0] != '\n'; line = end + 1)
	{
		char *colon;

		/* A line that starts with white space continues the one before. */
		for (end = strchr(line, '\n'); end != NULL && (end[1] == ' ' || end[1] == '\t');
			 end = strchr(end, '\n'))
			memset(end - (end[-1] == '\r'), ' ', 1 + (end[-1] == '\r'));
		if (end == NULL)
			break;
		*end = '\0';
		if ((colon = strchr(line, ':')) != NULL)
		{
			*colon = '\0';
			fields.items[fields.count++] = (SwrField){trim(line), trim(colon + 1)};
		}
	}
	return fields;
}

/* Returns the value of the first field of this name, or NULL. */
const char *
swr_fields_find(const SwrFields *fields, const char *name)
{
	for (int i = 0; i < fields->count; i++)
		if (pg_strcasecmp(fields->items[i].name, name) == 0)
			return fields->items[i].value;
	return NULL;
}

bool
swr_fields_is_name(const char *name)
{
	return name[0] != '\0' && name[strspn(name, TOKEN)] == '\0';
}

/* Whether this text can stand in a field value: it has no control character but tabs. */
bool
swr_fields_is_safe(SwrSpan value)
{
	for (int i = 0; i < value.len; i++)
		if (((unsigned char) value.bytes[i] < ' ' && value.bytes[i] != '\t') ||
			value.bytes[i] == 0x7f)
			return false;
	return true;
}

/* Whether an ETag or Last-Modified can be stored in any database encoding, and sent back. */
bool
swr_fields_is_validator(const char *value)
{
	int len = 0;

	while (len <= MAX_VALIDATOR_BYTES && value[len] >= ' ' && value[len] <= '~')
		len++;
	return len > 0 && len <= MAX_VALIDATOR_BYTES && value[len] == '\0';
}

/* A decimal number, rounded up and clamped; -1 if it is none.  Of a list, the first counts. */
int64
swr_fields_number(const char *value)
{
	const char *start = value + strspn(value, SPACE);
	const char *at = start;
	int64 number = 0;

	for (; *at >= '0' && *at <= '9'; at++)
		number = Min(number * 10 + (*at - '0'), LARGEST_NUMBER);
	if (at == start)
		return -1;
	if (*at == '.')
	{
		size_t decimals = strspn(++at, DIGITS);

		number += strspn(at, "0") < decimals;
		at += decimals;
	}
	at += strspn(at, SPACE);
	return *at == '\0' || *at == ',' || *at == ';' ? number : -1;
}

static SwrSpan
opaque_tag(const char *etag)
{
	SwrSpan tag = swr_span_of(pg_strncasecmp(etag, "W/", 2) == 0 ? etag + 2 : etag);

	return tag.len >= 2 && tag.bytes[0] == '"' && tag.bytes[tag.len - 1] == '"'
			   ? (SwrSpan){tag.bytes + 1, tag.len - 2}
			   : tag;
}

/* The weak comparison.  Some servers leave out the quotes, so those do not count either. */
bool
swr_fields_same_etag(const char *one, const char *other)
{
	return swr_span_equal(opaque_tag(one), opaque_tag(other));
}

/*
 * Whether a Content-Range, such as "items 0-24/100", ends before the total that it states.  One
 * that "stands_alone", with no pages before it, must also hold that many.
 */
bool
swr_fields_is_partial_range(const char *content_range, bool stands_alone)
{
	const char *slash = strchr(content_range, '/');
	const char *first = content_range + strcspn(content_range, DIGITS "*/");
	const char *dash = strchr(first, '-');
	int64 total = slash != NULL ? swr_fields_number(slash + 1) : -1;
	int64 last;

	if (total <= 0)
		return false;
	if (dash == NULL || dash > slash)
		return stands_alone && *first == '*';
	last = swr_fields_number(pnstrdup(dash + 1, slash - dash - 1));
	return last + 1 - (stands_alone ? swr_fields_number(pnstrdup(first, dash - first)) : 0) < total;
}

/* Whether a value, which may be NULL, starts with this token: a media type or a content coding. */
bool
swr_fields_starts_with(const char *value, const char *token)
{
	if (value == NULL)
		return false;
	value += strspn(value, SPACE);
	return swr_span_is((SwrSpan){value, (int) strcspn(value, SPACE ";,")}, token);
}

/* Reads a token, or the inside of a quoted string, and advances "*at" past it. */
static SwrSpan
read_value(const char **at)
{
	const char *start = *at;
	const char *end = start + 1;

	if (*start != '"' && *start != '\'')
	{
		*at += strcspn(start, SPACE ";,");
		return (SwrSpan){start, (int) (*at - start)};
	}
	while (*end != '\0' && *end != *start)
		end += end[0] == '\\' && end[1] != '\0' ? 2 : 1;
	*at = *end == *start ? end + 1 : end;
	return (SwrSpan){start + 1, (int) (end - start) - 1};
}

/* The first parameter of this name in "; a=b; c=d".  Advances "*at" past all of them. */
static SwrSpan
read_parameter(const char **at, const char *wanted)
{
	SwrSpan found = {NULL, 0};

	for (*at += strspn(*at, SPACE); **at == ';'; *at += strspn(*at, SPACE))
	{
		SwrSpan name;
		SwrSpan value;

		*at += 1 + strspn(*at + 1, SPACE);
		name = (SwrSpan){*at, (int) strspn(*at, TOKEN)};
		*at += name.len + strspn(*at + name.len, SPACE);
		if (**at != '=')
			continue;
		*at += 1 + strspn(*at + 1, SPACE);
		value = read_value(at);
		if (found.bytes == NULL && swr_span_is(name, wanted))
			found = value;
	}
	return found;
}

/* A parameter of a value such as "text/csv; charset=utf-8". */
SwrSpan
swr_fields_parameter(const char *value, const char *name)
{
	const char *at = value + strcspn(value, ";");

	return read_parameter(&at, name);
}

/* Whether an Accept header names this media type, other than with a weight of zero. */
bool
swr_fields_accepts(const char *accept, const char *type)
{
	for (const char *at = accept; *at != '\0'; at += *at == ',' ? 1 : 0)
	{
		bool is_named = swr_fields_starts_with(at, type);
		SwrSpan weight;

		at += strcspn(at, ";,");
		weight = read_parameter(&at, "q");
		if (is_named && (weight.len == 0 || (int) strspn(weight.bytes, "0.") < weight.len))
			return true;
		at += strcspn(at, ",");
	}
	return false;
}

static bool
lists_next(SwrSpan relations)
{
	int start = 0;

	for (int end = 0; end <= relations.len && relations.len > 0; end++)
		if (end == relations.len || strchr(SPACE ",", relations.bytes[end]) != NULL)
		{
			if (swr_span_is((SwrSpan){relations.bytes + start, end - start}, "next"))
				return true;
			start = end + 1;
		}
	return false;
}

/*
 * The target of the first link whose relation is "next".  One with an anchor is another resource's.
 */
SwrSpan
swr_fields_next_link(const char *link)
{
	const char *start;
	const char *end;

	while ((start = strchr(link, '<')) != NULL && (end = strchr(start, '>')) != NULL)
	{
		const char *parameters = end + 1;

		link = parameters;
		if (lists_next(read_parameter(&link, "rel")) &&
			read_parameter(&parameters, "anchor").len == 0)
			return (SwrSpan){start + 1, (int) (end - start) - 1};
	}
	return (SwrSpan){NULL, 0};
}
