/*
 * json.c
 *	  Applying a source's jsonpaths to a body.
 *
 * A path is 0 if it is not set. A predicate runs silently, so that it is just not true of a body of
 * another shape. Any other path would then stop at an error and return the matches so far, so for
 * those an error is a failure.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonpath.h"
#include "utils/memutils.h"

#include "base/catch.h"
#include "base/compat.h"
#include "base/failure.h"
#include "decode/json.h"

constexpr int ALL_MATCHES = PG_INT32_MAX;

static Datum
or_none(Jsonb *variables)
{
	static Datum empty = 0;

	if (variables != NULL)
		return JsonbPGetDatum(variables);

	if (empty == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		empty = DirectFunctionCall1(jsonb_in, CStringGetDatum("{}"));
		MemoryContextSwitchTo(caller);
	}
	return empty;
}

/* Returns each element as a jsonb of its own. */
static List *
elements_of(Jsonb *array)
{
	List *elements = NIL;

	for (uint32 i = 0; i < JB_ROOT_COUNT(array); i++)
		elements =
			lappend(elements, JsonbValueToJsonb(getIthJsonbValueFromContainer(&array->root, i)));
	return elements;
}

typedef struct PathQuery
{
	Datum path;
	Jsonb *json;
	Datum variables;
	bool silent;
	int limit; /* of the matches that are wanted */
	List *matches;
} PathQuery;

static List *
append_matches(List *matches, const List *values)
{
	const ListCell *cell;

	foreach(cell, values)
	{
		CHECK_FOR_INTERRUPTS();
		matches = lappend(matches, JsonbValueToJsonb(lfirst(cell)));
	}
	return matches;
}

/* Asking for the matches as one array would take them all apart, at many times their size. */
static void
run_query(void *arg)
{
	PathQuery *query = arg;
	Datum arguments[] = {JsonbPGetDatum(query->json), query->path, query->variables,
						 BoolGetDatum(query->silent)};
	FmgrInfo function = {
		.fn_addr = jsonb_path_query_tz, .fn_retset = true, .fn_mcxt = CurrentMemoryContext};
	ReturnSetInfo set = {.type = T_ReturnSetInfo,
						 .econtext = CreateStandaloneExprContext(),
						 .allowedModes = SFRM_ValuePerCall,
						 .returnMode = SFRM_ValuePerCall};

	LOCAL_FCINFO(call, lengthof(arguments));

	InitFunctionCallInfoData(*call, &function, lengthof(arguments), InvalidOid, NULL,
							 (Node *) &set);
	for (size_t i = 0; i < lengthof(arguments); i++)
		call->args[i] = (NullableDatum){arguments[i], false};
	while (list_length(query->matches) < query->limit)
	{
		Datum match = FunctionCallInvoke(call);

		if (set.isDone == ExprEndResult)
			break;
		query->matches = lappend(query->matches, DatumGetPointer(match));
		if (query->limit == ALL_MATCHES)
			query->matches = append_matches(query->matches, swr_compat_take_matches(&function));
		CHECK_FOR_INTERRUPTS();
	}
	FreeExprContext(set.econtext, true);
}

/* Returns the first two matches. */
static List *
silent_matches(Datum path, Jsonb *json)
{
	PathQuery query = {path, json, or_none(NULL), true, 2, NIL};

	run_query(&query);
	return query.matches;
}

static List *
strict_matches(const char *option, Datum path, Jsonb *json, Jsonb *variables, int limit)
{
	PathQuery query = {path, json, or_none(variables), false, limit, NIL};
	ErrorData *error = swr_catch_computation(run_query, &query);

	/* PostgreSQL's message may quote the body. */
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
		swr_failure_raise(
			"%s raises an error on the response (SQLSTATE %s): correct it, with swr_probe showing the body",
			option, unpack_sql_state(error->sqlerrcode));
	if (error != NULL)
		ReThrowError(error);
	return query.matches;
}

/* Returns all matches as one array.  PostgreSQL's own error is raised.  "variables" may be NULL. */
Jsonb *
swr_json_collect(Datum path, Jsonb *json, Jsonb *variables)
{
	return DatumGetJsonbP(DirectFunctionCall4(jsonb_path_query_array_tz, JsonbPGetDatum(json), path,
											  or_none(variables), BoolGetDatum(false)));
}

/*
 * Returns up to SWR_COUNTED_MATCHES.  "option" names the path in a failure.  "variables" may be
 * NULL.
 */
List *
swr_json_matches(const char *option, Datum path, Jsonb *json, Jsonb *variables)
{
	return strict_matches(option, path, json, variables, SWR_COUNTED_MATCHES);
}

