/*
 * edit.c
 *	  Writes that end a key's refresh.
 *
 * Deleting the queue row is what fences off a response under way.  A key that has no snapshot
 * gets an empty one, whose lock keeps a claim from slipping in before the write commits.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "mirror/mirror.h"
#include "shmem/call_log.h"
#include "shmem/signals.h"
#include "source/extension.h"
#include "source/grant.h"
#include "store/edit.h"
#include "store/pin.h"

/* Locks both rows of a key.  Returns false if one is busy. */
bool
swr_edit_begin(SwrEdit *edit, SwrWriter *writer, const SwrSource *source, const SwrKey *key)
{
	edit->writer = writer;
	edit->source = source;
	edit->key = key;
	if (!swr_snapshot_find_locked(writer, source, key, &edit->snapshot) ||
		!swr_queue_find_locked(writer, key, &edit->queued))
		return false;
	edit->now = GetCurrentTimestamp();
	return true;
}

/* Saves the snapshot and ends the refresh.  Returns what swr_write_save does. */
bool
swr_edit_finish(SwrEdit *edit)
{
	SwrSnapshot *snapshot = &edit->snapshot;

	snapshot->lease_until = SWR_NO_TIME;
	if (!swr_snapshot_save(edit->writer, edit->key, snapshot))
		return false;
	if (edit->queued.row.tuple != NULL)
		swr_queue_delete(edit->writer, edit->source, edit->key, &edit->queued);
	swr_pin_follow(edit->writer, edit->source, edit->key, &snapshot->facts);
	swr_signals_sweep(swr_snapshot_sweep_at(edit->source, snapshot));
	swr_signals_written(edit->key->hash);
	return true;
}

/* After an edit that has changed the answer: has the source's mirrors follow. */
void
swr_edit_mirror(const SwrEdit *edit)
{
	const SwrSnapshot *snapshot = &edit->snapshot;

	swr_mirror_follow(edit->writer, edit->source, swr_mirrors_of(edit->source), edit->key,
					  swr_freshness_is_mirrored(&snapshot->facts) ? snapshot->data : 0,
					  snapshot->facts.fetched_at);
}

static bool
has_answer(const SwrEdit *edit)
{
	return edit->snapshot.facts.has_data || edit->snapshot.facts.not_found_at != SWR_NO_TIME;
}

static bool
finish_written(SwrEdit *edit)
{
	edit->snapshot.facts.written_at = edit->now;
	return swr_edit_finish(edit);
}

/* Returns false if a newer answer is stored. */
bool
swr_edit_put(SwrWriter *writer, const SwrSource *source, const SwrKey *key, Datum data,
			 TimestampTz fetched_at)
{
	SwrEdit edit;
	SwrSnapshotFacts *facts = &edit.snapshot.facts;

	do
	{
		TimestampTz dated;
		TimestampTz invalidated_at;

		swr_edit_begin(&edit, writer, source, key);
		dated = Min(fetched_at, edit.now);
		if (dated < edit.now && dated < Max(facts->fetched_at, facts->not_found_at) &&
			!facts->is_dated_ahead)
			return false;
		/* A payload from before an invalidation is as invalid as the one it replaces. */
		invalidated_at =
			dated < Min(facts->invalidated_at, edit.now) ? facts->invalidated_at : SWR_NO_TIME;
		swr_snapshot_reset_state(&edit.snapshot);
		swr_snapshot_set_payload(&edit.snapshot, data);
		edit.snapshot.validators = (SwrValidators){};
		facts->fetched_at = dated;
		facts->source_version = source->version;
		facts->invalidated_at = invalidated_at;
	} while (!finish_written(&edit));
	swr_edit_mirror(&edit);
	return true;
}

/* These two return whether there was an answer. */
bool
swr_edit_invalidate(SwrWriter *writer, const SwrSource *source, const SwrKey *key)
{
	SwrEdit edit;

	do
	{
		swr_edit_begin(&edit, writer, source, key);
		if (edit.snapshot.facts.invalidated_at == SWR_NO_TIME)
			edit.snapshot.facts.invalidated_at = edit.now;
		edit.snapshot.facts.next_attempt_at = SWR_NO_TIME;
	} while (!finish_written(&edit));
	return has_answer(&edit);
}

bool
swr_edit_forget(SwrWriter *writer, const SwrSource *source, const SwrKey *key)
{
	SwrEdit edit;
	bool had_answer;

	do
	{
		swr_edit_begin(&edit, writer, source, key);
		had_answer = has_answer(&edit);
		swr_snapshot_drop_payload(&edit.snapshot);
		swr_snapshot_reset_state(&edit.snapshot);
		edit.snapshot.facts.last_manual_at = SWR_NO_TIME;
	} while (!finish_written(&edit));
	swr_edit_mirror(&edit);
	swr_call_log_erase(key);
	return had_answer;
}

typedef struct Deletion
{
	SwrWriter writer;
	SwrTable table;
} Deletion;

static void
delete_key(const SwrKey *key, void *arg)
{
	Deletion *deletion = arg;
	SwrRow row;

	if (swr_write_find_locked(&deletion->writer, deletion->table, key, &row) && row.tuple != NULL)
		swr_write_delete(&deletion->writer, deletion->table, key, &row);
	swr_signals_written(key->hash);
}

/* Deletes every row of a source, whatever the isolation level. */
void
swr_edit_delete_source(const char *name)
{
	SwrKey prefix = swr_key_from_string(psprintf("%s:", name));
	/* swr.throttles does not exist before the update from 1.0. */
	SwrTable end = swr_extension_has_version() ? SWR_TABLES : SWR_THROTTLES;
	Deletion deletion;

	swr_cache_lock_name(swr_span_of(name), AccessExclusiveLock, true);
	swr_mirror_empty_and_end(name);
	swr_call_log_erase_prefix(&prefix);
	swr_write_begin(&deletion.writer, SWR_WRITE_WAIT);
	for (deletion.table = SWR_SNAPSHOTS; deletion.table < end; deletion.table++)
		swr_scan_prefix(deletion.table, &prefix, GetLatestSnapshot(), delete_key, &deletion);
	swr_write_end(&deletion.writer);
	swr_grant_delete_all(name);
}
