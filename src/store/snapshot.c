/*
 * snapshot.c
 *	  Rows of swr.snapshots.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/timestamp.h"

#include "source/hold.h"
#include "source/secret.h"
#include "store/snapshot.h"

/* Whether the last attempt failed, or the latest answer is not-found. */
static bool
is_unsuccessful(const SwrSnapshotFacts *facts)
{
	return facts->failures > 0 || facts->not_found_at != SWR_NO_TIME;
}

static void
end_backoff_if_request_changed(const SwrSource *source, const SwrKey *key, SwrSnapshot *snapshot)
{
	SwrId id;

	snapshot->stamp = DatumGetInt64(snapshot->row.values.datums[SWR_SNAPSHOT_REQUEST_STAMP]);
	snapshot->request_changed = swr_source_split_id(source, key, &id) == NULL &&
								snapshot->stamp != swr_secret_stamp(source, &id);
	if (snapshot->request_changed)
		swr_freshness_end_backoff(&snapshot->facts);
}

static void
follow_breaker(SwrSnapshot *snapshot, SwrCircuits circuits)
{
	SwrMoment moved_at =
		circuits.breaker.tripped ? circuits.breaker.until : circuits.breaker_closed_at;

	swr_freshness_follow_breaker(&snapshot->facts, circuits.breaker.tripped,
								 swr_clock_to_time(moved_at), snapshot->found_at);
}

static void
decode_absent(SwrSnapshot *snapshot)
{
	memset(snapshot, 0, offsetof(SwrSnapshot, row));
	snapshot->facts = swr_freshness_nothing;
	snapshot->lease_until = SWR_NO_TIME;
}

/* Fills in the fields from snapshot->row. */
void
swr_snapshot_decode(const SwrSource *source, const SwrKey *key, SwrSnapshot *snapshot)
{
	const SwrValues *values = &snapshot->row.values;

	if (snapshot->row.tuple == NULL)
	{
		decode_absent(snapshot);
		snapshot->found_at = GetCurrentTimestamp();
		return;
	}
	snapshot->found_at = GetCurrentTimestamp();
	snapshot->facts = (SwrSnapshotFacts){
		.has_data = !values->nulls[SWR_SNAPSHOT_DATA],
		.final = DatumGetBool(values->datums[SWR_SNAPSHOT_FINAL]),
		.failures = swr_row_get_int(values, SWR_SNAPSHOT_FAILURES),
		.retry_flags = swr_row_get_int(values, SWR_SNAPSHOT_RETRY_FLAGS),
		.not_founds = swr_row_get_int(values, SWR_SNAPSHOT_NOT_FOUNDS),
		.fetched_at = swr_row_get_time(values, SWR_SNAPSHOT_FETCHED_AT),
		.source_version = swr_row_get_time(values, SWR_SNAPSHOT_SOURCE_VERSION),
		.written_at = swr_row_get_time(values, SWR_SNAPSHOT_WRITTEN_AT),
		.next_attempt_at = swr_row_get_time(values, SWR_SNAPSHOT_NEXT_ATTEMPT_AT),
		.last_manual_at = swr_row_get_time(values, SWR_SNAPSHOT_LAST_MANUAL_AT),
		.invalidated_at = swr_row_get_time(values, SWR_SNAPSHOT_INVALIDATED_AT),
		.not_found_at = swr_row_get_time(values, SWR_SNAPSHOT_NOT_FOUND_AT)};
	snapshot->data = swr_row_get_pointer(values, SWR_SNAPSHOT_DATA);
	snapshot->error = swr_row_get_pointer(values, SWR_SNAPSHOT_ERROR);
	snapshot->validators = (SwrValidators){swr_row_get_pointer(values, SWR_SNAPSHOT_ETAG),
										   swr_row_get_pointer(values, SWR_SNAPSHOT_LAST_MODIFIED),
										   swr_row_get_bigint(values, SWR_SNAPSHOT_VALIDATOR_STAMP),
										   swr_row_get_bigint(values, SWR_SNAPSHOT_BODY_HASH)};
	snapshot->lease_until = swr_row_get_time(values, SWR_SNAPSHOT_LEASE_UNTIL);
	swr_freshness_distrust_future(&snapshot->facts, snapshot->found_at);
	snapshot->stamp = 0;
	snapshot->request_changed = false;
	if (unlikely(!values->nulls[SWR_SNAPSHOT_REQUEST_STAMP]))
		end_backoff_if_request_changed(source, key, snapshot);
	if (unlikely(snapshot->facts.retry_flags != 0))
	{
		follow_breaker(snapshot, swr_hold_circuits(source));
		follow_breaker(snapshot, swr_hold_circuits_of_key(source, key));
	}
}

void
swr_snapshot_find(const SwrSource *source, const SwrKey *key, Snapshot mvcc, SwrSnapshot *snapshot)
{
	swr_scan_find(SWR_SNAPSHOTS, key, mvcc, &snapshot->row);
	swr_snapshot_decode(source, key, snapshot);
}

