/*
 * statement.c
 *	  Changing one row with a real SQL statement.
 *
 * This is for tables with a user's triggers or columns, which then work as they would for any other
 * writer: UPDATE OF, transition tables and defaults included. It is also for ON CONFLICT. Every
 * name in a statement is qualified, and no statement reaches the tables that inherit from swr's.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "jit/jit.h"
#include "optimizer/cost.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "table/scan.h"
#include "table/statement.h"

typedef enum Verb
{
	INSERT,
	INSERT_UNLESS_PRESENT,
	UPDATE,
	DELETE
} Verb;

/* A saved plan.  Its parameter n is swr's column n, and the ctid comes after the last. */
typedef struct Statement
{
	SwrTable table;
	Verb verb;
	uint32 columns; /* bit i: column i is written */
	SPIPlanPtr plan;
} Statement;

static List *statements = NIL;

static void
append_columns(StringInfo sql, const Statement *statement, bool as_parameters)
{
	const SwrColumn *columns = swr_schema_columns(statement->table);
	const char *separator = "(";

	for (int i = 0; columns[i].name != NULL; i++)
		if (statement->columns & (1U << i))
		{
			appendStringInfoString(sql, separator);
			if (as_parameters)
				appendStringInfo(sql, "$%d", i + 1);
			else
				appendStringInfoString(sql, quote_identifier(columns[i].name));
			separator = ", ";
		}
	appendStringInfoChar(sql, ')');
}

static char *
compose(const Statement *statement, int width)
{
	static const char *const openings[] = {"INSERT INTO", "INSERT INTO", "UPDATE ONLY",
										   "DELETE FROM ONLY"};
	Verb verb = statement->verb;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "%s swr.%s %s", openings[verb], swr_schema_name(statement->table),
					 verb == UPDATE ? "SET " : "");
	if (verb != DELETE)
	{
		append_columns(&sql, statement, false);
		appendStringInfoString(&sql, verb == UPDATE ? " = ROW" : " VALUES ");
		append_columns(&sql, statement, true);
	}
	if (verb == INSERT_UNLESS_PRESENT)
		appendStringInfoString(&sql, " ON CONFLICT DO NOTHING");
	else if (verb != INSERT)
		appendStringInfo(&sql, " WHERE ctid OPERATOR(pg_catalog.=) $%d", width + 1);
	return sql.data;
}

static SPIPlanPtr
plan_for(Statement wanted, int width)
{
	Oid types[SWR_MAX_COLUMNS + 1];
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, statements)
	{
		Statement *known = lfirst(cell);

		if (known->table == wanted.table && known->verb == wanted.verb &&
			known->columns == wanted.columns)
			return known->plan;
	}

	for (int i = 0; i < width; i++)
		types[i] = swr_schema_columns(wanted.table)[i].type;
	types[width] = TIDOID;
	wanted.plan =
		SPI_prepare_cursor(compose(&wanted, width), width + 1, types, CURSOR_OPT_GENERIC_PLAN);
	if (wanted.plan == NULL || SPI_keepplan(wanted.plan) != 0)
		elog(ERROR, "could not prepare a write to swr.%s", swr_schema_name(wanted.table));

	caller = MemoryContextSwitchTo(TopMemoryContext);
	statements = lappend(statements, memcpy(palloc(sizeof(Statement)), &wanted, sizeof(Statement)));
	MemoryContextSwitchTo(caller);
	return wanted.plan;
}

static pg_noinline void
swap_settings(bool *values)
{
	bool *const settings[] = {&enable_seqscan, &enable_nestloop,  &jit_enabled,
							  &enable_tidscan, &enable_indexscan, &enable_hashjoin};

	for (size_t i = 0; i < lengthof(settings); i++)
	{
		bool before = *settings[i];

		*settings[i] = values[i];
		values[i] = before;
	}
}

static int
execute_as_planned(SPIPlanPtr plan, Datum *datums, const char *nulls, bool fires_triggers)
{
	return SPI_execute_snapshot(plan, datums, nulls, GetLatestSnapshot(), InvalidSnapshot, false,
								fires_triggers, 0);
}

/*
 * Plans the statement now, if it needs that, so that it finds its rows by the ctid or an index. For
 * a table that is small at the moment the planner would choose to read all of it, and the plan
 * would be kept as the table grows.  The triggers' own queries are planned later, with the user's
 * settings.
 */
static void
plan_for_any_size(SPIPlanPtr plan)
{
	bool values[] = {false, false, false, true, true, true};

	swap_settings(values);
	PG_TRY();
	{
		CachedPlan *made = SPI_plan_get_cached_plan(plan);

		ReleaseCachedPlan(made, made->is_saved ? CurrentResourceOwner : NULL);
	}
	PG_FINALLY();
	{
		swap_settings(values);
	}
	PG_END_TRY();
}

