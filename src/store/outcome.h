/*
 * outcome.h
 *	  Storing how an attempt to refresh a key ended.
 */
#ifndef SWR_OUTCOME_H
#define SWR_OUTCOME_H

#include "base/codec.h"
#include "table/write.h"

/* The first three are answers. */
typedef enum SwrOutcomeKind
{
	SWR_OUTCOME_PAYLOAD,
	SWR_OUTCOME_NOT_MODIFIED,
	SWR_OUTCOME_NOT_FOUND,
	SWR_OUTCOME_FAILURE,
	SWR_OUTCOME_AGAIN,	  /* to be sent again, or a failure if that was the last attempt */
	SWR_OUTCOME_UNSENT,	  /* back into the queue, as if it had not been dequeued */
	SWR_OUTCOME_ABANDONED /* only the queue row goes */
} SwrOutcomeKind;

/* The claim_id of an outcome whose key has no queue row. */
constexpr int SWR_NO_CLAIM = 0;

/* The one failure that storing an outcome can itself arrive at. */
#define SWR_NOTHING_TO_CONFIRM "HTTP 304, but no payload is stored"

typedef struct SwrOutcome
{
	SwrKey key;
	int64 claim_id;
	TimestampTz source_version;
	int64 stamp;
	TimestampTz sent_at;

	SwrOutcomeKind kind;
	SwrBlob payload; /* a jsonb */
	bool final;
	bool gone; /* a not-found answer that erases the payload */
	const char *etag;
	const char *last_modified;
	int64 validator_stamp;
	int64 body_hash; /* with SWR_OUTCOME_NOT_MODIFIED, it was the body and no 304 that said so */
	const char *error;
	bool passing;		/* the failure is likely to be gone soon */
	int64 delay;		/* before the next attempt */
	bool delay_doubles; /* with each attempt that has been made */
} SwrOutcome;

typedef enum SwrStoreResult
{
	SWR_STORE_BUSY,		/* a row is locked, so it must be tried again */
	SWR_STORED_NOTHING, /* fenced off, or nothing to report */
	SWR_STORED_PAYLOAD,
	SWR_STORED_NOT_FOUND,
	SWR_STORED_FAILURE
} SwrStoreResult;

extern void swr_outcome_serialize(SwrCodec *codec, SwrOutcome *outcome);
extern SwrStoreResult swr_outcome_store(SwrWriter *writer, SwrOutcome *outcome, bool notify);

#endif