/* Returns false if the row is busy. */
bool
swr_snapshot_find_locked(SwrWriter *writer, const SwrSource *source, const SwrKey *key,
						 SwrSnapshot *snapshot)
{
	if (!swr_write_find_locked(writer, SWR_SNAPSHOTS, key, &snapshot->row))
		return false;
	swr_snapshot_decode(source, key, snapshot);
	return true;
}

/* Returns what swr_write_save does. */
bool
swr_snapshot_save(SwrWriter *writer, const SwrKey *key, const SwrSnapshot *snapshot)
{
	const SwrSnapshotFacts *facts = &snapshot->facts;
	SwrValues values = swr_row_draft(&snapshot->row);

	swr_row_set_pointer(&values, SWR_SNAPSHOT_DATA, snapshot->data);
	swr_row_set_time(&values, SWR_SNAPSHOT_FETCHED_AT, facts->fetched_at);
	swr_row_set_time(&values, SWR_SNAPSHOT_LEASE_UNTIL, snapshot->lease_until);
	swr_row_set(&values, SWR_SNAPSHOT_FAILURES, Int32GetDatum(facts->failures));
	swr_row_set(&values, SWR_SNAPSHOT_FINAL, BoolGetDatum(facts->final));
	swr_row_set_time(&values, SWR_SNAPSHOT_SOURCE_VERSION, facts->source_version);
	swr_row_set_time(&values, SWR_SNAPSHOT_WRITTEN_AT, facts->written_at);
	swr_row_set_time(&values, SWR_SNAPSHOT_NEXT_ATTEMPT_AT, facts->next_attempt_at);
	swr_row_set_time(&values, SWR_SNAPSHOT_LAST_MANUAL_AT, facts->last_manual_at);
	swr_row_set_time(&values, SWR_SNAPSHOT_INVALIDATED_AT, facts->invalidated_at);
	swr_row_set_time(&values, SWR_SNAPSHOT_NOT_FOUND_AT, facts->not_found_at);
	swr_row_set_number(&values, SWR_SNAPSHOT_REQUEST_STAMP,
					   is_unsuccessful(facts) ? snapshot->stamp : 0);
	swr_row_set_pointer(&values, SWR_SNAPSHOT_ERROR, snapshot->error);
	swr_row_set_pointer(&values, SWR_SNAPSHOT_ETAG, snapshot->validators.etag);
	swr_row_set_pointer(&values, SWR_SNAPSHOT_LAST_MODIFIED, snapshot->validators.last_modified);
	swr_row_set_number(&values, SWR_SNAPSHOT_VALIDATOR_STAMP, snapshot->validators.stamp);
	swr_row_set_number(&values, SWR_SNAPSHOT_BODY_HASH, snapshot->validators.body_hash);
	swr_row_set_number(&values, SWR_SNAPSHOT_NOT_FOUNDS, facts->not_founds);
	swr_row_set_number(&values, SWR_SNAPSHOT_RETRY_FLAGS, facts->retry_flags);
	return swr_write_save(writer, SWR_SNAPSHOTS, key, &snapshot->row, &values);
}

/* Returns whether the payload differs.  An equal one keeps its datum, and so its TOAST rows. */
bool
swr_snapshot_set_payload(SwrSnapshot *snapshot, Datum data)
{
	bool differs = snapshot->data == 0 || !datum_image_eq(snapshot->data, data, false, -1);

	if (differs)
		snapshot->data = data;
	snapshot->facts.has_data = true;
	return differs;
}

void
swr_snapshot_drop_payload(SwrSnapshot *snapshot)
{
	snapshot->data = 0;
	snapshot->validators = (SwrValidators){};
	snapshot->facts.has_data = false;
	snapshot->facts.fetched_at = SWR_NO_TIME;
	snapshot->facts.source_version = SWR_NO_TIME;
}

/* Forgets all that is known of the last answer and the failures since, but not the payload. */
void
swr_snapshot_reset_state(SwrSnapshot *snapshot)
{
	snapshot->facts.final = false;
	snapshot->facts.is_dated_ahead = false;
	snapshot->facts.failures = 0;
	snapshot->facts.retry_flags = 0;
	snapshot->facts.not_founds = 0;
	snapshot->facts.next_attempt_at = SWR_NO_TIME;
	snapshot->facts.invalidated_at = SWR_NO_TIME;
	snapshot->facts.not_found_at = SWR_NO_TIME;
	snapshot->error = 0;
}

/* When the sweep has something to do with the row. */
TimestampTz
swr_snapshot_sweep_at(const SwrSource *source, const SwrSnapshot *snapshot)
{
	return snapshot->facts.has_data
			   ? swr_freshness_erase_at(&source->ages, &snapshot->facts)
			   : swr_freshness_clear_at(&source->ages, &snapshot->facts, source->longest_ttl);
}
