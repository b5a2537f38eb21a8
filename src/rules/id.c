/*
 * id.c
 *	  An id_format, and the splitting of an id into its parts.
 *
 * The text between two parts of a format is a separator. An id may have no more separators than its
 * format, since it could otherwise be split in two ways. A part holds one either by a backslash
 * before it, or by being written {+name} in the format.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "rules/id.h"

#define NAME_START "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

/*
 * Returns the name in the "{name}", "{+name}" or "{name?}" that "text" starts with, and sets "*len"
 * to the length of all that.  The name is empty if it starts with none.
 */
SwrSpan
swr_id_placeholder(const char *text, int *len)
{
	const char *name;
	const char *end;
	size_t letters;

	*len = 0;
	if (text[0] != '{')
		return (SwrSpan){text, 0};
	name = text[1] == '+' ? text + 2 : text + 1;
	letters = strspn(name, NAME_START) > 0 ? strspn(name, NAME_START "0123456789") : 0;
	end = name + letters + (name[letters] == '?' ? 1 : 0);
	*len = (int) (end - text) + 1;
	return (SwrSpan){name, *end == '}' ? (int) letters : 0};
}

/* -1 if there is none of that name. */
int
swr_id_find_part(const SwrIdFormat *format, SwrSpan name)
{
	for (int i = 0; i < format->nparts; i++)
		if (swr_span_equal(format->names[i], name))
			return i;
	return -1;
}

const char *
swr_id_parse_format(const char *text, SwrIdFormat *format)
{
	format->nparts = 0;
	format->nrequired = 0;
	format->is_open = false;
	format->free_part = -1;
	for (;;)
	{
		SwrSpan literal = {text, (int) strcspn(text, "{}")};
		int len;
		SwrSpan name = swr_id_placeholder(text + literal.len, &len);
		bool is_optional = name.len > 0 && name.bytes[name.len] == '?';

		format->literals[format->nparts] = literal;
		if (text[literal.len] == '\0')
			return format->nparts == 0 ? "it names no part" : NULL;
		if (name.len == 0)
			return "braces must enclose a name of letters, digits and underscores";
		if (format->nparts > 0 && literal.len == 0)
			return "two parts have nothing between them";
		if (swr_id_find_part(format, name) >= 0)
			return "two parts have the same name";
		if (swr_span_equal(name, swr_span_of("ids")))
			return "a part cannot be named ids";
		if (format->nparts == SWR_MAX_PARTS)
			return "it has more than " CppAsString2(SWR_MAX_PARTS) " parts";
		if (name.bytes[-1] == '+' && format->free_part >= 0)
			return "only one part can be written with a plus";
		if (!is_optional && format->nrequired < format->nparts)
			return "only the last parts can be optional";
		if (is_optional && format->free_part >= 0)
			return "an optional part cannot follow one that is written with a plus";
		format->nrequired += is_optional ? 0 : 1;
		if (name.bytes[-1] == '+')
			format->free_part = format->nparts;
		format->names[format->nparts++] = name;
		text += literal.len + len;
	}
}

static bool
stands_at(SwrSpan whole, int at, SwrSpan literal)
{
	return at <= whole.len - literal.len &&
		   memcmp(whole.bytes + at, literal.bytes, literal.len) == 0;
}

static bool
is_dots(SwrSpan text)
{
	return text.len > 0 && text.len <= 2 && memcmp(text.bytes, "..", text.len) == 0;
}

/* Whether a path has a segment "." or "..", with which it could leave its place in a URL. */
bool
swr_id_has_dot_segment(SwrSpan path)
{
	int start = 0;

	for (int end = 0; end <= path.len; end++)
		if (end == path.len || path.bytes[end] == '/')
		{
			if (is_dots((SwrSpan){path.bytes + start, end - start}))
				return true;
			start = end + 1;
		}
	return false;
}

static bool
is_separator_at(const SwrIdFormat *format, SwrSpan text, int at)
{
	for (int i = 1; i < format->nparts; i++)
		if (stands_at(text, at, format->literals[i]))
			return true;
	return false;
}

/*
 * Whether the separator after a part stands at this place, and not also a little further on, as
 * "--" does in "a---b".  That is in order only where the next part is absent.
 */
static bool
ends_part(const SwrIdFormat *format, int part, SwrSpan text, int at)
{
	SwrSpan separator = format->literals[part + 1];

	if (part == format->nparts - 1 || !stands_at(text, at, separator))
		return false;
	if (part + 1 >= format->nrequired && part + 2 < format->nparts &&
		stands_at(text, at + separator.len, format->literals[part + 2]))
		return true;
	for (int shift = 1; shift < separator.len; shift++)
		if (stands_at(text, at + shift, separator))
			return false;
	return true;
}

/* Splits "text" into the parts from "part" on, which keep their escapes.  False if it cannot. */
static bool
split_from(const SwrIdFormat *format, int part, SwrSpan text, SwrId *id)
{
	SwrSpan after = format->literals[part + 1];

	bool may_end = part >= format->nrequired - 1;

	for (int end = 0; end <= text.len; end++)
	{
		bool is_separator = is_separator_at(format, text, end);

		if (end == text.len
				? may_end
				: ends_part(format, part, text, end) &&
					  split_from(
						  format, part + 1,
						  (SwrSpan){text.bytes + end + after.len, text.len - end - after.len}, id))
		{
			id->parts[part] = (SwrSpan){text.bytes, end};
			/* An absent part is written without its separator, unless a later one is there. */
			return end > 0 || end < text.len || part == 0 || part < format->nrequired;
		}
		if (is_separator && part != format->free_part)
			break;
		end += end < text.len && text.bytes[end] == '\\';
	}
	return false;
}

