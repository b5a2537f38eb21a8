/*
 * layout.c
 *	  How a mirror's mapping fits its table.
 *
 * The same code checks a mapping when it is given and works it out later, since the table may be
 * altered at any time. The result is kept until then. Nothing here runs a user's code.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/jsonb.h"
#include "utils/jsonpath.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/catch.h"
#include "decode/path.h"
#include "mirror/layout.h"
#include "table/schema.h"

/* A filter that looks through one list for each item of another hoards up to 100 MB on this. */
constexpr int64 SAFE_BYTES_IF_FILTERED = 32 * 1024;

static dlist_head layouts = DLIST_STATIC_INIT(layouts);

static void
table_changed([[maybe_unused]] Datum arg, Oid table)
{
	dlist_iter iter;

	dlist_foreach(iter, &layouts)
	{
		SwrLayout *layout = dlist_container(SwrLayout, node, iter.cur);

		layout->is_outdated |=
			!OidIsValid(table) || table == layout->table || layout->has_users_types;
	}
}

static void
schema_changed(Datum arg, [[maybe_unused]] int cache, [[maybe_unused]] uint32 hash)
{
	table_changed(arg, InvalidOid);
}

void
swr_layout_init(void)
{
	CacheRegisterRelcacheCallback(table_changed, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, schema_changed, (Datum) 0);
}

static void
release(void *arg)
{
	SwrLayout *layout = arg;

	dlist_delete(&layout->node);
	if (layout->deletion != NULL)
		SPI_freeplan(layout->deletion);
	if (layout->merge != NULL)
		SPI_freeplan(layout->merge);
}

/* A lock does not keep one table's trigger from dropping another. */
char *
swr_layout_table_name(Oid table)
{
	const char *name = get_rel_name(table);

	if (name == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", table)));
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)), name);
}

/* An unlogged table would lose its rows in a crash, and a temporary one is closed to the worker. */
static void
describe_table(SwrLayout *layout, Relation rel)
{
	Form_pg_class form = rel->rd_rel;

	layout->name = swr_layout_table_name(RelationGetRelid(rel));
	layout->is_partitioned = form->relkind == RELKIND_PARTITIONED_TABLE;
	if ((form->relkind != RELKIND_RELATION && !layout->is_partitioned) ||
		form->relpersistence != RELPERSISTENCE_PERMANENT)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("it must be a table that is neither temporary nor unlogged")));
	if (strcmp(get_namespace_name(form->relnamespace), "swr") == 0)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("it must not be in schema swr")));
}

static Form_pg_attribute
find_column(Relation rel, const char *name)
{
	int number = SPI_fnumber(RelationGetDescr(rel), name);

	if (number <= 0)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("column \"%s\" does not exist", name)));
	return TupleDescAttr(RelationGetDescr(rel), number - 1);
}

static void
describe_key(SwrLayout *layout, Relation rel)
{
	Form_pg_attribute key = find_column(rel, "key");
	Oid type = getBaseType(key->atttypid);

	if ((type != TEXTOID && type != VARCHAROID) ||
		!get_collation_isdeterministic(key->attcollation))
		swr_layout_refuse("column \"key\" must be of type text, with a deterministic collation");
	TupleDescInitEntry(layout->desc, 1, "key", TEXTOID, -1, 0);
	TupleDescInitEntryCollation(layout->desc, 1, key->attcollation);
}

static void
parse_path(void *arg)
{
	Datum *path = arg;

	*path = DirectFunctionCall1(jsonpath_in, *path);
}

static Datum
path_of(const char *column, const JsonbValue *text)
{
	const ErrorData *error;
	Datum path;

	if (text->type != jbvString)
		swr_layout_refuse("the jsonpath for column \"%s\" must be a string", column);
	path = CStringGetDatum(pnstrdup(text->val.string.val, text->val.string.len));
	error = swr_catch_computation(parse_path, &path);
	if (error != NULL)
		swr_layout_refuse("invalid jsonpath for column \"%s\": %s", column, error->message);
	return path;
}

static bool
is_member_step(const JsonPathItem *step)
{
	return step->type == jpiRoot || step->type == jpiKey;
}

static bool
is_no_filter(const JsonPathItem *step)
{
	return step->type != jpiFilter;
}

static bool
has_only(Datum path, bool (*is_wanted)(const JsonPathItem *step))
{
	JsonPathItem step;
	JsonPathItem next;

	for (jspInit(&step, DatumGetJsonPathP(path)); is_wanted(&step); step = next)
		if (!jspGetNext(&step, &next))
			return true;
	return false;
}

static void
note_path(SwrLayout *layout, Datum path)
{
	int64 safe_bytes = swr_path_safe_bytes(path);

	if (!has_only(path, is_no_filter))
		safe_bytes = Min(safe_bytes, SAFE_BYTES_IF_FILTERED);
	layout->safe_bytes = Min(layout->safe_bytes, safe_bytes);
	layout->variables = list_concat(layout->variables, swr_path_variables(path));
}

/* The function learns the record's type from its first argument. */
static void
prepare_conversion(SwrMappedColumn *column, Form_pg_attribute attribute)
{
	List *arguments = list_make2(makeNullConst(RECORDOID, -1, InvalidOid),
								 makeNullConst(JSONBOID, -1, InvalidOid));
	Datum nothing = 0;
	bool null = true;

	column->desc = CreateTemplateTupleDesc(1);
	TupleDescInitEntry(column->desc, 1, "v", attribute->atttypid, attribute->atttypmod, 0);
	column->empty =
		HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(column->desc), &nothing, &null));
	fmgr_info(F_JSONB_POPULATE_RECORD, &column->populate);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_JSONB_POPULATE_RECORD, RECORDOID, arguments,
											 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   &column->populate);
}

