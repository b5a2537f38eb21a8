/*
 * freshness.c
 *	  Statuses and due keys, against the documented table worked out in arithmetic that cannot
 *	  overflow.
 *
 * Times and durations are mostly a few microseconds, so that boundaries are hit exactly.
 */
#include "postgres.h"

#include "property.h"
#include "rules/circuit.h"
#include "rules/freshness.h"

typedef struct Case
{
	SwrAges ages;
	SwrSnapshotFacts facts;
	SwrHold hold;
	int64 ttl;
	bool wait_ran_out;
} Case;

static int64
duration(void)
{
	return one_in(6) ? any_duration() : between(0, 12);
}

static TimestampTz
past(void)
{
	return PRESENT - between(0, 12);
}

static SwrSnapshotFacts
any_facts(void)
{
	SwrSnapshotFacts facts = swr_freshness_nothing;

	facts.written_at = past();
	facts.has_data = !one_in(4);
	if (facts.has_data)
		facts.fetched_at = facts.source_version = past();
	if (one_in(4))
		facts.not_found_at = past();
	if (one_in(4))
		facts.invalidated_at = past();
	facts.final = (facts.has_data || facts.not_found_at != SWR_NO_TIME) && one_in(5);
	facts.failures = one_in(3);
	if (facts.failures > 0)
		facts.next_attempt_at = past() + 6;
	return facts;
}

static Case
any_case(TimestampTz *changes)
{
	Case c = {.facts = any_facts(), .ttl = duration(), .wait_ran_out = one_in(5)};

	changes[0] = past();
	changes[1] = between(changes[0], PRESENT);
	c.ages.expiries = changes;
	c.ages.nexpiries = one_in(4) ? 2 : 0;
	c.ages.stale_for = duration();
	c.ages.stale_if_error = duration();
	c.ages.not_found_ttl = one_in(2) ? SWR_RISING_TTL : duration();
	c.ages.retention = one_in(2) ? SWR_NEVER : duration();
	c.ages.refresh_ahead = one_in(3) ? 0.5 : 1;
	c.hold.reason = one_in(3) ? between(SWR_HOLD_PAUSED, SWR_HOLD_BUDGET) : SWR_HOLD_NONE;
	c.hold.stopped = c.hold.reason != SWR_HOLD_NONE && c.hold.reason != SWR_HOLD_THROTTLED;
	return c;
}

static bool
is_not_found(const Case *c)
{
	return c->facts.not_found_at != SWR_NO_TIME;
}

static bool
has_payload(const Case *c, TimestampTz now)
{
	return c->facts.has_data && !is_not_found(c) && now - c->facts.fetched_at < c->ages.retention;
}

/* Negative until the latest answer expires. */
static int128
expired_for(const Case *c, int64 ttl, TimestampTz now)
{
	int128 expiry = (int128) c->facts.fetched_at + ttl;

	if (is_not_found(c))
		expiry = (int128) c->facts.not_found_at +
				 (c->ages.not_found_ttl == SWR_RISING_TTL ? c->ttl : c->ages.not_found_ttl);
	if (c->facts.final)
		expiry = SWR_NEVER;
	if (c->facts.invalidated_at != SWR_NO_TIME)
		expiry = Min(expiry, c->facts.invalidated_at);
	for (int i = 0; i < c->ages.nexpiries; i++)
		if (!is_not_found(c) && c->ages.expiries[i] > c->facts.source_version)
			expiry = Min(expiry, c->ages.expiries[i]);
	return now - expiry;
}

static SwrStatus
expected_status(const Case *c, TimestampTz now)
{
	int128 expired = expired_for(c, c->ttl, now);
	bool failed = c->facts.failures > 0;
	bool excused = failed || c->hold.reason != SWR_HOLD_NONE || c->wait_ran_out;

	if (is_not_found(c) && expired < c->ages.stale_for)
		return SWR_STATUS_NOT_FOUND;
	if (has_payload(c, now) && expired < 0)
		return SWR_STATUS_FRESH;
	if (has_payload(c, now) && expired < c->ages.stale_for)
		return SWR_STATUS_STALE;
	if (has_payload(c, now) && expired < c->ages.stale_if_error && excused)
		return SWR_STATUS_STALE_IF_ERROR;
	return failed || c->hold.stopped ? SWR_STATUS_ERROR : SWR_STATUS_MISS;
}

static bool
expected_due(const Case *c, TimestampTz now)
{
	bool absent = !is_not_found(c) && !has_payload(c, now);
	int64 ttl = c->ages.refresh_ahead < 1 ? c->ttl / 2 : c->ttl;

	return now >= c->facts.next_attempt_at && (absent || expired_for(c, ttl, now) >= 0);
}

static SwrStatus
status(const Case *c, TimestampTz now)
{
	return swr_freshness_status(&c->ages, &c->facts, c->ttl, &c->hold, c->wait_ran_out, now);
}