/*
 * Runs one statement with such a plan, on the latest rows.  If the plan is outdated as soon as it
 * is made, as by an ANALYZE, SPI makes another with the user's settings, which must not be kept.
 */
int
swr_statement_execute(SPIPlanPtr plan, Datum *datums, const char *nulls, bool fires_triggers)
{
	CachedPlanSource *source = linitial(SPI_plan_get_plan_sources(plan));
	int generation;
	int result;

	plan_for_any_size(plan);
	generation = source->generation;
	PG_TRY();
	{
		result = execute_as_planned(plan, datums, nulls, fires_triggers);
	}
	PG_FINALLY();
	{
		if (source->gplan != NULL && source->gplan->generation > generation)
			source->gplan->is_valid = false;
	}
	PG_END_TRY();
	return result;
}

/* Returns whether a row was written.  "tid" is NULL for an insert. */
static bool
run(Statement statement, Relation rel, const SwrValues *values, ItemPointer tid)
{
	int width = swr_schema_mapping(statement.table, rel)->count;
	Datum datums[SWR_MAX_COLUMNS + 1];
	char nulls[SWR_MAX_COLUMNS + 1];
	SPIPlanPtr plan;
	bool written;

	for (int i = 0; i < width; i++)
	{
		datums[i] = values->datums[i];
		nulls[i] = values->nulls[i] ? 'n' : ' ';
	}
	datums[width] = PointerGetDatum(tid);
	nulls[width] = tid == NULL ? 'n' : ' ';

	SPI_connect();
	plan = plan_for(statement, width);
	/* An insert looks for no row, so its plan suits a table of any size. */
	if ((tid == NULL ? execute_as_planned : swr_statement_execute)(plan, datums, nulls, true) < 0)
		elog(ERROR, "could not write to swr.%s", swr_schema_name(statement.table));
	written = SPI_processed > 0;
	SPI_finish();
	return written;
}

/* The columns that exist and differ from "old"; with a NULL "old", all that exist. */
static uint32
columns_to_write(SwrTable table, Relation rel, const SwrValues *old, const SwrValues *values)
{
	const SwrMapping *mapping = swr_schema_mapping(table, rel);
	uint32 columns = 0;

	for (int i = 0; i < mapping->count; i++)
	{
		Form_pg_attribute column;

		if (mapping->attributes[i] == InvalidAttrNumber)
			continue;
		column = TupleDescAttr(RelationGetDescr(rel), mapping->attributes[i] - 1);
		if (old == NULL || old->nulls[i] != values->nulls[i] ||
			(!old->nulls[i] &&
			 !datumIsEqual(old->datums[i], values->datums[i], column->attbyval, column->attlen)))
			columns |= 1U << i;
	}
	return columns;
}

[[noreturn]] static void
refuse_skipped(SwrTable table)
{
	ereport(ERROR,
			(errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
			 errmsg("a trigger or index of swr.%s prevented the write", swr_schema_name(table))));
}

/* Returns false if "may_race" is set and another transaction has inserted the key. */
bool
swr_statement_insert(SwrTable table, Relation rel, const SwrKey *key, const SwrValues *values,
					 bool may_race)
{
	Statement statement = {table, may_race ? INSERT_UNLESS_PRESENT : INSERT,
						   columns_to_write(table, rel, NULL, values), NULL};
	bool inserted = run(statement, rel, values, NULL);
	SwrRow row;
	/* Finding the row also leaves the hint for its first read. */
	bool exists = swr_scan_find(table, key, SWR_LATEST, &row);

	if (!inserted && !(may_race && exists))
		refuse_skipped(table);
	return inserted;
}

void
swr_statement_update(SwrTable table, Relation rel, const SwrRow *row, const SwrValues *values)
{
	Statement statement = {table, UPDATE, columns_to_write(table, rel, &row->values, values), NULL};

	if (statement.columns != 0 && !run(statement, rel, values, &row->tuple->t_self))
		refuse_skipped(table);
}

void
swr_statement_delete(SwrTable table, Relation rel, const SwrRow *row)
{
	if (!run((Statement){table, DELETE, 0, NULL}, rel, &row->values, &row->tuple->t_self))
		refuse_skipped(table);
}

/* Whether this database has a prepared transaction, whose commit the worker would not hear of. */
bool
swr_statement_any_prepared(void)
{
	bool any;

	if (max_prepared_xacts == 0)
		return false;
	SPI_connect();
	SPI_execute("SELECT FROM pg_catalog.pg_prepared_xacts "
				"WHERE database OPERATOR(pg_catalog.=) pg_catalog.current_database()",
				true, 1);
	any = SPI_processed > 0;
	SPI_finish();
	return any;
}
