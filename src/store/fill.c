/*
 * fill.c
 *	  Filling a mirror from the stored payloads.
 *
 * The caller holds the exclusive lock on the source's name. So no snapshot changes meanwhile, and
 * the refreshes that end wait to be stored until they can be mirrored too.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "mirror/mirror.h"
#include "store/fill.h"
#include "store/snapshot.h"

/* Progress is reported after so many keys or so much time, whichever comes first. */
constexpr int REPORT_KEYS = 50000;
constexpr int64 REPORT_INTERVAL = SWR_SECONDS(5);

typedef struct Fill
{
	const SwrSource *source;
	List *mirrors;
	SwrWriter writer;
	Tuplestorestate *kept;
	TupleDesc kept_desc;
	int64 keys;
	SwrMoment reported_at;
} Fill;

/* Returns whether mirrors show the key. */
static bool
find_shown(const Fill *fill, const SwrKey *key, SwrSnapshot *snapshot)
{
	swr_snapshot_find(fill->source, key, SWR_LATEST, snapshot);
	return swr_freshness_is_mirrored(&snapshot->facts) &&
		   snapshot->found_at < swr_freshness_erase_at(&fill->source->ages, &snapshot->facts);
}

static void
keep_key(const SwrKey *key, void *arg)
{
	const Fill *fill = arg;
	Datum datum = swr_key_datum(key);
	bool null = false;
	SwrSnapshot snapshot;

	if (find_shown(fill, key, &snapshot))
		tuplestore_putvalues(fill->kept, fill->kept_desc, &datum, &null);
}

static void
write_key(const SwrKey *key, void *arg)
{
	Fill *fill = arg;
	SwrSnapshot snapshot;

	if (!find_shown(fill, key, &snapshot))
		return;
	swr_mirror_follow(&fill->writer, fill->source, fill->mirrors, key, snapshot.data,
					  snapshot.facts.fetched_at);
	if (++fill->keys % REPORT_KEYS == 0 || swr_clock_now() - fill->reported_at >= REPORT_INTERVAL)
	{
		ereport(NOTICE, (errmsg("mirrored %lld keys of source \"%s\" so far",
								(long long) fill->keys, fill->source->name)));
		fill->reported_at = swr_clock_now();
	}
}

/* Returns the number of keys that the mirror shows.  The rows of any others are deleted first. */
int64
swr_fill_mirror(const SwrSource *source, SwrMirror *mirror, bool has_rows)
{
	SwrKey prefix = swr_key_from_string(psprintf("%s:", source->name));
	Fill fill = {source, list_make1(mirror), .reported_at = swr_clock_now()};

	swr_write_begin(&fill.writer, SWR_WRITE_WAIT);
	if (has_rows)
	{
		fill.kept = tuplestore_begin_heap(false, false, work_mem);
		fill.kept_desc = CreateTemplateTupleDesc(1);
		TupleDescInitEntry(fill.kept_desc, 1, "key", TEXTOID, -1, 0);
		swr_scan_prefix(SWR_SNAPSHOTS, &prefix, GetLatestSnapshot(), keep_key, &fill);
		swr_mirror_keep_only(mirror, fill.kept);
		tuplestore_end(fill.kept);
	}
	swr_scan_prefix(SWR_SNAPSHOTS, &prefix, GetLatestSnapshot(), write_key, &fill);
	swr_write_end(&fill.writer);
	return fill.keys;
}
