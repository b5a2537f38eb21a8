/*
 * merge.c
 *	  The statements that change a mirror's table.
 *
 * They are ordinary SQL, for many keys at once, so that indexes, partitions, triggers and
 * publications work as for any other writer. Their AFTER triggers are left for owner.c to fire.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "mirror/merge.h"
#include "table/statement.h"

/* The name under which a statement finds the rows that have been made. */
#define ROWS "swr_rows"

/* The condition that a row is of one of the keys that a statement is given. */
#define HAS_KEY "t.key OPERATOR(pg_catalog.=) ANY ($1)"

/* The planner's estimate of their number.  The plans that it may choose suit any. */
constexpr int ESTIMATED_ROWS = 100;

static void
connect_with(Tuplestorestate *rows, TupleDesc desc)
{
	EphemeralNamedRelation relation;

	SPI_connect();
	relation = palloc0(sizeof(EphemeralNamedRelationData));
	relation->md = (EphemeralNamedRelationMetadataData){ROWS, InvalidOid, desc,
														ENR_NAMED_TUPLESTORE, ESTIMATED_ROWS};
	relation->reldata = rows;
	SPI_register_relation(relation);
}

/* A table's children by inheritance are no part of it, but its partitions are. */
static const char *
target_of(Oid table)
{
	return psprintf("%s%s t", get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE ? "" : "ONLY ",
					swr_layout_table_name(table));
}

/* Lists the mapped columns, each after this prefix: all of them, or those that an update sets. */
static char *
list_columns(const SwrLayout *layout, const char *prefix, bool all)
{
	StringInfoData list;

	initStringInfo(&list);
	if (all)
		appendStringInfo(&list, "%skey", prefix);
	for (int i = 0; i < layout->ncolumns; i++)
		if (all || !layout->columns[i].identifies)
			appendStringInfo(&list, "%s%s%s", list.len > 0 ? ", " : "", prefix,
							 quote_identifier(layout->columns[i].name));
	return list.data;
}

static char *
compose_deletion(const SwrLayout *layout)
{
	return psprintf("DELETE FROM %s WHERE " HAS_KEY " AND NOT EXISTS (SELECT FROM " ROWS
					" s WHERE %s)",
					target_of(layout->table), layout->same_row);
}

/* Comparing the values' images needs no operator, and tells 1.0 from 1.00. */
static char *
compose_merge(const SwrLayout *layout)
{
	const char *values = list_columns(layout, "s.", false);
	const char *update =
		values[0] == '\0'
			? ""
			: psprintf(
				  "WHEN MATCHED AND pg_catalog.record_image_ne(ROW(%s), ROW(%s)) THEN UPDATE SET (%s) = ROW(%s)",
				  list_columns(layout, "t.", false), values, list_columns(layout, "", false),
				  values);

	return psprintf("MERGE INTO %s USING " ROWS " s ON " HAS_KEY
					" AND %s %s WHEN NOT MATCHED THEN INSERT (%s) VALUES (%s)",
					target_of(layout->table), layout->same_row, update,
					list_columns(layout, "", true), list_columns(layout, "s.", true));
}

/* The statement takes an array of keys. */
static SPIPlanPtr
prepare(const char *sql)
{
	Oid type = TEXTARRAYOID;
	SPIPlanPtr plan = SPI_prepare_cursor(sql, 1, &type, CURSOR_OPT_GENERIC_PLAN);

	if (plan == NULL)
		elog(ERROR, "could not prepare a write to a mirror");
	return plan;
}

/* It sees the latest rows at any isolation level, as the write of the snapshots has. */
static void
execute(SPIPlanPtr plan, Datum keys)
{
	if (swr_statement_execute(plan, &keys, keys == 0 ? "n" : " ", false) < 0)
		elog(ERROR, "could not write to a mirror");
}

static void
run(const SwrLayout *layout, SPIPlanPtr *plan, char *(*compose)(const SwrLayout *), Datum keys)
{
	if (*plan == NULL)
	{
		SPIPlanPtr prepared = prepare(compose(layout));

		SPI_keepplan(prepared);
		*plan = prepared;
	}
	execute(*plan, keys);
}

/* Makes these the rows of those keys.  Without "deletes", none of them can have lost a row. */
void
swr_merge_rows(SwrLayout *layout, Datum keys, Tuplestorestate *rows, bool deletes)
{
	connect_with(rows, layout->desc);
	if (deletes)
		run(layout, &layout->deletion, compose_deletion, keys);
	if (tuplestore_tuple_count(rows) > 0)
		run(layout, &layout->merge, compose_merge, keys);
	SPI_finish();
}

static void
delete_where(Oid table, const char *condition, Datum keys)
{
	SPIPlanPtr plan = prepare(psprintf("DELETE FROM %s WHERE %s", target_of(table), condition));

	execute(plan, keys);
}

/* Deletes the rows of these keys, even from a table that its mapping no longer fits. */
void
swr_merge_remove(Oid table, Datum keys)
{
	SPI_connect();
	delete_where(table, HAS_KEY, keys);
	SPI_finish();
}

/* Deletes the rows of all but these keys, which are rows of one text; for NULL, of all keys. */
void
swr_merge_keep_only(Oid table, Tuplestorestate *keys)
{
	TupleDesc desc = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(desc, 1, "key", TEXTOID, -1, 0);
	connect_with(keys, desc);
	delete_where(table,
				 keys != NULL ? "NOT EXISTS (SELECT FROM " ROWS
								" s WHERE t.key OPERATOR(pg_catalog.=) s.key)"
							  : "true",
				 0);
	SPI_finish();
}