/* For a path that may match one value at most. */
void
swr_json_refuse_several(const char *option, const List *matches)
{
	if (list_length(matches) > 1)
		swr_failure_raise("%s matches %d%s values in the response, rather than one", option,
						  list_length(matches),
						  list_length(matches) == SWR_COUNTED_MATCHES ? " or more" : "");
}

static JsonPathItem
last_step(Datum path)
{
	JsonPathItem item;
	JsonPathItem next;

	jspInit(&item, DatumGetJsonPathP(path));
	while (jspGetNext(&item, &next))
		item = next;
	return item;
}

/* Returns the matches, or the elements of the array if the path names the place of one. */
List *
swr_json_items(const char *option, Datum path, Jsonb *json, Jsonb *variables)
{
	List *matches = strict_matches(option, path, json, variables, ALL_MATCHES);
	JsonPathItem last = last_step(path);
	JsonPathItem from;
	JsonPathItem to;
	bool names_one = last.type == jpiRoot || last.type == jpiKey ||
					 (last.type == jpiIndexArray && last.content.array.nelems == 1 &&
					  !jspGetArraySubscript(&last, &from, &to, 0));

	return names_one && list_length(matches) == 1 && swr_json_is_array(linitial(matches))
			   ? elements_of(linitial(matches))
			   : matches;
}

/* "json" may be NULL.  A predicate that ends in a filter is true if anything passes that. */
bool
swr_json_is_true(Datum predicate, Jsonb *json)
{
	List *matches = predicate != 0 && json != NULL ? silent_matches(predicate, json) : NIL;
	JsonbValue value;

	if (matches == NIL || last_step(predicate).type == jpiFilter)
		return matches != NIL;
	return list_length(matches) == 1 &&
		   JsonbExtractScalar(&((Jsonb *) linitial(matches))->root, &value) &&
		   value.type == jbvBool && value.val.boolean;
}

/* Whether the path reaches an array, rather than a value that lax mode treats as one. */
bool
swr_json_reaches_array(Datum path, Jsonb *json)
{
	JsonPath *strict = (JsonPath *) PG_DETOAST_DATUM_COPY(path);
	List *matches;

	strict->header &= ~JSONPATH_LAX;
	matches = silent_matches(PointerGetDatum(strict), json);
	return matches != NIL &&
		   (last_step(path).type == jpiAnyArray || swr_json_is_array(linitial(matches)));
}

/* Returns NULL if nothing matches. */
Jsonb *
swr_json_extract(Datum path, Jsonb *json)
{
	List *matches = path != 0 ? swr_json_matches("extract", path, json, NULL) : list_make1(json);

	swr_json_refuse_several("extract", matches);
	return matches != NIL ? linitial(matches) : NULL;
}

/* The type of the result is jbvBinary for an array or an object. */
JsonbValue
swr_json_scalar(Jsonb *json)
{
	JsonbValue value;

	if (!JsonbExtractScalar(&json->root, &value))
		value.type = jbvBinary;
	return value;
}

static char *
scalar_text(const JsonbValue *value)
{
	if (value != NULL && value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value != NULL && value->type == jbvNumeric)
		return DatumGetCString(
			DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	return NULL;
}

/* These two give the text of a string or a number, and NULL for anything else. */
char *
swr_json_as_text(Jsonb *json)
{
	JsonbValue value;

	return JsonbExtractScalar(&json->root, &value) ? scalar_text(&value) : NULL;
}

char *
swr_json_member(Jsonb *object, const char *name)
{
	return scalar_text(swr_json_find(object, name));
}

/* Returns NULL unless "object" is one, and has this member. */
JsonbValue *
swr_json_find(Jsonb *object, const char *name)
{
	if (object == NULL || !JB_ROOT_IS_OBJECT(object))
		return NULL;
	return getKeyJsonValueFromContainer(&object->root, name, (int) strlen(name), NULL);
}

Jsonb *
swr_json_string(const char *text)
{
	JsonbValue value = {.type = jbvString};

	value.val.string.val = unconstify(char *, text);
	value.val.string.len = (int) strlen(text);
	return JsonbValueToJsonb(&value);
}

Jsonb *
swr_json_null(void)
{
	JsonbValue value = {.type = jbvNull};

	return JsonbValueToJsonb(&value);
}

/* Returns one array with the elements of all, which are given as SwrBlob. */
Jsonb *
swr_json_join(const List *arrays)
{
	JsonbParseState *state = NULL;
	const ListCell *cell;

	pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach(cell, arrays)
	{
		Jsonb *array = (Jsonb *) swr_file_load(lfirst(cell));

		for (uint32 i = 0; i < JB_ROOT_COUNT(array); i++)
			pushJsonbValue(&state, WJB_ELEM, getIthJsonbValueFromContainer(&array->root, i));
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL));
}
