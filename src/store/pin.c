/*
 * pin.c
 *	  Rows of swr.pins.
 *
 * A pin's due_at says when the worker next checks the key; whether it needs a refresh then is for
 * the claim to decide. So a due_at that is too early only costs a check. Every write of the key
 * brings due_at forward if that is needed. A pin that an offline connection has set is not due
 * until an online one writes or pins the key.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/timestamp.h"

#include "base/settings.h"
#include "shmem/signals.h"
#include "source/offline.h"
#include "store/claim.h"
#include "store/pin.h"

constexpr int64 HELD_RETRY = SWR_SECONDS(5);
constexpr int64 RETRY = SWR_SECONDS(1);
constexpr int64 FIRST_CHECK = SWR_SECONDS(5);

static int64
every_of(const SwrRow *pin)
{
	Datum every = swr_row_get_pointer(&pin->values, SWR_PIN_EVERY);

	return every != 0 ? swr_clock_duration(DatumGetIntervalP(every)) : SWR_NEVER;
}

/*
 * Limits the time at which a pin is next checked to one interval from now.  A change of the source
 * or a secret ends a backoff or a not-found answer without a signal, so a pin in that state is
 * checked again after as long as the state has lasted so far.
 */
static TimestampTz
next_check_at(TimestampTz at, int64 every, const SwrSnapshotFacts *facts, TimestampTz now)
{
	if (facts->failures > 0 || facts->not_found_at != SWR_NO_TIME)
		every = Min(every, Max(swr_clock_since(facts->written_at, now), FIRST_CHECK));
	return Min(Max(at, now), swr_clock_add(now, Max(every, RETRY)));
}

static bool
save(SwrWriter *writer, const SwrSource *source, const SwrKey *key, const SwrRow *pin,
	 SwrValues values, TimestampTz due_at)
{
	swr_row_set_time(&values, SWR_PIN_DUE_AT, due_at);
	swr_signals_pinned(source->state, due_at);
	return swr_write_save(writer, SWR_PINS, key, pin, &values);
}

/* If the whole database is offline, the worker itself holds its pins back. */
static bool
must_stay_asleep(void)
{
	return swr_offline && !swr_is_own_process && !swr_offline_is_set_on_database();
}

static TimestampTz
first_check_at(const SwrRow *pin)
{
	if (!must_stay_asleep())
		return GetCurrentTimestamp();
	return pin->tuple != NULL ? swr_row_get_time(&pin->values, SWR_PIN_DUE_AT) : SWR_NEVER;
}

/* Needs a writer that waits. */
void
swr_pin_set(SwrWriter *writer, const SwrSource *source, const SwrKey *key, Interval *every)
{
	SwrValues values;
	SwrRow pin;

	do
	{
		swr_write_find_locked(writer, SWR_PINS, key, &pin);
		values = swr_row_draft(&pin);
		swr_row_set(&values, SWR_PIN_SOURCE, CStringGetTextDatum(source->name));
		swr_row_set(&values, SWR_PIN_EVERY, IntervalPGetDatum(every));
	} while (!save(writer, source, key, &pin, values, first_check_at(&pin)));
}

bool
swr_pin_remove(SwrWriter *writer, const SwrKey *key)
{
	SwrRow pin;

	if (!swr_write_find_locked(writer, SWR_PINS, key, &pin) || pin.tuple == NULL)
		return false;
	swr_write_delete(writer, SWR_PINS, key, &pin);
	return true;
}

/* Brings a key's pin forward, if it has one, after the key has been written. */
void
swr_pin_follow(SwrWriter *writer, const SwrSource *source, const SwrKey *key,
			   const SwrSnapshotFacts *facts)
{
	TimestampTz now;
	TimestampTz due_at;
	SwrRow pin;

	if (swr_write_is_empty(writer, SWR_PINS) || !swr_scan_find_to_write(SWR_PINS, key, &pin) ||
		must_stay_asleep())
		return;
	now = GetCurrentTimestamp();
	due_at = next_check_at(swr_freshness_pin_due_at(&source->ages, facts, every_of(&pin)),
						   every_of(&pin), facts, now);
	if (due_at < swr_row_get_time(&pin.values, SWR_PIN_DUE_AT) &&
		swr_write_lock(writer, SWR_PINS, key, &pin) == SWR_LOCKED)
		save(writer, source, key, &pin, pin.values, due_at);
}

