/*
 * write.c
 *	  Locking and changing rows.
 *
 * A row is locked as SELECT ... FOR UPDATE [SKIP LOCKED] locks it, and changed as logical
 * replication changes it, which maintains indexes and checks constraints. Once a table has
 * triggers, or columns of a user's, statement.c runs real statements instead. Either way the user's
 * code runs as the tables' owner, with a search_path that the caller cannot influence.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "table/hint.h"
#include "table/statement.h"
#include "table/write.h"

static int writers = 0;

/* Whether the caller is a trigger that a write has fired, or an error has cut a write short. */
bool
swr_write_is_under_way(void)
{
	return writers > 0;
}

void
swr_write_forget_writers(void)
{
	writers = 0;
}

/* Changes a setting until the writer ends. */
static void
set_setting(SwrWriter *writer, const char *name, const char *value)
{
	if (writer->guc_level == 0)
		writer->guc_level = NewGUCNestLevel();
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void
swr_write_begin(SwrWriter *writer, int flags)
{
	Relation snapshots = swr_schema_open(SWR_SNAPSHOTS);

	*writer = (SwrWriter){.flags = flags, .estate = CreateExecutorState()};
	writers++;
	writer->estate->es_snapshot = GetActiveSnapshot();
	GetUserIdAndSecContext(&writer->caller, &writer->caller_context);
	SetUserIdAndSecContext(snapshots->rd_rel->relowner,
						   writer->caller_context | SECURITY_LOCAL_USERID_CHANGE);
	swr_schema_close(snapshots);
	if (flags & SWR_WRITE_AS_REPLICA)
		set_setting(writer, "session_replication_role", "replica");
}

static bool
needs_statement(SwrTable table, Relation rel)
{
	return rel->trigdesc != NULL || swr_schema_mapping(table, rel)->extra != InvalidAttrNumber;
}

/* Whether a write can run an expression that someone added to the table. */
static bool
runs_user_code(SwrTable table, const ResultRelInfo *info)
{
	Relation rel = info->ri_RelationDesc;
	bool runs =
		needs_statement(table, rel) || (rel->rd_att->constr && rel->rd_att->constr->num_check > 0);

	for (int i = 0; i < info->ri_NumIndices; i++)
		runs |= info->ri_IndexRelationInfo[i]->ii_Expressions != NIL ||
				info->ri_IndexRelationInfo[i]->ii_Predicate != NIL;
	return runs;
}

static SwrTarget *
open_target(SwrWriter *writer, SwrTable table)
{
	SwrTarget *target = &writer->targets[table];
	EState *estate = writer->estate;

	if (target->info == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
		Relation rel = table_open(swr_schema_oid(table), RowExclusiveLock);

		target->info = makeNode(ResultRelInfo);
		InitResultRelInfo(target->info, rel, 0, NULL, 0);
		target->info->ri_TrigDesc = NULL;
		ExecOpenIndices(target->info, false);
		target->old_slot = table_slot_create(rel, &estate->es_tupleTable);
		target->new_slot = ExecAllocTableSlot(&estate->es_tupleTable, rel->rd_att, &TTSOpsVirtual);
		MemoryContextSwitchTo(caller);
		if (runs_user_code(table, target->info))
			set_setting(writer, "search_path", "pg_catalog, pg_temp");
	}
	return target;
}

/*
 * Left until the commit, a deferred trigger would run as the caller and with the caller's
 * search_path.  This fires those of one table by making them immediate, as SET CONSTRAINTS would,
 * for the rest of the transaction.
 */
void
swr_write_fire_deferred_triggers(Relation rel)
{
	TriggerDesc *triggers = CopyTriggerDesc(rel->trigdesc);

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];
		ConstraintsSetStmt statement = {.type = T_ConstraintsSetStmt, .deferred = false};

		if (!trigger->tgdeferrable || trigger->tgisinternal)
			continue;
		statement.constraints =
			list_make1(makeRangeVar("swr", get_constraint_name(trigger->tgconstraint), -1));
		AfterTriggerSetState(&statement);
	}
}