static void
add_column(SwrLayout *layout, Relation rel, const char *name, const JsonbValue *path)
{
	Form_pg_attribute attribute = find_column(rel, name);
	SwrMappedColumn *column = &layout->columns[layout->ncolumns++];
	AttrNumber place = (AttrNumber) (layout->ncolumns + 1);
	Oid type = getBaseType(attribute->atttypid);

	if (strcmp(name, "key") == 0 || attribute->attgenerated != '\0' ||
		attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS)
		swr_layout_refuse("column \"%s\" is filled by %s, so it cannot be mapped", name,
						  strcmp(name, "key") == 0 ? "swr" : "the table");
	column->name = name;
	column->path = path_of(name, path);
	column->is_array = type_is_array(type);
	column->names_one = has_only(column->path, is_member_step);
	layout->has_users_types |= attribute->atttypid >= FirstNormalObjectId;
	column->takes_several = column->is_array || type == JSONBOID || type == JSONOID;
	note_path(layout, column->path);
	prepare_conversion(column, attribute);
	TupleDescInitEntry(layout->desc, place, name, attribute->atttypid, attribute->atttypmod, 0);
	TupleDescInitEntryCollation(layout->desc, place, attribute->attcollation);
}

static void
describe_columns(SwrLayout *layout, Relation rel)
{
	Jsonb *paths = DatumGetJsonbP(layout->mirror->paths);
	JsonbIterator *iterator = JsonbIteratorInit(&paths->root);
	JsonbValue name;
	JsonbValue path;

	if (JsonbIteratorNext(&iterator, &name, true) != WJB_BEGIN_OBJECT ||
		JB_ROOT_COUNT(paths) >= MaxHeapAttributeNumber)
		swr_layout_refuse(
			"columns must be a JSON object of the table's columns and their jsonpaths");
	layout->columns = palloc0(sizeof(SwrMappedColumn) * JB_ROOT_COUNT(paths));
	layout->desc = CreateTemplateTupleDesc((int) JB_ROOT_COUNT(paths) + 1);
	describe_key(layout, rel);
	while (JsonbIteratorNext(&iterator, &name, true) == WJB_KEY)
	{
		JsonbIteratorNext(&iterator, &path, true);
		add_column(layout, rel, pnstrdup(name.val.string.val, name.val.string.len), &path);
	}
}

static void
mark_identifying(SwrLayout *layout, const char *name)
{
	int place = SPI_fnumber(layout->desc, name);

	if (place <= 0)
		swr_layout_refuse(
			"column \"%s\" must be mapped, since the primary key tells the items apart", name);
	layout->columns[place - 2].identifies = true;
}

/* A record's row is told by its key alone, and an item's by the whole primary key. */
static void
describe_identity(SwrLayout *layout, Relation rel)
{
	Oid oid = swr_compat_primary_key(rel);
	Relation index = OidIsValid(oid) ? index_open(oid, AccessShareLock) : NULL;
	int count = index != NULL ? IndexRelationGetNumberOfKeyAttributes(index) : 0;
	bool has_key = false;
	StringInfoData same;

	initStringInfo(&same);
	appendStringInfoString(&same, "t.key OPERATOR(pg_catalog.=) s.key");
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(rel), index->rd_index->indkey.values[i] - 1);
		const char *name = NameStr(column->attname);
		Oid type = index->rd_opcintype[i];

		has_key |= strcmp(name, "key") == 0;
		if (strcmp(name, "key") == 0 || layout->mirror->items == 0)
			continue;
		mark_identifying(layout, name);
		appendStringInfoString(&same, " AND ");
		generate_operator_clause(
			&same, psprintf("t.%s", quote_identifier(name)), column->atttypid,
			get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber),
			psprintf("s.%s", quote_identifier(name)), column->atttypid);
	}
	if (!has_key)
		swr_layout_refuse(
			"it must have a primary key that is not deferrable, with column \"key\" in it");
	index_close(index, NoLock);
	layout->same_row = same.data;
}

static SwrLayout *
build(const SwrMirror *mirror)
{
	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "swr mirror", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SwrLayout *layout = palloc(sizeof(SwrLayout));
	Relation rel = relation_open(mirror->target, NoLock);

	*layout = (SwrLayout){mirror, mirror->target, .safe_bytes = PG_INT64_MAX, .context = context,
						  .release = {release, layout, NULL}};
	dlist_push_head(&layouts, &layout->node);
	MemoryContextRegisterResetCallback(context, &layout->release);
	describe_table(layout, rel);
	describe_columns(layout, rel);
	describe_identity(layout, rel);
	if (mirror->items != 0)
		note_path(layout, mirror->items);
	relation_close(rel, NoLock);
	MemoryContextSwitchTo(caller);
	return layout;
}

/*
 * The table must be locked.  A layout that is replaced may be in use, and goes with the
 * transaction.
 */
SwrLayout *
swr_layout_of(SwrMirror *mirror)
{
	SwrLayout *layout = mirror->layout;

	if (layout != NULL && !layout->is_outdated)
		return layout;
	mirror->layout = build(mirror);
	MemoryContextSetParent(mirror->layout->context, GetMemoryChunkContext(mirror));
	if (layout != NULL)
		MemoryContextSetParent(layout->context, TopTransactionContext);
	return mirror->layout;
}
