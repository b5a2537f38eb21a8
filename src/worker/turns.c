/*
 * turns.c
 *	  The turns of a source's accounts: whose keys are dequeued next, and who may send.
 *
 * The queue's index has a source's rows in order of time, so finding one account's would mean
 * passing all of another's. Instead, each row that is due is read once and listed under its
 * account. The lists are only a guide: a row is looked up again when it is dequeued, and listing it
 * twice changes nothing.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "worker/turns.h"

/* The more accounts are held, the less often each is checked. */
constexpr int64 RECHECK_GAP = SWR_MILLISECONDS(1);

/* So many jobs that wait for their accounts take no place in the source's concurrency. */
constexpr int MAX_PARKED = 1000;

static HTAB *listed_keys = NULL;

/* A key whose id is invalid goes under an account of its own, which is never held. */
static uint64
account_of(const SwrSource *source, const SwrKey *key)
{
	SwrId id;

	return swr_source_split_id(source, key, &id) == NULL ? swr_source_account(source, &id)
														 : swr_key_from_string(source->name).hash;
}

void
swr_turns_list(SwrLane *lane, const SwrKey *key, const SwrQueued *queued)
{
	SwrListedKey *listed;
	bool found;

	if (listed_keys == NULL)
	{
		HASHCTL shape = {.keysize = sizeof(int64), .entrysize = sizeof(SwrListedKey)};

		listed_keys = hash_create("swr listed keys", 16, &shape, HASH_ELEM | HASH_BLOBS);
	}
	listed = hash_search(listed_keys, &queued->claim_id, HASH_ENTER, &found);
	if (found && listed->priority == queued->priority)
		return;
	if (found)
		dlist_delete(&listed->node);
	else
	{
		listed->key = *key;
		listed->key.bytes =
			memcpy(MemoryContextAllocZero(TopMemoryContext, key->len + 1), key->bytes, key->len);
		listed->account = swr_account_get(lane, account_of(lane->source, key));
	}
	listed->priority = queued->priority;
	dlist_push_tail(&listed->account->keys[listed->priority], &listed->node);
	/* Someone who waits may just have stored the secret that ends the account's hold. */
	if (listed->priority <= SWR_PRIORITY_MANUAL)
		swr_account_wake(listed->account);
	else
		swr_account_update(listed->account, false);
}

/* The caller updates the account. */
void
swr_turns_unlist(SwrListedKey *listed)
{
	dlist_delete(&listed->node);
	pfree(unconstify(char *, listed->key.bytes));
	hash_search(listed_keys, &listed->claim_id, HASH_REMOVE, NULL);
}

/*
 * When the lane's source has changed or gone, so may the accounts, and its keys are listed afresh.
 */
void
swr_turns_follow_source(SwrLane *lane)
{
	TimestampTz version = lane->source != NULL ? lane->source->version : SWR_NO_TIME;
	uint32 parts = lane->source != NULL ? lane->source->account_parts : 0;
	ListCell *cell;

	if (parts == lane->listed_parts && (parts == 0 || version == lane->listed_version))
		return;
	foreach(cell, swr_account_all(lane))
	{
		SwrAccount *account = lfirst(cell);

		for (SwrPriority priority = 0; priority < SWR_PRIORITIES; priority++)
			while (!dlist_is_empty(&account->keys[priority]))
				swr_turns_unlist(dlist_head_element(SwrListedKey, node, &account->keys[priority]));
		swr_account_wake(account);
	}
	lane->listed_version = version;
	lane->listed_parts = parts;
	swr_lane_rewind(lane, SWR_NO_TIME);
}

int
swr_turns_active_jobs(const SwrLane *lane)
{
	return lane->jobs - Min(lane->parked, MAX_PARKED);
}

/* The last quarter of a source's concurrency is for accounts that have nothing open. */
static bool
is_in_reserve(const SwrLane *lane, int taken)
{
	int concurrency = lane->source->concurrency;

	return taken >= concurrency - (concurrency - 1) / 4 - 1;
}

/* Returns the account whose turn it is, or NULL.  "new_jobs" have been dequeued in this round. */
SwrAccount *
swr_turns_next(SwrLane *lane, int new_jobs, SwrMoment round)
{
	bool is_reserve = is_in_reserve(lane, swr_turns_active_jobs(lane) + new_jobs);

	for (SwrPriority priority = 0; priority < SWR_PRIORITIES; priority++)
	{
		dlist_iter iter;

		dlist_foreach(iter, &lane->turns_by_priority[priority])
		{
			SwrAccount *account = dlist_container(SwrAccount, turn_node, iter.cur);

			if (!is_reserve || (account->jobs == 0 && account->round != round))
				return account;
		}
	}
	return NULL;
}

/*
 * Whether the account of "id" may start one more request in this round of the scheduler, which is
 * named by its time, when the source has "open" requests.  If not, the account sleeps until it may,
 * and "*hold" says whether it is held.
 */
bool
swr_turns_admit(SwrAccount *account, const SwrId *id, bool is_diagnostic, int open, SwrMoment round,
				SwrHold *hold)
{
	const SwrSource *source = account->lane->source;
	SwrAccountState state =
		source->state->accounts > 0 ? swr_hold_account(source, id) : (SwrAccountState){};
	SwrCircuits *circuits = &state.circuits;
	int admitted = account->round == round ? account->admitted : 0;
	SwrMoment recheck_at = round + Max(SWR_HOLD_RECHECK, RECHECK_GAP * swr_account_count_asleep());
	SwrMoment at = SWR_NO_TIME;

	/* An open breaker is what a probe is most needed for. */
	if (is_diagnostic)
		circuits->breaker = (SwrCircuit){};
	*hold = SWR_NOT_HELD;
	swr_hold_add_circuits(hold, circuits);
	hold->is_of_account = true;
	if (hold->reason != SWR_HOLD_NONE)
		at = swr_clock_to_moment(hold->until);
	else if (swr_circuit_awaits_trial(&circuits->throttle, account->in_flight,
									  account->last_sent_at) ||
			 swr_circuit_awaits_trial(&circuits->breaker, account->in_flight,
									  account->last_sent_at) ||
			 (account->in_flight + admitted > 0 && is_in_reserve(account->lane, open)))
		at = SWR_NEVER;
	else if (admitted > 0 && (circuits->throttle.tripped || circuits->breaker.tripped))
		at = round;
	else if (source->account_rate.per_second > 0 &&
			 swr_limiter_allowance(&state.limiter, source->account_rate, round) <= admitted)
		at = swr_limiter_next_at(&state.limiter, source->account_rate, round);

	if (at != SWR_NO_TIME)
	{
		swr_account_sleep(account, Min(at, recheck_at));
		return false;
	}
	account->round = round;
	account->admitted = admitted + 1;
	return true;
}