/* Neither a pin nor the clearing of a row gets round a backoff or a live not-found answer. */
static void
check_schedules(const Case *c)
{
	int64 every = duration();
	TimestampTz pin_at = swr_freshness_pin_due_at(&c->ages, &c->facts, every);
	TimestampTz clear_at = swr_freshness_clear_at(&c->ages, &c->facts, c->ttl);

	CHECK(pin_at >= c->facts.next_attempt_at);
	if (has_payload(c, PRESENT) && !c->facts.final && PRESENT >= c->facts.next_attempt_at)
		CHECK((pin_at <= PRESENT) == (PRESENT - c->facts.fetched_at >= every));
	CHECK(clear_at > c->facts.next_attempt_at && clear_at > c->facts.written_at);
	CHECK(clear_at == SWR_NEVER || !is_not_found(c) || expired_for(c, c->ttl, clear_at) >= 0);
}

/* A key whose backoff or not-found answer is lifted is due, and a hidden payload is not fresh. */
static void
check_lift(Case c)
{
	bool was_not_found = is_not_found(&c);

	swr_freshness_end_backoff(&c.facts);
	CHECK(status(&c, PRESENT) != SWR_STATUS_NOT_FOUND);
	CHECK(!was_not_found || status(&c, PRESENT) != SWR_STATUS_FRESH);
	CHECK(status(&c, PRESENT) == SWR_STATUS_FRESH ||
		  swr_freshness_is_due(&c.ages, &c.facts, c.ttl, PRESENT));
}

/* Not-found answers last a minute, an hour and then the TTL, and their count outlasts a TTL. */
static void
check_rising_lifetimes(Case c)
{
	int64 ttl = one_in(2) ? any_duration() : between(0, 2 * USECS_PER_HOUR);
	int64 steps[] = {ttl, Min(ttl, USECS_PER_MINUTE), Min(ttl, USECS_PER_HOUR), ttl};

	c.ages.not_found_ttl = SWR_RISING_TTL;
	c.facts = swr_freshness_nothing;
	c.facts.written_at = c.facts.not_found_at = PRESENT;
	c.facts.not_founds = (int) between(0, 3);
	CHECK(swr_freshness_expires_at(&c.ages, &c.facts, ttl, PRESENT) ==
		  swr_clock_add(PRESENT, steps[c.facts.not_founds]));
	CHECK(swr_freshness_clear_at(&c.ages, &c.facts, ttl) >= swr_clock_add(PRESENT, ttl));
}

/* However often a breaker moves, a key that keeps failing has two backoffs cut short at most. */
static void
check_breaker(void)
{
	SwrSnapshotFacts facts = swr_freshness_nothing;
	bool passing = !one_in(4);
	int early = 0;
	bool has_closed = false;

	facts.retry_flags = passing ? SWR_RETRY_PASSING : 0;
	for (TimestampTz now = PRESENT; now < PRESENT + 100; now += 10)
	{
		SwrCircuit breaker = {.tripped = one_in(2), .until = now + between(-3, 3)};

		facts.written_at = now - 5;
		facts.next_attempt_at = now + 5;
		swr_freshness_follow_breaker(&facts, breaker.tripped,
									 breaker.tripped ? breaker.until : now - 1, now);
		early += facts.next_attempt_at <= now;
		CHECK(facts.next_attempt_at > now || !swr_circuit_is_open(&breaker, now));
		CHECK(breaker.tripped || (facts.next_attempt_at <= now) == (passing && !has_closed));
		has_closed |= !breaker.tripped;
	}
	CHECK(early <= (passing ? 2 : 0));
}

/* After the clock has stepped back, nothing is fresh and nothing waits for the old time. */
static void
check_step_back(Case c)
{
	TimestampTz now = PRESENT - between(SWR_CLOCK_TOLERANCE + 13, USECS_PER_DAY);

	swr_freshness_distrust_future(&c.facts, now);
	CHECK(status(&c, now) != SWR_STATUS_FRESH);
	CHECK(swr_freshness_is_due(&c.ages, &c.facts, c.ttl, now));
	CHECK(swr_freshness_pin_due_at(&c.ages, &c.facts, duration()) <= now);
}

void
one_round(void)
{
	TimestampTz changes[2];
	Case c = any_case(changes);

	for (TimestampTz now = PRESENT; now < PRESENT + 26; now++)
	{
		CHECK(status(&c, now) == expected_status(&c, now));
		CHECK(swr_freshness_is_due(&c.ages, &c.facts, c.ttl, now) == expected_due(&c, now));
	}
	/* A clock that is set back does not undo an invalidation. */
	CHECK(c.facts.invalidated_at == SWR_NO_TIME || status(&c, PRESENT - 100) != SWR_STATUS_FRESH);
	check_schedules(&c);
	check_lift(c);
	check_rising_lifetimes(c);
	check_breaker();
	check_step_back(c);
}