void
swr_write_end(SwrWriter *writer)
{
	if (writer->finish != NULL)
		writer->finish(writer);

	for (int i = 0; i < SWR_TABLES; i++)
		if (writer->targets[i].info != NULL)
			swr_write_fire_deferred_triggers(writer->targets[i].info->ri_RelationDesc);
	ExecResetTupleTable(writer->estate->es_tupleTable, false);
	for (int i = 0; i < SWR_TABLES; i++)
		if (writer->targets[i].info != NULL)
		{
			ExecCloseIndices(writer->targets[i].info);
			swr_schema_close(writer->targets[i].info->ri_RelationDesc);
		}
	FreeExecutorState(writer->estate);
	Assert(writers > 0);
	writers--;
	if (writer->guc_level != 0)
		AtEOXact_GUC(true, writer->guc_level);
	SetUserIdAndSecContext(writer->caller, writer->caller_context);
	CommandCounterIncrement();
}

/* Whether the table had no page at all when this was first asked, which saves looking in it. */
bool
swr_write_is_empty(SwrWriter *writer, SwrTable table)
{
	if (!(writer->measured & (1U << table)))
	{
		Relation rel = swr_schema_open(table);

		writer->measured |= 1U << table;
		writer->empty |= RelationGetNumberOfBlocks(rel) == 0 ? 1U << table : 0;
		swr_schema_close(rel);
	}
	return (writer->empty & (1U << table)) != 0;
}

/* Returns the part of this transaction that has written the version, or InvalidTransactionId. */
TransactionId
swr_write_own_xid(HeapTuple tuple)
{
	TransactionId xid = HeapTupleHeaderGetXmin(tuple->t_data);

	return TransactionIdIsCurrentTransactionId(xid) ? xid : InvalidTransactionId;
}

static bool
is_own_version(const SwrRow *row)
{
	return TransactionIdIsValid(swr_write_own_xid(row->tuple));
}

/* The one transaction that has locked, updated or deleted this version, if there is one. */
static TransactionId
sole_xmax(HeapTuple tuple)
{
	return tuple->t_data->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI)
			   ? InvalidTransactionId
			   : HeapTupleHeaderGetRawXmax(tuple->t_data);
}

static bool
has_deleted(SwrTable table, const SwrKey *key)
{
	bool deleted = false;
	HeapTuple tuple;
	SwrScan scan;

	swr_scan_begin(&scan, table, false, SnapshotAny);
	swr_scan_where_text(&scan, pnstrdup(key->bytes, key->len));
	for (tuple = swr_scan_next(&scan); tuple != NULL && !deleted;
		 tuple = swr_scan_next_version(&scan))
		deleted = TransactionIdIsCurrentTransactionId(sole_xmax(tuple));
	swr_scan_end(&scan);
	return deleted;
}

/* Whether this transaction has written, locked or deleted the row, so that the worker cannot. */
bool
swr_write_is_written_here(SwrTable table, const SwrKey *key, const SwrRow *row)
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	if (row->tuple == NULL)
		return row->has_index_entries && has_deleted(table, key);
	return is_own_version(row) || TransactionIdIsCurrentTransactionId(sole_xmax(row->tuple));
}

/* Whether a scan had better pass over the row.  Only its lock can tell for sure. */
bool
swr_write_looks_busy(const SwrRow *row)
{
	TransactionId xmax = sole_xmax(row->tuple);

	return TransactionIdIsValid(xmax) && TransactionIdIsInProgress(xmax);
}

/* Writing a version that its snapshot cannot see would show the transaction the key twice. */
static void
check_isolation(SwrTarget *target, const SwrRow *row)
{
	if (IsolationUsesXactSnapshot() && !is_own_version(row) &&
		!table_tuple_satisfies_snapshot(target->info->ri_RelationDesc, target->old_slot,
										GetTransactionSnapshot()))
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("could not serialize access due to concurrent update")));
}

