/*
 * freshness.c
 *	  What may be served for a key, whether it is due, and when its row can go.
 */
#include "postgres.h"

#include "rules/freshness.h"

/* The empty row that an erasure or invalidation leaves must outlast the reads under way. */
constexpr int64 EMPTY_ROW_GRACE = SWR_SECONDS(2);
/* The least time for which a row is kept after its backoff or not-found answer has ended. */
constexpr int64 LEAST_MEMORY = SWR_SECONDS(10);

const SwrSnapshotFacts swr_freshness_nothing = {.fetched_at = SWR_NO_TIME,
												.source_version = SWR_NO_TIME,
												.written_at = SWR_NO_TIME,
												.next_attempt_at = SWR_NO_TIME,
												.last_manual_at = SWR_NO_TIME,
												.invalidated_at = SWR_NO_TIME,
												.not_found_at = SWR_NO_TIME};

const char *
swr_freshness_status_name(SwrStatus status)
{
	static const char *const names[] = {"not_found",	  "fresh", "stale",
										"stale_if_error", "error", "miss"};

	return names[status];
}

const char *
swr_freshness_hold_name(SwrHoldReason reason)
{
	static const char *const names[] = {NULL,	   "paused", "throttled",
										"breaker", "budget", "offline"};

	return names[reason];
}

static bool
is_not_found(const SwrSnapshotFacts *facts)
{
	return facts->not_found_at != SWR_NO_TIME;
}

/* When retention erases the payload, even one that a not-found answer hides. */
TimestampTz
swr_freshness_erase_at(const SwrAges *ages, const SwrSnapshotFacts *facts)
{
	return facts->has_data ? swr_clock_add(facts->fetched_at, ages->retention) : SWR_NEVER;
}

/* Whether the latest answer is a payload that may still be kept. */
bool
swr_freshness_has_payload(const SwrAges *ages, const SwrSnapshotFacts *facts, TimestampTz now)
{
	return facts->has_data && !is_not_found(facts) && now < swr_freshness_erase_at(ages, facts);
}

/*
 * Whether mirrors show the payload.  Nobody reads a key again once its rows are gone, so they
 * outlast one not-found answer, which may be a stray.
 */
bool
swr_freshness_is_mirrored(const SwrSnapshotFacts *facts)
{
	return facts->has_data && (!is_not_found(facts) || (facts->not_founds == 1 && !facts->final));
}

/* The first change of the source that the payload does not reflect. */
static TimestampTz
outdated_at(const SwrAges *ages, const SwrSnapshotFacts *facts)
{
	TimestampTz version =
		facts->source_version != SWR_NO_TIME ? facts->source_version : facts->fetched_at;
	TimestampTz at = SWR_NEVER;

	for (int i = ages->nexpiries - 1; i >= 0 && ages->expiries[i] > version; i--)
		at = ages->expiries[i];
	return at;
}

bool
swr_freshness_is_outdated(const SwrAges *ages, const SwrSnapshotFacts *facts)
{
	return outdated_at(ages, facts) != SWR_NEVER;
}

static int64
not_found_lifetime(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 ttl)
{
	if (ages->not_found_ttl != SWR_RISING_TTL)
		return ages->not_found_ttl;
	return Min(ttl, facts->not_founds == 1	 ? USECS_PER_MINUTE
					: facts->not_founds == 2 ? USECS_PER_HOUR
											 : SWR_NEVER);
}

/* When the latest answer expires.  An event that expired it is past, even if it is dated later. */
TimestampTz
swr_freshness_expires_at(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 ttl,
						 TimestampTz now)
{
	TimestampTz event = is_not_found(facts) ? SWR_NEVER : outdated_at(ages, facts);
	TimestampTz by_age;

	if (facts->final)
		by_age = SWR_NEVER;
	else if (is_not_found(facts))
		by_age = swr_clock_add(facts->not_found_at, not_found_lifetime(ages, facts, ttl));
	else
		by_age = swr_clock_add(facts->fetched_at, ttl);

	if (facts->is_dated_ahead)
		event = Min(event, Max(facts->fetched_at, facts->not_found_at));
	if (facts->invalidated_at != SWR_NO_TIME)
		event = Min(event, facts->invalidated_at);
	return event == SWR_NEVER ? by_age : Min(by_age, Min(event, now));
}

/* Until when the payload can be served while refreshes fail; SWR_NO_TIME if there is none. */
TimestampTz
swr_freshness_served_until(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 ttl,
						   TimestampTz now)
{
	TimestampTz until;

	if (!swr_freshness_has_payload(ages, facts, now))
		return SWR_NO_TIME;
	until = swr_clock_add(swr_freshness_expires_at(ages, facts, ttl, now),
						  Max(ages->stale_for, ages->stale_if_error));
	return Min(until, swr_freshness_erase_at(ages, facts));
}

SwrStatus
swr_freshness_status(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 ttl,
					 const SwrHold *hold, bool wait_ran_out, TimestampTz now)
{
	TimestampTz expiry = swr_freshness_expires_at(ages, facts, ttl, now);
	bool failed = facts->failures > 0;

	if (is_not_found(facts) && now < swr_clock_add(expiry, ages->stale_for))
		return SWR_STATUS_NOT_FOUND;
	if (swr_freshness_has_payload(ages, facts, now))
	{
		if (now < expiry)
			return SWR_STATUS_FRESH;
		if (now < swr_clock_add(expiry, ages->stale_for))
			return SWR_STATUS_STALE;
		if (now < swr_clock_add(expiry, ages->stale_if_error) &&
			(failed || hold->reason != SWR_HOLD_NONE || wait_ran_out))
			return SWR_STATUS_STALE_IF_ERROR;
	}
	return failed || hold->stopped ? SWR_STATUS_ERROR : SWR_STATUS_MISS;
}

