/*
 * path.c
 *	  What can be told of a jsonpath without running it.
 *
 * PostgreSQL looks for interrupts at each step of a path, but not while it compares the values on
 * the two sides of an operator, or multiplies or divides two long numbers. In lax mode, any side
 * that is not a constant may have many values.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonpath.h"

#include "decode/path.h"

/* Comparing each value of a body of this size with each other one takes about 10 ms. */
constexpr int SAFE_BYTES_IF_QUADRATIC = 2048;

typedef struct Findings
{
	bool compares_many;
	bool descends;	 /* by .** */
	List *variables; /* their names */
} Findings;

static void inspect(JsonPathItem item, Findings *findings);

static bool
is_constant(const JsonPathItem *item)
{
	return !jspHasNext(item) &&
		   (item->type == jpiNull || item->type == jpiString || item->type == jpiNumeric ||
			item->type == jpiBool || item->type == jpiVariable);
}

static void
inspect_operands(JsonPathItem *item, bool compares, Findings *findings)
{
	JsonPathItem left;
	JsonPathItem right;

	jspGetLeftArg(item, &left);
	jspGetRightArg(item, &right);
	findings->compares_many |= compares && !is_constant(&left) && !is_constant(&right);
	inspect(left, findings);
	inspect(right, findings);
}

static void
inspect_subscripts(JsonPathItem *item, Findings *findings)
{
	JsonPathItem from;
	JsonPathItem to;

	for (int i = 0; i < item->content.array.nelems; i++)
	{
		if (jspGetArraySubscript(item, &from, &to, i))
			inspect(to, findings);
		inspect(from, findings);
	}
}

static void
inspect(JsonPathItem item, Findings *findings)
{
	JsonPathItem inner;

	check_stack_depth();
	switch (item.type)
	{
		case jpiEqual:
		case jpiNotEqual:
		case jpiLess:
		case jpiGreater:
		case jpiLessOrEqual:
		case jpiGreaterOrEqual:
		case jpiMul:
		case jpiDiv:
		case jpiMod:
			inspect_operands(&item, true, findings);
			break;
		case jpiAnd:
		case jpiOr:
		case jpiAdd:
		case jpiSub:
		case jpiStartsWith:
			inspect_operands(&item, false, findings);
			break;
		case jpiNot:
		case jpiIsUnknown:
		case jpiPlus:
		case jpiMinus:
		case jpiFilter:
		case jpiExists:
			jspGetArg(&item, &inner);
			inspect(inner, findings);
			break;
		case jpiLikeRegex:
			jspInitByBuffer(&inner, item.base, item.content.like_regex.expr);
			inspect(inner, findings);
			break;
		case jpiIndexArray:
			inspect_subscripts(&item, findings);
			break;
		case jpiVariable:
			findings->variables = lappend(findings->variables, jspGetString(&item, NULL));
			break;
		default:
			findings->descends |= item.type == jpiAny;
	}
	if (jspGetNext(&item, &inner))
		inspect(inner, findings);
}

static Findings
findings_of(Datum path)
{
	Findings findings = {};
	JsonPathItem first;

	jspInit(&first, DatumGetJsonPathP(path));
	inspect(first, &findings);
	return findings;
}

/*
 * Returns the size of the largest body on which the path is sure to heed an interrupt in good time.
 * One that compares each value with each other one in one go may have multiplied them first.
 */
int64
swr_path_safe_bytes(Datum path)
{
	Findings findings = findings_of(path);

	return !findings.compares_many ? PG_INT64_MAX : findings.descends ? 0 : SAFE_BYTES_IF_QUADRATIC;
}

/* Returns the names of the variables that the path uses, as strings. */
List *
swr_path_variables(Datum path)
{
	return findings_of(path).variables;
}

/* Returns the length of the string or the parenthesis that "text" starts with, or else 1. */
static int
length_of_term(const char *text)
{
	int len = 1;

	check_stack_depth();
	if (text[0] != '"' && text[0] != '(')
		return 1;
	while (text[len] != (text[0] == '"' ? '"' : ')'))
		len += text[0] == '(' ? length_of_term(text + len) : text[len] == '\\' ? 2 : 1;
	return len + 1;
}

/*
 * A filter takes an error in its condition, such as comparing a number with a string, for false.
 * This returns a path whose filters take it for true instead, or 0 if the path has none.
 */
Datum
swr_path_passing_unknown(Datum path)
{
	const char *text = DatumGetCString(DirectFunctionCall1(jsonpath_out, path));
	StringInfoData changed;

	initStringInfo(&changed);
	for (const char *at = text; *at != '\0';)
	{
		int len = at[0] == '?' ? length_of_term(at + 1) + 1 : at[0] == '"' ? length_of_term(at) : 1;

		if (at[0] == '?')
			appendStringInfo(&changed, "?(%.*s || %.*s is unknown)", len - 1, at + 1, len - 1,
							 at + 1);
		else
			appendBinaryStringInfo(&changed, at, len);
		at += len;
	}
	return strcmp(changed.data, text) != 0
			   ? DirectFunctionCall1(jsonpath_in, CStringGetDatum(changed.data))
			   : 0;
}
