/*
 * rows.c
 *	  From a payload to the rows of a mirror.
 *
 * Converting a value can run a user's code, in a domain's constraint, so this runs as the table's
 * owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/failure.h"
#include "base/sandbox.h"
#include "base/settings.h"
#include "decode/json.h"
#include "mirror/rows.h"

typedef struct Making
{
	SwrLayout *layout;
	const SwrRecord *record;
	Jsonb *variables;
	const char **column; /* set to the name of the one that is being worked on */

	/* The row so far, with hashes of its identity and of all of it. */
	Datum *datums;
	bool *nulls;
	uint64 identity;
	uint64 content;
} Making;

/* An item that has been added. */
typedef struct Seen
{
	uint64 identity;
	uint64 content;
} Seen;

static JsonbValue
string_or_null(SwrSpan text)
{
	JsonbValue value = {.type = text.len > 0 ? jbvString : jbvNull};

	value.val.string.val = unconstify(char *, text.bytes);
	value.val.string.len = text.len;
	return value;
}

/* Returns false if there is no such variable.  A part that the id lacks is null. */
static bool
find_variable(const char *name, const SwrSource *source, const SwrRecord *record, JsonbValue *value)
{
	int part = swr_id_find_part(&source->id_format, swr_span_of(name));
	const int utc = 0;
	SwrId id = {};

	if (strcmp(name, "fetched_at") == 0)
	{
		*value = string_or_null(swr_span_of(JsonEncodeDateTime(
			NULL, TimestampTzGetDatum(record->fetched_at), TIMESTAMPTZOID, &utc)));
		return true;
	}
	if (swr_source_split_id(source, &record->key, &id) != NULL)
		memset(id.parts, 0, sizeof(id.parts));
	*value = string_or_null(part >= 0 ? id.parts[part] : id.whole);
	return part >= 0 || strcmp(name, "id") == 0;
}

static void
push_member(JsonbParseState **state, const char *name, JsonbValue *value)
{
	JsonbValue key = string_or_null(swr_span_of(name));

	pushJsonbValue(state, WJB_KEY, &key);
	pushJsonbValue(state, WJB_VALUE, value);
}

