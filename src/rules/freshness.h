/*
 * freshness.h
 *	  What may be served for a key, whether it is due, and when its row can go.
 */
#ifndef SWR_FRESHNESS_H
#define SWR_FRESHNESS_H

#include "base/clock.h"

/* The first that applies is the status. */
typedef enum SwrStatus
{
	SWR_STATUS_NOT_FOUND,
	SWR_STATUS_FRESH,
	SWR_STATUS_STALE,
	SWR_STATUS_STALE_IF_ERROR,
	SWR_STATUS_ERROR,
	SWR_STATUS_MISS
} SwrStatus;

/* Why a source or an account sends nothing; the first that applies is reported. */
typedef enum SwrHoldReason
{
	SWR_HOLD_NONE,
	SWR_HOLD_PAUSED,
	SWR_HOLD_THROTTLED,
	SWR_HOLD_BREAKER,
	SWR_HOLD_BUDGET,
	SWR_HOLD_OFFLINE /* only the worker has this one */
} SwrHoldReason;

typedef struct SwrHold
{
	SwrHoldReason reason;
	bool stopped;		/* nothing is queued either */
	TimestampTz until;	/* when every reason has ended; SWR_NEVER if that is not known */
	bool is_of_account; /* the reason is that of the key's account, and not the whole source's */
} SwrHold;

/* A not-found answer lasts a minute, then an hour, and from then on the audience's TTL. */
constexpr int SWR_RISING_TTL = -1;

/* A source's options on age.  Durations without a limit are SWR_NEVER. */
typedef struct SwrAges
{
	int64 stale_for;
	int64 stale_if_error;
	int64 not_found_ttl; /* or SWR_RISING_TTL */
	int64 retention;
	int64 manual_cooldown;
	double refresh_ahead; /* 1 for none */
	int nexpiries;
	const TimestampTz *expiries; /* changes that expired all snapshots, oldest first */
} SwrAges;

/* The bits of a snapshot's retry_flags.  The last two stay until the key succeeds. */
constexpr int SWR_RETRY_PASSING = 0x01;		/* the last failure was a passing one */
constexpr int SWR_RETRY_AS_TRIAL = 0x02;	/* a backoff was cut short for a half-open breaker */
constexpr int SWR_RETRY_AFTER_CLOSE = 0x04; /* a backoff was cut short as a breaker closed */

/*
 * A snapshot's times and counts.  swr_snapshot_decode corrects those of the row for a step of the
 * clock, a changed request and the breaker.  A time that is not set is SWR_NO_TIME.
 */
typedef struct SwrSnapshotFacts
{
	bool has_data;
	bool final;
	bool is_dated_ahead; /* its answer is, by more than the clock's tolerance */
	int failures;
	int retry_flags;
	int not_founds; /* answers in a row */
	TimestampTz fetched_at;
	TimestampTz source_version;
	TimestampTz written_at;
	TimestampTz next_attempt_at;
	TimestampTz last_manual_at;
	TimestampTz invalidated_at;
	TimestampTz not_found_at;
} SwrSnapshotFacts;

extern const SwrSnapshotFacts swr_freshness_nothing;

extern const char *swr_freshness_status_name(SwrStatus status);
extern const char *swr_freshness_hold_name(SwrHoldReason reason);
extern bool swr_freshness_has_payload(const SwrAges *ages, const SwrSnapshotFacts *facts,
									  TimestampTz now);
extern bool swr_freshness_is_mirrored(const SwrSnapshotFacts *facts);
extern bool swr_freshness_is_outdated(const SwrAges *ages, const SwrSnapshotFacts *facts);
extern SwrStatus swr_freshness_status(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 ttl,
									  const SwrHold *hold, bool wait_ran_out, TimestampTz now);
extern bool swr_freshness_is_due(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 ttl,
								 TimestampTz now);
extern TimestampTz swr_freshness_pin_due_at(const SwrAges *ages, const SwrSnapshotFacts *facts,
											int64 every);
extern TimestampTz swr_freshness_erase_at(const SwrAges *ages, const SwrSnapshotFacts *facts);
extern TimestampTz swr_freshness_clear_at(const SwrAges *ages, const SwrSnapshotFacts *facts,
										  int64 longest_ttl);
extern TimestampTz swr_freshness_expires_at(const SwrAges *ages, const SwrSnapshotFacts *facts,
											int64 ttl, TimestampTz now);
extern TimestampTz swr_freshness_served_until(const SwrAges *ages, const SwrSnapshotFacts *facts,
											  int64 ttl, TimestampTz now);
extern void swr_freshness_end_backoff(SwrSnapshotFacts *facts);
extern void swr_freshness_distrust_future(SwrSnapshotFacts *facts, TimestampTz now);
extern void swr_freshness_follow_breaker(SwrSnapshotFacts *facts, bool tripped,
										 TimestampTz moved_at, TimestampTz now);

static inline bool
swr_freshness_serves_data(SwrStatus status)
{
	return status >= SWR_STATUS_FRESH && status <= SWR_STATUS_STALE_IF_ERROR;
}

static inline bool
swr_freshness_has_answer(SwrStatus status)
{
	return status < SWR_STATUS_ERROR;
}

#endif