/*
 * Returns the keys of the first pins that are due and not busy, and says when more will be.  A pin
 * that is further ahead than any could be was set before the clock stepped back, and is due too.
 * It may come after others that are not, so it is found for sure only with "checks_all".
 */
List *
swr_pin_due(const SwrSource *source, int limit, bool checks_all, TimestampTz now,
			TimestampTz *next_at)
{
	List *keys = NIL;
	SwrScan scan;
	SwrRow pin;

	*next_at = SWR_NEVER;
	swr_scan_begin(&scan, SWR_PINS, true, GetActiveSnapshot());
	swr_scan_where_text(&scan, source->name);
	while (swr_scan_next_row(&scan, &pin))
	{
		TimestampTz due_at = swr_row_get_time(&pin.values, SWR_PIN_DUE_AT);
		SwrKey *key;

		if (due_at != SWR_NEVER &&
			due_at > swr_clock_add(now + SWR_CLOCK_TOLERANCE, Max(every_of(&pin), FIRST_CHECK)))
			due_at = now;
		if (due_at > now || list_length(keys) == limit)
		{
			*next_at = Min(*next_at, due_at);
			if (!checks_all || due_at <= now)
				break;
			heap_freetuple(pin.tuple);
			continue;
		}
		if (swr_write_looks_busy(&pin))
		{
			*next_at = now + RETRY;
			heap_freetuple(pin.tuple);
			continue;
		}
		key = palloc(sizeof(SwrKey));
		*key = swr_key_from_datum(pin.values.datums[SWR_PIN_KEY]);
		keys = lappend(keys, key);
	}
	swr_scan_end(&scan);
	return keys;
}

/* The outcome of a refresh brings this time forward again. */
static TimestampTz
next_check_after_claim(const SwrClaim *claim, SwrClaimResult result, TimestampTz now)
{
	if (result == SWR_CLAIM_QUEUED || result == SWR_CLAIM_PENDING)
		return swr_clock_add(now, Max(claim->every, FIRST_CHECK));
	if (result == SWR_CLAIM_BACKOFF || result == SWR_CLAIM_NEEDLESS)
		return next_check_at(claim->retry_at, claim->every, &claim->facts, now);
	/* An account's hold may end early, when its secret changes. */
	if (result == SWR_CLAIM_HELD && claim->source->account_parts != 0)
		return Min(claim->retry_at, now + HELD_RETRY);
	return now + RETRY;
}

/* For the worker: claims a pinned key if it is due.  Without "claim", it only postpones the pin. */
void
swr_pin_serve(SwrWriter *writer, const SwrKey *key, bool claim)
{
	SwrSpan name = swr_source_name_in(key);
	SwrClaim request = {.key = key, .priority = SWR_PRIORITY_BACKGROUND};
	SwrClaimResult result = SWR_CLAIM_PENDING;
	TimestampTz now = GetCurrentTimestamp();
	SwrRow pin;

	if (!swr_cache_lock_name(name, AccessShareLock, false))
		return;
	request.source = swr_cache_find(name);
	if (request.source == NULL)
		return;
	if (!swr_write_find_locked(writer, SWR_PINS, key, &pin))
		swr_signals_pinned(request.source->state, now + RETRY);
	else if (pin.tuple != NULL)
	{
		request.every = every_of(&pin);
		if (claim && swr_source_check_id(request.source, key) == NULL)
			result = swr_claim(writer, &request);
		save(writer, request.source, key, &pin, pin.values,
			 next_check_after_claim(&request, result, now));
	}
}