/* Returns NULL if the paths use none. */
static Jsonb *
variables_of(const SwrLayout *layout, const SwrSource *source, const SwrRecord *record)
{
	JsonbParseState *state = NULL;
	const ListCell *cell;

	if (layout->variables == NIL)
		return NULL;
	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	foreach(cell, layout->variables)
	{
		JsonbValue value;

		if (!find_variable(lfirst(cell), source, record, &value))
			swr_layout_refuse(
				"a jsonpath uses $%s, which is not $fetched_at, $id or a part of id_format",
				(char *) lfirst(cell));
		push_member(&state, lfirst(cell), &value);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

void
swr_rows_check_variables(const SwrLayout *layout, const SwrSource *source)
{
	SwrRecord any = {swr_key_from_string(psprintf("%s:", source->name)), NULL, 0};

	variables_of(layout, source, &any);
}

/*
 * Whether a lone match is one element of an array, rather than all of it in JSON's or SQL's form.
 */
static bool
is_element(const SwrMappedColumn *column, const JsonbValue *match)
{
	if (match->type == jbvString)
		return !column->names_one || match->val.string.len == 0 || match->val.string.val[0] != '{';
	return match->type == jbvBinary ? !JsonContainerIsArray(match->val.binary.data)
									: match->type != jbvNull;
}

/* Returns the column's value as the one member of an object. */
static Jsonb *
match(const Making *making, const SwrMappedColumn *column, Jsonb *item)
{
	Jsonb *matches = swr_json_collect(column->path, item, making->variables);
	JsonbValue *first = getIthJsonbValueFromContainer(&matches->root, 0);
	JsonbValue value = first != NULL ? *first : (JsonbValue){.type = jbvNull};
	JsonbParseState *state = NULL;

	if (JB_ROOT_COUNT(matches) > 1 && !column->takes_several)
		swr_failure_raise("its jsonpath matches %u values, rather than one",
						  JB_ROOT_COUNT(matches));
	if (JB_ROOT_COUNT(matches) > 1 || (column->is_array && is_element(column, &value)))
	{
		value.type = jbvBinary;
		value.val.binary.data = &matches->root;
		value.val.binary.len = (int) (VARSIZE(matches) - VARHDRSZ);
	}
	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	push_member(&state, "v", &value);
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

static Datum
convert(SwrMappedColumn *column, Jsonb *object, bool *null)
{
	HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(FunctionCall2(
							   &column->populate, column->empty, JsonbPGetDatum(object)))};

	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	return heap_getattr(&tuple, 1, column->desc, null);
}

static uint64
extend_hash(uint64 hash, const Jsonb *value)
{
	return hash_bytes_extended((const unsigned char *) value, (int) VARSIZE(value), hash);
}

static void
make_row(Making *making, Jsonb *item)
{
	making->identity = 0;
	making->content = 0;
	for (int i = 0; i < making->layout->ncolumns; i++)
	{
		SwrMappedColumn *column = &making->layout->columns[i];
		Jsonb *value;

		*making->column = column->name;
		value = match(making, column, item);
		making->datums[i + 1] = convert(column, value, &making->nulls[i + 1]);
		if (making->layout->mirror->items != 0)
			making->content = extend_hash(making->content, value);
		if (column->identifies)
			making->identity = extend_hash(making->identity, value);
	}
	*making->column = NULL;
}

/* A null in a list is no item. */
static List *
items_of(const Making *making)
{
	Datum path = making->layout->mirror->items;
	List *items = NIL;
	List *matches;
	ListCell *cell;

	if (path == 0)
		return list_make1(making->record->payload);
	matches = swr_json_items("items", path, making->record->payload, making->variables);
	foreach(cell, matches)
		if (swr_json_scalar(lfirst(cell)).type != jbvNull)
			items = lappend(items, lfirst(cell));
	return items;
}

/* A list that has shifted between its pages repeats an item. */
static bool
is_repeated(HTAB *added, const Making *making)
{
	bool found;
	Seen *seen = hash_search(added, &making->identity, HASH_ENTER, &found);

	if (found && seen->content != making->content)
		swr_failure_raise("two different items have the same primary key");
	seen->content = making->content;
	return found;
}

static void
add_items(Tuplestorestate *rows, Making *making)
{
	List *items = items_of(making);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_item = AllocSetContextCreate(caller, "swr item", ALLOCSET_DEFAULT_SIZES);
	HASHCTL shape = {.keysize = sizeof(uint64), .entrysize = sizeof(Seen), .hcxt = caller};
	HTAB *added = hash_create("swr items", list_length(items) + 1, &shape,
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	ListCell *cell;

	MemoryContextSwitchTo(per_item);
	foreach(cell, items)
	{
		CHECK_FOR_INTERRUPTS();
		make_row(making, lfirst(cell));
		if (!is_repeated(added, making))
			tuplestore_putvalues(rows, making->layout->desc, making->datums, making->nulls);
		MemoryContextReset(per_item);
	}
	MemoryContextSwitchTo(caller);
}

static void
run_paths(void *arg)
{
	const Making *making = arg;
	List *items = items_of(making);
	ListCell *cell;

	MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "swr item", ALLOCSET_DEFAULT_SIZES));
	foreach(cell, items)
	{
		for (int i = 0; i < making->layout->ncolumns; i++)
			swr_json_collect(making->layout->columns[i].path, lfirst(cell), making->variables);
		MemoryContextReset(CurrentMemoryContext);
	}
}

/*
 * Some jsonpaths heed no interrupt, or hoard memory.  They are run here only once they have ended
 * in a sandbox.  If they have raised an error there, they raise it again.
 */
static void
rehearse(Making *making)
{
	SwrSandboxEnd end = swr_sandbox_run(run_paths, making, (int64) swr_max_body_memory * 1024);

	CHECK_FOR_INTERRUPTS();
	if (end == SWR_SANDBOX_INTERRUPTED)
		ereport(ERROR, (errcode(ERRCODE_TRANSACTION_ROLLBACK),
						errmsg("could not try the jsonpaths in a child process")));
	if (end != SWR_SANDBOX_DONE && end != SWR_SANDBOX_FAILED)
		swr_failure_raise("its jsonpaths take more than %d seconds or swr.max_body_memory",
						  SWR_SANDBOX_SECONDS);
}

/*
 * On an error, "*column" names the column that it concerns, if any.  The caller resets the memory.
 */
void
swr_rows_add(Tuplestorestate *rows, SwrLayout *layout, const SwrSource *source,
			 const SwrRecord *record, const char **column)
{
	Making making = {layout,
					 record,
					 variables_of(layout, source, record),
					 column,
					 palloc(sizeof(Datum) * layout->desc->natts),
					 palloc0(sizeof(bool) * layout->desc->natts),
					 0,
					 0};

	making.datums[0] = swr_key_datum(&record->key);
	if (VARSIZE(record->payload) > layout->safe_bytes)
		rehearse(&making);
	if (layout->mirror->items != 0)
		add_items(rows, &making);
	else
	{
		make_row(&making, record->payload);
		tuplestore_putvalues(rows, layout->desc, making.datums, making.nulls);
	}
}
