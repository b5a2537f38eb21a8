/*
 * account.c
 *	  What the worker keeps for each account that has keys queued or jobs.
 *
 * An account with keys waits for its turn in its lane's list for the best of their priorities.
 * While it is held or short of its rate it sleeps instead, and so costs the other accounts nothing.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "fetch/account.h"

static HTAB *accounts = NULL;
static int asleep = 0;

static int
earliest_first(const pairingheap_node *a, const pairingheap_node *b, [[maybe_unused]] void *arg)
{
	SwrMoment one = pairingheap_const_container(SwrAccount, sleep_node, a)->wakes_at;
	SwrMoment other = pairingheap_const_container(SwrAccount, sleep_node, b)->wakes_at;

	return (one < other) - (one > other);
}

static pairingheap sleepers = {earliest_first, NULL, NULL};

/* The account is created if there is none.  The caller gives it a key or a job. */
SwrAccount *
swr_account_get(SwrLane *lane, uint64 hash)
{
	SwrAccount *account;
	bool found;

	if (accounts == NULL)
	{
		HASHCTL shape = {.keysize = sizeof(uint64), .entrysize = sizeof(SwrAccount)};

		accounts = hash_create("swr accounts", 16, &shape, HASH_ELEM | HASH_BLOBS);
	}
	account = hash_search(accounts, &hash, HASH_ENTER, &found);
	if (!found)
		*account = (SwrAccount){.hash = hash, .lane = lane, .rank = SWR_PRIORITIES};
	return account;
}

List *
swr_account_all(const SwrLane *lane)
{
	List *all = NIL;
	HASH_SEQ_STATUS scan;
	SwrAccount *account;

	if (accounts != NULL)
		for (hash_seq_init(&scan, accounts); (account = hash_seq_search(&scan)) != NULL;)
			if (account->lane == lane)
				all = lappend(all, account);
	return all;
}

static void
end_sleep(SwrAccount *account)
{
	if (account->wakes_at == 0)
		return;
	pairingheap_remove(&sleepers, &account->sleep_node);
	account->wakes_at = 0;
	asleep--;
}

/*
 * Puts the account in its place after a change, which is behind the others if it has had its turn.
 * It is freed if it has neither keys nor jobs.
 */
void
swr_account_update(SwrAccount *account, bool had_turn)
{
	SwrPriority best = 0;
	SwrPriority rank;

	while (best < SWR_PRIORITIES && dlist_is_empty(&account->keys[best]))
		best++;
	rank = account->wakes_at == 0 ? best : SWR_PRIORITIES;
	if (account->rank != SWR_PRIORITIES && (rank != account->rank || had_turn))
		dlist_delete(&account->turn_node);
	if (rank != SWR_PRIORITIES && (rank != account->rank || had_turn))
		dlist_push_tail(&account->lane->turns_by_priority[rank], &account->turn_node);
	account->rank = rank;
	if (best == SWR_PRIORITIES && account->jobs == 0)
	{
		end_sleep(account);
		hash_search(accounts, &account->hash, HASH_REMOVE, NULL);
	}
}

void
swr_account_sleep(SwrAccount *account, SwrMoment until)
{
	end_sleep(account);
	account->wakes_at = Max(until, 1);
	pairingheap_add(&sleepers, &account->sleep_node);
	asleep++;
	swr_account_update(account, false);
}

/* Moves a job from its lane's ready ones to those of its account, which is asleep. */
void
swr_account_park(SwrAccount *account, dlist_node *job)
{
	Assert(account->wakes_at != 0);
	dlist_delete(job);
	dlist_push_tail(&account->parked, job);
	account->nparked++;
	account->lane->parked++;
}

/*
 * Its parked jobs go before those that became ready later.  This may free the account, as
 * swr_account_update does.
 */
void
swr_account_wake(SwrAccount *account)
{
	end_sleep(account);
	while (!dlist_is_empty(&account->parked))
	{
		dlist_node *last = dlist_tail_node(&account->parked);

		dlist_delete(last);
		dlist_push_head(&account->lane->ready, last);
	}
	account->lane->parked -= account->nparked;
	account->nparked = 0;
	swr_lane_activate(account->lane);
	swr_account_update(account, false);
}

/* Wakes the accounts whose time has come.  Returns when the next one's does. */
SwrMoment
swr_account_wake_due(SwrMoment now)
{
	while (!pairingheap_is_empty(&sleepers))
	{
		SwrAccount *account =
			pairingheap_container(SwrAccount, sleep_node, pairingheap_first(&sleepers));

		if (account->wakes_at > now)
			return account->wakes_at;
		swr_account_wake(account);
	}
	return SWR_NEVER;
}

int
swr_account_count_asleep(void)
{
	return asleep;
}
