/*
 * scan.c
 *	  Reading rows without SQL: by key, or along an index.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "table/hint.h"
#include "table/scan.h"

constexpr int MAX_RESCANS = 100;

/* Begins a scan along the primary key or the order index.  Add conditions before reading a row. */
void
swr_scan_begin(SwrScan *scan, SwrTable table, bool by_order_index, Snapshot snapshot)
{
	Relation rel = swr_schema_open(table);
	Oid index = by_order_index ? swr_schema_order_index(table) : swr_compat_primary_key(rel);

	scan->table = table;
	scan->rel = rel;
	scan->index = index_open(index, AccessShareLock);
	scan->desc = NULL;
	scan->slot = table_slot_create(rel, NULL);
	scan->registered = snapshot->snapshot_type == SNAPSHOT_MVCC;
	scan->snapshot = scan->registered ? RegisterSnapshot(snapshot) : snapshot;
	scan->nkeys = 0;
	scan->has_index_entries = false;
}

/*
 * Begins a scan of the latest rows with this name, or of all if it is NULL.  It uses the catalog
 * snapshot because, unlike GetLatestSnapshot, that is allowed in parallel mode.
 */
void
swr_scan_begin_configuration(SwrScan *scan, SwrTable table, const char *name)
{
	swr_scan_begin(scan, table, false, GetCatalogSnapshot(swr_schema_oid(table)));
	if (name != NULL)
		swr_scan_where_text(scan, name);
}

void
swr_scan_where(SwrScan *scan, AttrNumber column, StrategyNumber strategy, RegProcedure comparison,
			   Datum value)
{
	Assert(scan->desc == NULL && scan->nkeys < (int) lengthof(scan->keys));
	ScanKeyInit(&scan->keys[scan->nkeys++], column, strategy, comparison, value);
}

void
swr_scan_where_text(SwrScan *scan, const char *first_column)
{
	swr_scan_where(scan, 1, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(first_column));
}

/* The tuple is valid until the next call.  Each HOT chain yields one version at most. */
HeapTuple
swr_scan_next(SwrScan *scan)
{
	ItemPointer tid;

	if (scan->desc == NULL)
	{
		scan->desc = swr_compat_index_scan(scan->rel, scan->index, scan->snapshot, scan->nkeys);
		index_rescan(scan->desc, scan->keys, scan->nkeys, NULL, 0);
	}
	while ((tid = index_getnext_tid(scan->desc, ForwardScanDirection)) != NULL)
	{
		scan->has_index_entries = true;
		scan->root = *tid;
		if (index_fetch_heap(scan->desc, scan->slot))
			return ExecFetchSlotHeapTuple(scan->slot, false, NULL);
	}
	return NULL;
}

/* The same, but the rest of the last tuple's HOT chain comes first. */
HeapTuple
swr_scan_next_version(SwrScan *scan)
{
	if (scan->desc->xs_heap_continue && index_fetch_heap(scan->desc, scan->slot))
		return ExecFetchSlotHeapTuple(scan->slot, false, NULL);
	return swr_scan_next(scan);
}

/* Copies the next row.  It also leaves a hint, since the caller is likely to look the row up. */
bool
swr_scan_next_row(SwrScan *scan, SwrRow *row)
{
	bool found = swr_schema_read(scan->table, scan->rel, heap_copytuple(swr_scan_next(scan)), row);

	row->has_index_entries = scan->has_index_entries;
	if (found && scan->table >= SWR_SECRETS)
	{
		SwrKey key = swr_key_from_datum(row->values.datums[SWR_KEY_COLUMN]);

		swr_hint_remember(scan->table, &key, &scan->root);
	}
	return found;
}

void
swr_scan_end(SwrScan *scan)
{
	if (scan->desc != NULL)
		index_endscan(scan->desc);
	ExecDropSingleTupleTableSlot(scan->slot);
	if (scan->registered)
		UnregisterSnapshot(scan->snapshot);
	index_close(scan->index, NoLock);
	swr_schema_close(scan->rel);
}

static bool
find_by_index(SwrTable table, const SwrKey *key, Snapshot snapshot, SwrRow *row)
{
	SwrScan scan;
	bool found;

	swr_scan_begin(&scan, table, false, snapshot);
	swr_scan_where(&scan, 1, BTEqualStrategyNumber, F_TEXTEQ, swr_key_datum(key));
	found = swr_scan_next_row(&scan, row);
	swr_scan_end(&scan);
	return found;
}

static bool
find(SwrTable table, const SwrKey *key, Snapshot snapshot, bool prune, SwrRow *row)
{
	Relation rel = swr_schema_open(table);
	bool found = swr_schema_read(table, rel, swr_hint_fetch(table, rel, key, snapshot, prune), row);

	swr_schema_close(rel);
	/*
	 * If an update commits during the scan, SWR_LATEST can pass the new version before the commit
	 * and the old one after it.  So a miss counts only if no transaction has ended meanwhile.
	 */
	for (int scans = 0; !found && scans < MAX_RESCANS; scans++)
	{
		uint64 completed = swr_compat_completed_xacts();

		found = find_by_index(table, key, snapshot, row);
		if (snapshot != SWR_LATEST || !row->has_index_entries ||
			completed == swr_compat_completed_xacts())
			break;
	}
	return found;
}

/* Looks a key up, and returns whether it has a row. */
bool
swr_scan_find(SwrTable table, const SwrKey *key, Snapshot snapshot, SwrRow *row)
{
	return find(table, key, snapshot, false, row);
}

/* The same with SWR_LATEST, and it prunes the row's page to make room for a new version. */
bool
swr_scan_find_to_write(SwrTable table, const SwrKey *key, SwrRow *row)
{
	return find(table, key, SWR_LATEST, true, row);
}

/* Whether inserting a key that was found absent would have to wait for another transaction. */
bool
swr_scan_is_being_inserted(SwrTable table, const SwrKey *key, const SwrRow *absent)
{
	SnapshotData dirty;
	SwrRow row;

	InitDirtySnapshot(dirty);
	return absent->has_index_entries && find_by_index(table, key, &dirty, &row);
}

/* Calls "action", in a memory context that is reset each time, for the keys with this prefix. */
void
swr_scan_prefix(SwrTable table, const SwrKey *prefix, Snapshot snapshot, SwrKeyAction action,
				void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_key = AllocSetContextCreate(caller, "swr key", ALLOCSET_DEFAULT_SIZES);
	SwrScan scan;
	HeapTuple tuple;

	swr_scan_begin(&scan, table, false, snapshot);
	swr_scan_where(&scan, 1, BTGreaterEqualStrategyNumber, F_TEXT_GE, swr_key_datum(prefix));
	while ((tuple = swr_scan_next(&scan)) != NULL)
	{
		bool null;
		SwrKey key;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(per_key);
		MemoryContextSwitchTo(per_key);
		key = swr_key_from_datum(heap_getattr(tuple, 1, RelationGetDescr(scan.rel), &null));
		if (key.len < prefix->len || memcmp(key.bytes, prefix->bytes, prefix->len) != 0)
			break;
		key = swr_key_copy(&key);
		swr_hint_remember(table, &key, &scan.root);
		action(&key, arg);
		MemoryContextSwitchTo(caller);
	}
	MemoryContextSwitchTo(caller);
	swr_scan_end(&scan);
	MemoryContextDelete(per_key);
}
