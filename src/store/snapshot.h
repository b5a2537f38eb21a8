/*
 * snapshot.h
 *	  Rows of swr.snapshots.
 */
#ifndef SWR_SNAPSHOT_H
#define SWR_SNAPSHOT_H

#include "source/cache.h"
#include "table/write.h"

/* What a conditional request needs.  A Datum is a text, or 0. */
typedef struct SwrValidators
{
	Datum etag;
	Datum last_modified;
	int64 stamp; /* of the URL and the secrets that they were given for; see fetch/validators.c */
	int64 body_hash; /* swr's own validator, for an API that has none; or 0 */
} SwrValidators;

/* A row as it was found, and its fields, which a writer changes.  A Datum is 0 for NULL. */
typedef struct SwrSnapshot
{
	TimestampTz found_at;
	SwrSnapshotFacts facts;
	Datum data;
	Datum error;
	SwrValidators validators;
	TimestampTz lease_until;
	int64 stamp; /* see swr_secret_stamp */
	/* The request has changed since its backoff or not-found answer, which has ended them. */
	bool request_changed;
	SwrRow row;
} SwrSnapshot;

extern void swr_snapshot_decode(const SwrSource *source, const SwrKey *key, SwrSnapshot *snapshot);
extern void swr_snapshot_find(const SwrSource *source, const SwrKey *key, Snapshot mvcc,
							  SwrSnapshot *snapshot);
extern bool swr_snapshot_find_locked(SwrWriter *writer, const SwrSource *source, const SwrKey *key,
									 SwrSnapshot *snapshot);
extern bool swr_snapshot_save(SwrWriter *writer, const SwrKey *key, const SwrSnapshot *snapshot);
extern bool swr_snapshot_set_payload(SwrSnapshot *snapshot, Datum data);
extern void swr_snapshot_drop_payload(SwrSnapshot *snapshot);
extern void swr_snapshot_reset_state(SwrSnapshot *snapshot);
extern TimestampTz swr_snapshot_sweep_at(const SwrSource *source, const SwrSnapshot *snapshot);

#endif