/* Locks the version in "row", which was found with SWR_LATEST or in this transaction. */
SwrLocking
swr_write_lock(SwrWriter *writer, SwrTable table, const SwrKey *key, const SwrRow *row)
{
	bool wait = (writer->flags & SWR_WRITE_WAIT) != 0;
	SwrTarget *target = open_target(writer, table);
	TM_FailureData failure;
	TM_Result result;

	if (row->tuple == NULL)
		return !wait && swr_scan_is_being_inserted(table, key, row) ? SWR_BUSY : SWR_LOCKED;
	if (is_own_version(row))
		CommandCounterIncrement();

	result =
		table_tuple_lock(target->info->ri_RelationDesc, &row->tuple->t_self,
						 writer->estate->es_snapshot, target->old_slot, GetCurrentCommandId(true),
						 LockTupleExclusive, wait ? LockWaitBlock : LockWaitSkip, 0, &failure);
	if (result == TM_Invisible)
		elog(ERROR, "attempted to lock an invisible row of swr.%s", swr_schema_name(table));
	if (result == TM_Ok && (writer->flags & SWR_WRITE_FOR_CALLER))
		check_isolation(target, row);
	ExecClearTuple(target->old_slot);
	return result == TM_Ok ? SWR_LOCKED : result == TM_WouldBlock ? SWR_BUSY : SWR_CHANGED;
}

/*
 * Finds and locks the latest version of a row, which may be absent.  Returns false if it is busy.
 */
bool
swr_write_find_locked(SwrWriter *writer, SwrTable table, const SwrKey *key, SwrRow *row)
{
	SwrLocking locking;

	do
	{
		CHECK_FOR_INTERRUPTS();
		swr_scan_find_to_write(table, key, row);
		locking = swr_write_lock(writer, table, key, row);
	} while (locking == SWR_CHANGED);
	return locking == SWR_LOCKED;
}

static void
save_directly(SwrWriter *writer, SwrTable table, const SwrKey *key, const SwrRow *row,
			  const SwrValues *values)
{
	SwrTarget *target = &writer->targets[table];
	Relation rel = target->info->ri_RelationDesc;
	TupleTableSlot *slot = target->new_slot;

	swr_mapping_write(swr_schema_mapping(table, rel), rel->rd_att, values, slot->tts_values,
					  slot->tts_isnull);
	ExecStoreVirtualTuple(slot);
	if (row->tuple == NULL)
		ExecSimpleRelationInsert(target->info, writer->estate, slot);
	else
	{
		target->old_slot->tts_tid = row->tuple->t_self;
		ExecSimpleRelationUpdate(target->info, writer->estate, NULL, target->old_slot, slot);
	}
	/* A version on another page starts a new HOT chain. */
	if (row->tuple == NULL ||
		ItemPointerGetBlockNumber(&slot->tts_tid) != ItemPointerGetBlockNumber(&row->tuple->t_self))
		swr_hint_remember(table, key, &slot->tts_tid);
	ExecClearTuple(slot);
	ResetPerTupleExprContext(writer->estate);
}

/*
 * Replaces a locked row, or inserts an absent one.  A caller's write that loses the race to insert
 * returns false, and must look the row up again; any other write raises an error then.
 */
bool
swr_write_save(SwrWriter *writer, SwrTable table, const SwrKey *key, const SwrRow *row,
			   SwrValues *values)
{
	bool may_race =
		row->tuple == NULL && (writer->flags & SWR_WRITE_FOR_CALLER) && table != SWR_QUEUE;
	Relation rel = open_target(writer, table)->info->ri_RelationDesc;
	bool by_statement = needs_statement(table, rel);

	swr_schema_check_writable(table, rel);
	if (row->tuple == NULL)
		swr_row_set(values, SWR_KEY_COLUMN, swr_key_datum(key));
	if (row->tuple == NULL && (by_statement || may_race))
		return swr_statement_insert(table, rel, key, values, may_race);
	if (by_statement)
		swr_statement_update(table, rel, row, values);
	else
		save_directly(writer, table, key, row, values);
	return true;
}

/* The row must be locked. */
void
swr_write_delete(SwrWriter *writer, SwrTable table, const SwrKey *key, const SwrRow *row)
{
	SwrTarget *target = open_target(writer, table);

	Assert(row->tuple != NULL);
	if (needs_statement(table, target->info->ri_RelationDesc))
		swr_statement_delete(table, target->info->ri_RelationDesc, row);
	else
	{
		target->old_slot->tts_tid = row->tuple->t_self;
		ExecSimpleRelationDelete(target->info, writer->estate, NULL, target->old_slot);
	}
	swr_hint_forget(table, key);
}