static bool
has_too_few_separators(const SwrIdFormat *format, SwrSpan text)
{
	int separators = 0;

	for (int at = 0; at < text.len; at++)
		separators += is_separator_at(format, text, at);
	return separators < format->nrequired - 1;
}

static SwrSpan
unescaped(SwrSpan text)
{
	char *plain;
	int len = 0;

	if (memchr(text.bytes, '\\', text.len) == NULL)
		return text;
	plain = palloc(text.len);
	for (int i = 0; i < text.len; i++)
	{
		i += text.bytes[i] == '\\' && i + 1 < text.len;
		plain[len++] = text.bytes[i];
	}
	return (SwrSpan){plain, len};
}

const char *
swr_id_split(const SwrIdFormat *format, SwrSpan whole, SwrId *id)
{
	SwrSpan prefix = format->literals[0];
	SwrSpan suffix = format->literals[format->nparts];
	SwrSpan inner;

	id->whole = whole;
	for (int i = format->nrequired; i < format->nparts; i++)
		id->parts[i] = (SwrSpan){"", 0};
	if (whole.len < prefix.len + suffix.len || !stands_at(whole, 0, prefix) ||
		!stands_at(whole, whole.len - suffix.len, suffix))
		return "it does not fit id_format";
	inner = (SwrSpan){whole.bytes + prefix.len, whole.len - prefix.len - suffix.len};
	id->parts[0] = inner;
	if (format->nparts > 1)
	{
		if (!split_from(format, 0, inner, id))
			return has_too_few_separators(format, inner)
					   ? "it does not fit id_format"
					   : "it does not fit id_format: a separator within a part needs a backslash before it, or the part written as {+name} in id_format";
		id->whole = unescaped(whole);
	}
	for (int i = 0; i < format->nparts; i++)
	{
		if (format->nparts > 1)
			id->parts[i] = unescaped(id->parts[i]);
		if ((id->parts[i].len == 0 && i < format->nrequired) || is_dots(id->parts[i]))
			return "a part is empty, \".\" or \"..\"";
	}
	return NULL;
}

/* An id ends with its last part that is present. */
static int
count_parts(const SwrIdFormat *format, const SwrSpan *parts)
{
	int count = format->nparts;

	while (count > Max(format->nrequired, 1) && parts[count - 1].len == 0)
		count--;
	return count;
}

/* Returns the id without the parts whose bits are set, and without their separators. */
SwrSpan
swr_id_without(const SwrIdFormat *format, const SwrId *id, uint32 parts)
{
	bool is_first = true;
	StringInfoData rest;
	SwrSpan own;

	if (parts == 0)
		return id->whole;
	initStringInfo(&rest);
	for (int i = 0; i < count_parts(format, id->parts); i++)
	{
		if (parts & (1U << i))
			continue;
		if (i == 0 || !is_first)
			appendBinaryStringInfo(&rest, format->literals[i].bytes, format->literals[i].len);
		appendBinaryStringInfo(&rest, id->parts[i].bytes, id->parts[i].len);
		is_first = false;
	}
	if (!(parts & (1U << (format->nparts - 1))))
		appendBinaryStringInfo(&rest, format->literals[format->nparts].bytes,
							   format->literals[format->nparts].len);
	own = rest.len > 0 ? (SwrSpan){pnstrdup(rest.data, rest.len), rest.len} : id->whole;
	pfree(rest.data);
	return own;
}

static bool
is_of_separator(const SwrIdFormat *format, char byte)
{
	for (int i = 1; i < format->nparts; i++)
		if (format->literals[i].bytes[0] == byte ||
			(!IS_HIGHBIT_SET(byte) &&
			 memchr(format->literals[i].bytes, byte, format->literals[i].len) != NULL))
			return true;
	return false;
}

/*
 * With "thoroughly", any character of a separator is escaped, and not only where a whole one
 * stands.
 */
static char *
join(const SwrIdFormat *format, const SwrSpan *parts, bool thoroughly)
{
	int count = count_parts(format, parts);
	StringInfoData id;

	initStringInfo(&id);
	for (int i = 0; i < count; i++)
	{
		appendBinaryStringInfo(&id, format->literals[i].bytes, format->literals[i].len);
		for (int at = 0; at < parts[i].len; at++)
		{
			char byte = parts[i].bytes[at];

			if (format->nparts > 1 &&
				(byte == '\\' ||
				 (thoroughly ? is_of_separator(format, byte)
							 : i != format->free_part && is_separator_at(format, parts[i], at))))
				appendStringInfoChar(&id, '\\');
			appendStringInfoChar(&id, byte);
		}
	}
	appendBinaryStringInfo(&id, format->literals[format->nparts].bytes,
						   format->literals[format->nparts].len);
	return id.data;
}

/* Returns the id that splits into these parts, with as few escapes as will do. */
char *
swr_id_join(const SwrIdFormat *format, const SwrSpan *parts)
{
	char *plain = join(format, parts, false);
	SwrId id;
	bool holds = swr_id_split(format, swr_span_of(plain), &id) == NULL;

	for (int i = 0; i < format->nparts && holds; i++)
		holds = swr_span_equal(id.parts[i], parts[i]);
	return holds ? plain : join(format, parts, true);
}
