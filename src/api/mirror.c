/*
 * mirror.c
 *	  The SQL functions and triggers that start, check and end mirrors.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "api/trigger.h"
#include "mirror/layout.h"
#include "mirror/mirror.h"
#include "read/access.h"
#include "source/grant.h"
#include "store/fill.h"

PG_FUNCTION_INFO_V1(swr_mirror);
PG_FUNCTION_INFO_V1(swr_unmirror);
PG_FUNCTION_INFO_V1(swr_check_mirror);
PG_FUNCTION_INFO_V1(swr_end_lapsed_mirrors);
PG_FUNCTION_INFO_V1(swr_follow_restored_grants);
PG_FUNCTION_INFO_V1(swr_empty_mirrors);

static void
check_owner(Oid table)
{
	if (!OidIsValid(swr_mirrors_owner(table)))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", table)));
	if (!swr_compat_owns_table(table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(table)),
					   get_rel_name(table));
}

/* Keeps the writers of the table's present source away.  Returns its mirror, or NULL. */
static SwrMirror *
lock_present_source(Oid table)
{
	SwrMirror *mirror = swr_mirrors_find(table);

	if (mirror != NULL && swr_mirrors_is_granted(mirror))
		swr_cache_lock_name(swr_span_of(mirror->source), AccessExclusiveLock, true);
	return mirror;
}

/*
 * Returns the mirror so far, or NULL.  Rights come before locks, so that a stranger can hold nobody
 * up.  The table may get another owner or source while its lock is waited for.
 */
static SwrMirror *
lock_mirror(Oid table, const SwrSpan *new_source, LOCKMODE mode)
{
	check_owner(table);
	if (new_source != NULL)
		swr_cache_lock_name(*new_source, AccessExclusiveLock, true);
	lock_present_source(table);
	LockRelationOid(table, mode);
	check_owner(table);
	return lock_present_source(table);
}

static bool
has_own_rows(Oid table)
{
	Relation rel = table_open(table, NoLock);
	bool has_rows = false;

	if (rel->rd_rel->relkind == RELKIND_RELATION)
	{
		Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
		TableScanDesc scan = table_beginscan(rel, latest, 0, NULL);
		TupleTableSlot *slot = table_slot_create(rel, NULL);

		has_rows = table_scan_getnextslot(scan, ForwardScanDirection, slot);
		ExecDropSingleTupleTableSlot(slot);
		table_endscan(scan);
		UnregisterSnapshot(latest);
	}
	table_close(rel, NoLock);
	return has_rows;
}

/* The rows that a mirror deletes must be its own. */
static void
check_empty(const SwrLayout *layout)
{
	ListCell *cell;

	foreach(cell, layout->is_partitioned
					  ? find_all_inheritors(layout->table, ShareRowExclusiveLock, NULL)
					  : list_make1_oid(layout->table))
		if (has_own_rows(lfirst_oid(cell)))
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("table %s is not empty", layout->name),
				 errhint(
					 "A new mirror starts from an empty table, and fills it from what is stored.")));
}

static bool
is_partition_of(Oid table, Oid ancestor)
{
	return get_rel_relispartition(table) &&
		   list_member_oid(get_partition_ancestors(table), ancestor);
}

/* Each of the two would delete the other's rows. */
static void
check_unshared(const SwrLayout *layout)
{
	ListCell *cell;

	foreach(cell, swr_mirrors_read(NULL))
	{
		Oid other = ((SwrMirror *) lfirst(cell))->target;

		if (is_partition_of(other, layout->table) || is_partition_of(layout->table, other))
			ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
							errmsg("table %s shares its rows with mirror %s", layout->name,
								   swr_layout_table_name(other))));
	}
}

Datum
swr_mirror(PG_FUNCTION_ARGS)
{
	SwrMirror *mirror = palloc(sizeof(SwrMirror));
	const SwrSource *source;
	bool is_new;
	SwrSpan name;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("source, target and columns must not be null")));
	*mirror = (SwrMirror){TextDatumGetCString(PG_GETARG_DATUM(0)),
						  PG_GETARG_OID(1),
						  PointerGetDatum(PG_GETARG_VARLENA_P(2)),
						  PG_ARGISNULL(3) ? 0 : PointerGetDatum(PG_GETARG_VARLENA_P(3)),
						  GetUserId(),
						  SWR_NO_TIME,
						  NULL};
	name = swr_span_of(mirror->source);
	swr_access_begin_write("swr_mirror()");
	swr_access_source(name, SWR_PRIVILEGE_WRITE);
	is_new = lock_mirror(mirror->target, &name, ShareRowExclusiveLock) == NULL;
	source = swr_access_source(name, SWR_PRIVILEGE_WRITE);
	swr_mirror_check(mirror, source);
	check_unshared(mirror->layout);
	if (is_new)
		check_empty(mirror->layout);
	swr_mirrors_save(mirror);
	PG_RETURN_INT64(swr_fill_mirror(source, mirror, !is_new));
}

