/*
 * sweep.c
 *	  Deleting payloads past retention, and empty rows that are no longer needed.
 *
 * An index on the times involved would make every refresh a non-HOT update, so the table is scanned
 * instead, a slice at a time, and only when a writer or the last sweep has signalled a time.  Rows
 * of an unknown source are left alone: a restore may not have loaded it yet.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/bufmgr.h"
#include "utils/catcache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "mirror/mirror.h"
#include "shmem/signals.h"
#include "store/queue.h"
#include "store/snapshot.h"
#include "store/sweep.h"

constexpr int SLICE_BLOCKS = 32;
constexpr int64 RETRY = SWR_SECONDS(1);

/*
 * A subscriber leaves the sweep to its publisher.  Logical replication skips the update of a
 * missing row and does not resend a large payload that is unchanged, so what was cleared here would
 * not come back.
 */
static bool
is_subscriber(void)
{
	CatCList *subscriptions =
		SearchSysCacheList1(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(swr_schema_oid(SWR_SNAPSHOTS)));
	bool has_any = subscriptions->n_members > 0;

	ReleaseSysCacheList(subscriptions);
	return has_any;
}

/* Whether the row needs clearing now; if it will later, that time is signalled. */
static bool
is_due(const SwrSource *source, const SwrSnapshot *snapshot, TimestampTz now)
{
	TimestampTz at = swr_snapshot_sweep_at(source, snapshot);

	if (at > now && at != SWR_NEVER)
		swr_signals_sweep(at);
	return at <= now;
}

static List *
examine(List *keys, Relation rel, HeapTuple tuple, TimestampTz now)
{
	const SwrSource *source;
	SwrSnapshot snapshot;
	SwrKey key;

	swr_schema_read(SWR_SNAPSHOTS, rel, tuple, &snapshot.row);
	key = swr_key_from_datum(snapshot.row.values.datums[SWR_KEY_COLUMN]);
	source = swr_cache_find(swr_source_name_in(&key));
	if (source == NULL || source->name_len == key.len)
		return keys;
	swr_snapshot_decode(source, &key, &snapshot);
	if (!is_due(source, &snapshot, now))
		return keys;
	key = swr_key_copy(&key);
	return lappend(keys, memcpy(palloc(sizeof(SwrKey)), &key, sizeof(SwrKey)));
}

/* The keys to clear in the slice at "*block", which becomes the next, or invalid after the last. */
List *
swr_sweep_find(BlockNumber *block)
{
	Relation rel = swr_schema_open(SWR_SNAPSHOTS);
	BlockNumber blocks = is_subscriber() ? 0 : RelationGetNumberOfBlocks(rel);
	TimestampTz now = GetCurrentTimestamp();
	List *keys = NIL;

	if (*block < blocks)
	{
		TableScanDesc scan = table_beginscan_strat(rel, GetActiveSnapshot(), 0, NULL, true, false);
		HeapTuple tuple;

		heap_setscanlimits(scan, *block, Min(SLICE_BLOCKS, blocks - *block));
		while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
			keys = examine(keys, rel, tuple, now);
		table_endscan(scan);
	}
	*block = *block + SLICE_BLOCKS < blocks ? *block + SLICE_BLOCKS : InvalidBlockNumber;
	swr_schema_close(rel);
	return keys;
}

/* "rejections" counts the earlier tries that a table has refused or been too slow for. */
void
swr_sweep_clear(SwrWriter *writer, const SwrKey *key, int rejections)
{
	SwrSpan name = swr_source_name_in(key);
	bool has_name = swr_cache_lock_name(name, AccessShareLock, false);
	const SwrSource *source = swr_cache_find(name);
	TimestampTz now = GetCurrentTimestamp();
	SwrSnapshot snapshot;
	SwrQueued queued;
	bool is_queued;
	bool erases;

	if (source == NULL)
		return;
	swr_snapshot_find(source, key, SWR_LATEST, &snapshot);
	is_queued = swr_queue_find(key, SWR_LATEST, &queued);
	erases = snapshot.facts.has_data;
	/* The outcome of a queued key will signal its time. */
	if (snapshot.row.tuple == NULL || (is_queued && !erases) || !is_due(source, &snapshot, now))
		return;
	if (!has_name || (erases && !swr_mirror_try_lock(source)) ||
		swr_write_lock(writer, SWR_SNAPSHOTS, key, &snapshot.row) != SWR_LOCKED)
	{
		swr_signals_sweep(now + RETRY);
		return;
	}
	swr_snapshot_drop_payload(&snapshot);
	snapshot.facts.final &= snapshot.facts.not_found_at != SWR_NO_TIME;
	if (!is_queued && is_due(source, &snapshot, now))
		swr_write_delete(writer, SWR_SNAPSHOTS, key, &snapshot.row);
	else
		swr_snapshot_save(writer, key, &snapshot);

	if (erases && rejections == 0)
		swr_mirror_follow(writer, source, swr_mirrors_of(source), key, 0, SWR_NO_TIME);
	else if (erases)
		swr_mirror_remove_or_mark(source, key, rejections < SWR_SWEEP_REJECTIONS);
}