/* Whether the key is due, provided that it is not queued. */
bool
swr_freshness_is_due(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 ttl, TimestampTz now)
{
	if (now < facts->next_attempt_at)
		return false;
	if (is_not_found(facts))
		return now >= swr_freshness_expires_at(ages, facts, ttl, now);
	if (!swr_freshness_has_payload(ages, facts, now))
		return true;
	if (ages->refresh_ahead < 1)
		ttl = (int64) ((double) ttl * ages->refresh_ahead);
	return now >= swr_freshness_expires_at(ages, facts, ttl, now);
}

/* When a pin next refreshes its key.  With "every" 0, this is swr_refresh's rule too. */
TimestampTz
swr_freshness_pin_due_at(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 every)
{
	TimestampTz at = SWR_NO_TIME;

	if (facts->is_dated_ahead)
		return facts->next_attempt_at;
	if (facts->final && swr_freshness_expires_at(ages, facts, every, SWR_NO_TIME) == SWR_NEVER)
		at = SWR_NEVER;
	else if (is_not_found(facts) || facts->has_data)
		at = swr_clock_add(is_not_found(facts) ? facts->not_found_at : facts->fetched_at, every);
	if (!is_not_found(facts))
		at = Min(at, swr_freshness_erase_at(ages, facts));
	return Max(at, facts->next_attempt_at);
}

/* What lasted from "start" to "end" is remembered for as long again. */
static TimestampTz
remembered_until(TimestampTz start, TimestampTz end)
{
	int64 lasted = start == SWR_NO_TIME ? 0 : swr_clock_since(start, end);

	return swr_clock_add(end, Max(lasted, LEAST_MEMORY));
}

/* When a row that has no payload and is not queued can be deleted. */
TimestampTz
swr_freshness_clear_at(const SwrAges *ages, const SwrSnapshotFacts *facts, int64 longest_ttl)
{
	TimestampTz at = swr_clock_add(facts->written_at, EMPTY_ROW_GRACE);

	/* Deleting a count would restart its backoffs or not-found answers from the shortest. */
	if (facts->failures > 0 || (facts->not_founds > 0 && ages->not_found_ttl == SWR_RISING_TTL))
		at = Max(at, swr_clock_add(facts->written_at, longest_ttl));
	if (facts->last_manual_at != SWR_NO_TIME)
		at = Max(at, swr_clock_add(facts->last_manual_at, ages->manual_cooldown));
	if (facts->next_attempt_at != SWR_NO_TIME)
		at = Max(at, remembered_until(facts->written_at, facts->next_attempt_at));
	if (is_not_found(facts))
		at = Max(at,
				 remembered_until(facts->not_found_at,
								  swr_freshness_expires_at(ages, facts, longest_ttl, SWR_NEVER)));
	return at;
}

/* Ends a backoff or a not-found answer, because the request has changed since it was made. */
void
swr_freshness_end_backoff(SwrSnapshotFacts *facts)
{
	facts->next_attempt_at = SWR_NO_TIME;
	facts->retry_flags = 0;
	facts->not_founds = 0;
	if (is_not_found(facts))
	{
		facts->invalidated_at = facts->not_found_at;
		facts->not_found_at = SWR_NO_TIME;
		facts->final = false;
	}
}

/*
 * A time that is ahead of the clock was written before that stepped back, so nobody knows how long
 * ago.  An answer with such a date has expired, and such a backoff or cooldown has ended.
 */
void
swr_freshness_distrust_future(SwrSnapshotFacts *facts, TimestampTz now)
{
	TimestampTz latest = now + SWR_CLOCK_TOLERANCE;

	facts->is_dated_ahead =
		(is_not_found(facts) ? facts->not_found_at : facts->fetched_at) > latest;
	if (unlikely(facts->written_at > latest))
		facts->next_attempt_at = SWR_NO_TIME;
	if (unlikely(facts->last_manual_at > latest))
		facts->last_manual_at = SWR_NO_TIME;
}

/*
 * Ends the backoff of a passing failure if the source's breaker has closed since.  It also ends if
 * the breaker has become half open, since otherwise no key might be due to try the upstream.  Each
 * happens once until the key succeeds, so that a key which always fails cannot keep a breaker busy.
 *
 * "moved_at" is when a breaker that has tripped becomes half open, or when one that has not closed.
 */
void
swr_freshness_follow_breaker(SwrSnapshotFacts *facts, bool tripped, TimestampTz moved_at,
							 TimestampTz now)
{
	int reason = tripped ? SWR_RETRY_AS_TRIAL : SWR_RETRY_AFTER_CLOSE;

	if ((facts->retry_flags & SWR_RETRY_PASSING) && now < facts->next_attempt_at &&
		moved_at > facts->written_at && moved_at <= now && (reason & ~facts->retry_flags) != 0)
	{
		facts->retry_flags |= reason;
		facts->next_attempt_at = SWR_NO_TIME;
	}
}