Datum
swr_unmirror(PG_FUNCTION_ARGS)
{
	bool was_mirror;

	swr_access_begin_write("swr_unmirror()");
	was_mirror = lock_mirror(PG_GETARG_OID(0), NULL, AccessShareLock) != NULL;
	swr_mirrors_delete(PG_GETARG_OID(0));
	PG_RETURN_BOOL(was_mirror);
}

static SwrMirror *
mirror_in(Relation rel, HeapTuple tuple)
{
	SwrRow row;

	swr_schema_read(SWR_MIRRORS, rel, tuple, &row);
	return swr_mirrors_decode(&row);
}

/* A restored mirror rests on its owner's grant, if there is one, and not on whoever restores. */
static Oid
restored_grantee(const SwrMirror *mirror)
{
	Oid owner = swr_mirrors_owner(mirror->target);

	return swr_grant_held_by(mirror->source, owner) == SWR_PRIVILEGE_WRITE ? owner : GetUserId();
}

/* A restore brings the source and the table's primary key later. */
static Oid
check_new_row(SwrMirror *mirror)
{
	check_owner(mirror->target);
	if (swr_grant_held_by(mirror->source, GetUserId()) != SWR_PRIVILEGE_WRITE)
		swr_access_refuse(mirror->source, SWR_PRIVILEGE_WRITE);
	if (swr_trigger_is_restoring())
		return restored_grantee(mirror);
	LockRelationOid(mirror->target, AccessShareLock);
	swr_mirror_check(mirror, swr_access_source(swr_span_of(mirror->source), SWR_PRIVILEGE_WRITE));
	return GetUserId();
}

/* A direct write needs the rights that the functions do.  Those write as the tables' owner. */
Datum
swr_check_mirror(PG_FUNCTION_ARGS)
{
	Relation rel;
	HeapTuple tuple = swr_trigger_row(fcinfo, SWR_MIRRORS, &rel);
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	Oid before = mirror_in(rel, trigger->tg_trigtuple)->target;
	SwrMirror *mirror = mirror_in(rel, tuple);

	if (swr_write_is_under_way() && superuser())
		return PointerGetDatum(tuple);
	if (OidIsValid(swr_mirrors_owner(before)))
		check_owner(before);
	/* The table's own constraints refuse a NULL. */
	if (TRIGGER_FIRED_BY_DELETE(trigger->tg_event) || mirror->source == NULL || mirror->paths == 0)
		return PointerGetDatum(tuple);
	return PointerGetDatum(swr_trigger_set(rel, tuple,
										   &swr_schema_columns(SWR_MIRRORS)[SWR_MIRROR_GRANTED_TO],
										   ObjectIdGetDatum(check_new_row(mirror))));
}

/*
 * This follows the loss of a grant or a table.  A role's loss of a membership is noticed at the
 * next write.
 */
Datum
swr_end_lapsed_mirrors([[maybe_unused]] FunctionCallInfo fcinfo)
{
	ListCell *cell;

	CommandCounterIncrement();
	foreach(cell, swr_mirrors_read(NULL))
		if (!swr_mirrors_is_granted(lfirst(cell)))
			swr_mirrors_delete(((SwrMirror *) lfirst(cell))->target);
	return PointerGetDatum(NULL);
}

/* A parallel restore may bring the grants after the mirrors, or at the same time. */
Datum
swr_follow_restored_grants([[maybe_unused]] FunctionCallInfo fcinfo)
{
	ListCell *cell;

	if (!swr_trigger_is_restoring())
		return PointerGetDatum(NULL);
	LockRelationOid(swr_schema_oid(SWR_MIRRORS), ShareRowExclusiveLock);
	CommandCounterIncrement();
	foreach(cell, swr_mirrors_read(NULL))
	{
		SwrMirror *mirror = lfirst(cell);

		if (mirror->granted_to != GetUserId())
			continue;
		mirror->granted_to = restored_grantee(mirror);
		if (mirror->granted_to != GetUserId())
			swr_mirrors_save(mirror);
	}
	return PointerGetDatum(NULL);
}

Datum
swr_empty_mirrors([[maybe_unused]] FunctionCallInfo fcinfo)
{
	swr_mirror_empty_and_end(NULL);
	return PointerGetDatum(NULL);
}
