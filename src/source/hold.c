/*
 * hold.c
 *	  Why, and until when, a source or one of its accounts sends nothing.
 */
#include "postgres.h"

#include "base/settings.h"
#include "rules/circuit.h"
#include "source/budget.h"
#include "source/hold.h"
#include "source/secret.h"

/*
 * Brings the circuits of the id's account, or for NULL the source's, up to date.  A breaker is
 * closed if it was switched off, or if the source or a secret that they cover has changed since it
 * tripped. After such a change a throttle is half open, since a new credential may have a quota of
 * its own.
 */
static void
follow_changes(SwrCircuits *circuits, const SwrSource *source, const SwrId *id)
{
	int64 stamp;

	if (circuits->breaker.strikes == 0 && !circuits->throttle.tripped)
		return;
	stamp = swr_secret_shared_stamp(source, id);
	if (source->breaker_failures == 0 || circuits->breaker_stamp != stamp)
		circuits->breaker = (SwrCircuit){};
	if (circuits->throttle.tripped && circuits->throttle_stamp != stamp)
		circuits->throttle.until = circuits->throttle.tripped_at;
}

/* These two return circuits as they apply now. */
SwrCircuits
swr_hold_circuits(const SwrSource *source)
{
	SwrCircuits circuits = swr_state_circuits(source->state);

	follow_changes(&circuits, source, NULL);
	return circuits;
}

SwrAccountState
swr_hold_account(const SwrSource *source, const SwrId *id)
{
	SwrAccountState state = swr_account_state_read(source->state, swr_source_account(source, id));

	follow_changes(&state.circuits, source, id);
	return state;
}

/* The same for a key, which may have no account. */
SwrCircuits
swr_hold_circuits_of_key(const SwrSource *source, const SwrKey *key)
{
	SwrId id;

	if (source->account_parts == 0 || source->state->accounts == 0 ||
		swr_source_split_id(source, key, &id) != NULL)
		return (SwrCircuits){};
	return swr_hold_account(source, &id).circuits;
}

static void
add_reason(SwrHold *hold, SwrHoldReason reason, TimestampTz until)
{
	if (hold->reason == SWR_HOLD_NONE)
		hold->reason = reason;
	hold->stopped |= reason != SWR_HOLD_THROTTLED;
	hold->until = Max(hold->until, until);
}

void
swr_hold_add_circuits(SwrHold *hold, const SwrCircuits *circuits)
{
	SwrMoment now = swr_clock_now();

	if (swr_circuit_is_open(&circuits->throttle, now))
		add_reason(hold, SWR_HOLD_THROTTLED,
				   swr_clock_to_same_time(circuits->throttle.until, circuits->clock_offset));
	if (swr_circuit_is_open(&circuits->breaker, now))
		add_reason(hold, SWR_HOLD_BREAKER,
				   swr_clock_to_same_time(circuits->breaker.until, circuits->clock_offset));
}

/* With a key, which may be NULL, the hold of its account counts too. */
SwrHold
swr_hold_of(const SwrSource *source, const SwrKey *key, TimestampTz now)
{
	SwrHold hold = SWR_NOT_HELD;

	if (swr_is_own_process && swr_area_database()->registry.is_offline)
		add_reason(&hold, SWR_HOLD_OFFLINE, SWR_NEVER);
	if (source->paused)
		add_reason(&hold, SWR_HOLD_PAUSED, SWR_NEVER);
	if (source->state->tripped)
	{
		SwrCircuits circuits = swr_hold_circuits(source);

		swr_hold_add_circuits(&hold, &circuits);
	}
	if (source->budget != NULL)
	{
		SwrBalance balance = swr_budget_balance(source, now);

		if (balance.left == 0)
			add_reason(&hold, SWR_HOLD_BUDGET, balance.renews_at);
	}
	if (key != NULL && source->state->tripped_accounts > 0)
	{
		SwrCircuits circuits = swr_hold_circuits_of_key(source, key);
		bool was_free = hold.reason == SWR_HOLD_NONE;

		swr_hold_add_circuits(&hold, &circuits);
		hold.is_of_account = was_free;
	}
	return hold;
}

const char *
swr_hold_describe(const SwrSource *source, const SwrHold *hold)
{
	static const char *const states[] = {"is not held",
										 "is paused",
										 "is throttled by its upstream",
										 "has an open circuit breaker",
										 "has spent its budget",
										 "is in a database that is offline"};
	const char *missing = hold->reason == SWR_HOLD_BUDGET ? swr_budget_missing(source) : NULL;

	return missing != NULL
			   ? missing
			   : psprintf("%ssource \"%s\" %s", hold->is_of_account ? "the key's account of " : "",
						  source->name, states[hold->reason]);
}

/* Describes an OAuth2 client or budget that the source names and cannot use; else NULL. */
const char *
swr_hold_missing(const SwrSource *source)
{
	return source->unusable != NULL ? source->unusable : swr_budget_missing(source);
}
