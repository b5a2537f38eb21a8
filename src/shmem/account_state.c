/*
 * account_state.c
 *	  What all processes know of an account: its circuits and its limiter.
 *
 * An account is known by a hash, which also covers its source. It has an entry only while there is
 * something to know, so memory does not grow with the number of accounts. Only the worker changes
 * an entry.
 */
#include "postgres.h"

#include "shmem/account_state.h"

/* Strikes in a row, and a breaker's having closed, are remembered for this long. */
constexpr int64 MEMORY = 15 * USECS_PER_MINUTE;
constexpr int BUCKETS_PER_CALL = 256;

typedef struct Entry
{
	dsa_pointer next; /* must come first; see SwrAccountStates */
	uint64 account;
	dsa_pointer source;
	SwrMoment needed_until;
	SwrAccountState state;
} Entry;

static SwrAccountStates *
lock_states(LWLockMode mode)
{
	SwrAccountStates *states = &swr_area_database()->accounts;

	LWLockAcquire(&states->lock, mode);
	return states;
}

/* Returns the link that points to an account's entry, or the empty one at the end of its bucket. */
static dsa_pointer *
find_link(SwrAccountStates *states, uint64 account)
{
	dsa_pointer *link = &states->buckets[account % SWR_ACCOUNT_BUCKETS];

	while (DsaPointerIsValid(*link) && ((Entry *) swr_area_address(*link))->account != account)
		link = swr_area_address(*link);
	return link;
}

SwrAccountState
swr_account_state_read(const SwrSourceState *source, uint64 account)
{
	SwrAccountState state = {};
	SwrAccountStates *states;
	const Entry *entry;

	if (source->accounts == 0)
		return state;
	states = lock_states(LW_SHARED);
	entry = swr_area_address(*find_link(states, account));
	if (entry != NULL)
		state = entry->state;
	LWLockRelease(&states->lock);
	return state;
}

static void
count(const Entry *entry, int change)
{
	SwrSourceState *source = swr_area_address(entry->source);

	source->accounts += change;
	if (entry->state.circuits.throttle.tripped || entry->state.circuits.breaker.tripped)
		source->tripped_accounts += change;
}

static SwrMoment
needed_until(const SwrAccountState *state, SwrMoment now)
{
	const SwrCircuits *circuits = &state->circuits;
	SwrMoment moved_at = circuits->breaker_closed_at;

	if (circuits->throttle.strikes > 0 || circuits->breaker.strikes > 0)
		moved_at = Max(Max(circuits->throttle.until, circuits->breaker.until), now);
	return Max(swr_clock_add(moved_at, MEMORY), state->limiter_full_at);
}

typedef struct Change
{
	SwrSourceState *source;
	uint64 account;
	const SwrAccountState *state;
} Change;

static void
apply_change(void *arg)
{
	const Change *change = arg;
	SwrMoment now = swr_clock_now();
	SwrMoment until = needed_until(change->state, now);
	SwrAccountStates *states = lock_states(LW_EXCLUSIVE);
	dsa_pointer *link = find_link(states, change->account);
	Entry *entry = swr_area_address(*link);
	Entry before = entry != NULL ? *entry : (Entry){};

	if (entry == NULL && until > now)
	{
		*link = dsa_allocate(swr_area, sizeof(Entry));
		entry = swr_area_address(*link);
	}
	if (entry != NULL)
	{
		*entry = (Entry){before.next, change->account, change->source->self, until, *change->state};
		/* In this order, a reader without the lock never sees a count drop to zero in between. */
		count(entry, 1);
	}
	if (DsaPointerIsValid(before.source))
		count(&before, -1);
	LWLockRelease(&states->lock);
}

/* If there is no room for a new entry, the state is lost. */
void
swr_account_state_write(SwrSourceState *source, uint64 account, const SwrAccountState *state)
{
	Change change = {source, account, state};
	SwrMoment now = swr_clock_now();

	if (DsaPointerIsValid(source->self) && (source->accounts > 0 || needed_until(state, now) > now))
		swr_area_try(apply_change, &change);
}

/*
 * Counts the accounts whose circuits are open, and have tripped under this version of the source.
 */
SwrHeldAccounts
swr_account_state_count_held(const SwrSourceState *source, TimestampTz version)
{
	SwrHeldAccounts held = {0, 0};
	SwrMoment now = swr_clock_now();

	for (int i = 0; i < SWR_ACCOUNT_BUCKETS && source->tripped_accounts > 0; i++)
	{
		SwrAccountStates *states = lock_states(LW_SHARED);

		for (const Entry *entry = swr_area_address(states->buckets[i]); entry != NULL;
			 entry = swr_area_address(entry->next))
			if (entry->source == source->self && entry->state.source_version == version)
			{
				held.throttled += swr_circuit_is_open(&entry->state.circuits.throttle, now);
				held.breakers += swr_circuit_is_open(&entry->state.circuits.breaker, now);
			}
		LWLockRelease(&states->lock);
	}
	return held;
}

/* Frees the entries that are no longer needed, in a part of the table at each call. */
void
swr_account_state_forget_some(void)
{
	static int bucket = 0;
	SwrMoment now = swr_clock_now();
	SwrAccountStates *states = lock_states(LW_EXCLUSIVE);

	for (int i = 0; i < BUCKETS_PER_CALL; i++, bucket = (bucket + 1) % SWR_ACCOUNT_BUCKETS)
		for (dsa_pointer *link = &states->buckets[bucket]; DsaPointerIsValid(*link);)
		{
			dsa_pointer pointer = *link;
			Entry *entry = swr_area_address(pointer);

			if (entry->needed_until > now)
			{
				link = &entry->next;
				continue;
			}
			*link = entry->next;
			count(entry, -1);
			dsa_free(swr_area, pointer);
		}
	LWLockRelease(&states->lock);
}
