/*
 * mailbox.c
 *	  The demands that reads have posted and that nobody has claimed yet.
 *
 * A read cannot be sure that its transaction can write or will commit, so it posts its demand here.
 * There is one entry for each key, in a hash table.  Until it is handed out to the worker it is
 * also in a list, in order of arrival. An entry is removed only after its claim has committed, or
 * has turned out to be needless. So a reader that looks here before it looks at the tables misses
 * no refresh, and a claimant that dies loses none.
 */
#include "postgres.h"

#include "shmem/mailbox.h"
#include "shmem/waiters.h"

constexpr Size MAX_BYTES = 8 * 1024 * 1024;
/* So that one source cannot shut the others out, those with few demands have some more room. */
constexpr Size RESERVE_BYTES = 4 * 1024 * 1024;
constexpr int FEW_DEMANDS = 1000;

/* A demand that could not be settled is retried after a delay that doubles. */
constexpr int64 FIRST_RETRY = SWR_MILLISECONDS(2);
constexpr int64 LAST_RETRY = SWR_MILLISECONDS(256);

typedef struct Entry
{
	dsa_pointer next_in_bucket; /* must come first; see SwrMailbox */
	dsa_pointer self;
	bool is_listed;
	dsa_pointer newer;
	dsa_pointer older;
	dsa_pointer state; /* of the source whose "posted" counts this entry, if any */
	SwrMoment not_before;
	int64 retry;
	SwrDemand demand; /* its key has no bytes, since an address holds for one process only */
	char key[FLEXIBLE_ARRAY_MEMBER];
} Entry;

/* The link that points to a key's entry, or the empty one at the end of its bucket. */
static dsa_pointer *
find_link(SwrMailbox *mailbox, const SwrKey *key)
{
	dsa_pointer *link = &mailbox->buckets[key->hash % SWR_MAILBOX_BUCKETS];

	while (DsaPointerIsValid(*link))
	{
		Entry *entry = swr_area_address(*link);

		if (entry->demand.key.hash == key->hash &&
			swr_key_equals(key, entry->key, entry->demand.key.len))
			break;
		link = &entry->next_in_bucket;
	}
	return link;
}

static Size
entry_size(int key_len)
{
	return offsetof(Entry, key) + key_len;
}

static bool
has_room(SwrMailbox *mailbox, const SwrKey *key, const SwrPostOptions *options)
{
	SwrSourceState *state = options->state;
	Size room = MAX_BYTES + (state != NULL && state->posted < FEW_DEMANDS ? RESERVE_BYTES : 0);

	return !options->merge_only && mailbox->bytes + entry_size(key->len) <= room &&
		   (state == NULL || swr_state_backlog(state) < options->max_queued);
}

static void
unlist(SwrMailbox *mailbox, Entry *entry)
{
	Entry *older = swr_area_address(entry->older);
	Entry *newer = swr_area_address(entry->newer);

	if (!entry->is_listed)
		return;
	*(older != NULL ? &older->newer : &mailbox->oldest) = entry->newer;
	*(newer != NULL ? &newer->older : &mailbox->newest) = entry->older;
	entry->is_listed = false;
	entry->older = entry->newer = InvalidDsaPointer;
}

/* Sets when the entry is next handed out.  One that is not in the list goes to its end. */
static void
schedule(SwrMailbox *mailbox, Entry *entry, SwrMoment at)
{
	if (!entry->is_listed)
	{
		Entry *last = swr_area_address(mailbox->newest);

		entry->older = mailbox->newest;
		*(last != NULL ? &last->newer : &mailbox->oldest) = entry->self;
		mailbox->newest = entry->self;
		entry->is_listed = true;
	}
	entry->not_before = at;
	mailbox->due_at = Min(mailbox->due_at, at);
}

static void
append(SwrMailbox *mailbox, dsa_pointer *link, const SwrDemand *demand,
	   const SwrPostOptions *options)
{
	Size size = entry_size(demand->key.len);
	dsa_pointer pointer = dsa_allocate0(swr_area, size);
	Entry *entry = swr_area_address(pointer);

	entry->self = pointer;
	entry->demand = *demand;
	entry->demand.key.bytes = NULL;
	entry->retry = FIRST_RETRY;

	memcpy(entry->key, demand->key.bytes, demand->key.len);
	schedule(mailbox, entry, options->not_before);
	if (options->state != NULL)
	{
		entry->state = options->state->self;
		options->state->posted++;
	}

	*link = pointer;
	mailbox->bytes += size;
}

static void
merge(SwrMailbox *mailbox, Entry *entry, const SwrDemand *demand, SwrMoment not_before)
{
	SwrDemand *merged = &entry->demand;

	/*
	 * A key that is being retried, because its row is locked, keeps its delay, as does one that the
	 * worker has.
	 */
	if ((entry->is_listed && entry->retry == FIRST_RETRY) || demand->priority < merged->priority ||
		(entry->is_listed && demand->change_xid != merged->change_xid))
		schedule(mailbox, entry, Min(entry->not_before, not_before));
	/* Any change of seen_at tells swr_mailbox_settle that there is more to do. */
	merged->seen_at = Max(merged->seen_at + 1, demand->seen_at);
	merged->priority = Min(merged->priority, demand->priority);
	if (demand->ttl < merged->ttl)
	{
		merged->ttl = demand->ttl;
		merged->audience = demand->audience;
	}
	if (TransactionIdIsValid(demand->after_xid))
		merged->after_xid = demand->after_xid;
	if (TransactionIdIsValid(merged->change_xid))
		merged->change_xid = demand->change_xid;
}

typedef struct Post
{
	const SwrDemand *demand;
	const SwrPostOptions *options;
	SwrPosting posting;
} Post;

static void
post_demand(void *arg)
{
	Post *post = arg;
	SwrMailbox *mailbox = &swr_area_database()->mailbox;
	dsa_pointer *link;

	LWLockAcquire(&mailbox->lock, LW_EXCLUSIVE);
	link = find_link(mailbox, &post->demand->key);
	if (DsaPointerIsValid(*link))
	{
		merge(mailbox, swr_area_address(*link), post->demand, post->options->not_before);
		post->posting = SWR_POSTING_MERGED;
	}
	else if (has_room(mailbox, &post->demand->key, post->options))
	{
		append(mailbox, link, post->demand, post->options);
		post->posting = SWR_POSTING_NEW;
	}
	LWLockRelease(&mailbox->lock);
}

/* The caller wakes the worker. */
SwrPosting
swr_mailbox_post(const SwrDemand *demand, const SwrPostOptions *options)
{
	Post post = {demand, options, SWR_POSTING_REFUSED};

	if (!swr_area_is_private())
		swr_area_try(post_demand, &post);
	return post.posting;
}

bool
swr_mailbox_search(const SwrKey *key)
{
	SwrMailbox *mailbox = &swr_area_database()->mailbox;
	bool found;

	LWLockAcquire(&mailbox->lock, LW_SHARED);
	found = DsaPointerIsValid(*find_link(mailbox, key));
	LWLockRelease(&mailbox->lock);
	return found;
}

static SwrDemand *
hand_out(SwrMailbox *mailbox, Entry *entry)
{
	SwrDemand *demand = palloc(sizeof(SwrDemand));

	*demand = entry->demand;
	demand->key.bytes = pnstrdup(entry->key, demand->key.len);
	unlist(mailbox, entry);
	return demand;
}

/*
 * Hands out, to the worker, copies of the oldest demands that are due.  It must settle, retry or
 * defer each.
 */
List *
swr_mailbox_due(SwrMoment now, int limit)
{
	SwrMailbox *mailbox = &swr_area_database()->mailbox;
	List *due = NIL;

	LWLockAcquire(&mailbox->lock, LW_EXCLUSIVE);
	if (mailbox->due_at <= now)
	{
		Entry *entry = swr_area_address(mailbox->oldest);
		SwrMoment next = SWR_NEVER;

		while (entry != NULL && list_length(due) < limit)
		{
			Entry *newer = swr_area_address(entry->newer);

			if (entry->not_before <= now)
				due = lappend(due, hand_out(mailbox, entry));
			else
				next = Min(next, entry->not_before);
			entry = newer;
		}
		mailbox->due_at = entry != NULL ? now : next;
	}
	LWLockRelease(&mailbox->lock);
	return due;
}

/* Returns when the worker should next call swr_mailbox_due. */
SwrMoment
swr_mailbox_due_at(void)
{
	SwrMailbox *mailbox = &swr_area_database()->mailbox;
	SwrMoment due_at;

	LWLockAcquire(&mailbox->lock, LW_SHARED);
	due_at = mailbox->due_at;
	LWLockRelease(&mailbox->lock);
	return due_at;
}

bool
swr_mailbox_is_empty(void)
{
	SwrMailbox *mailbox = &swr_area_database()->mailbox;
	bool empty;

	LWLockAcquire(&mailbox->lock, LW_SHARED);
	empty = mailbox->bytes == 0;
	LWLockRelease(&mailbox->lock);
	return empty;
}

/* For a demand that was handed out and could not be settled yet. */
void
swr_mailbox_retry(const SwrDemand *demand)
{
	SwrMailbox *mailbox = &swr_area_database()->mailbox;
	Entry *entry;

	LWLockAcquire(&mailbox->lock, LW_EXCLUSIVE);
	entry = swr_area_address(*find_link(mailbox, &demand->key));
	if (entry != NULL && !entry->is_listed)
	{
		schedule(mailbox, entry, swr_clock_now() + entry->retry);
		entry->retry = Min(entry->retry * 2, LAST_RETRY);
	}
	LWLockRelease(&mailbox->lock);
}

/* For a new worker: makes the demands that were handed out to an earlier one due again. */
void
swr_mailbox_take_back_all(void)
{
	SwrMailbox *mailbox = &swr_area_database()->mailbox;

	LWLockAcquire(&mailbox->lock, LW_EXCLUSIVE);
	for (int i = 0; i < SWR_MAILBOX_BUCKETS; i++)
		for (Entry *entry = swr_area_address(mailbox->buckets[i]); entry != NULL;
			 entry = swr_area_address(entry->next_in_bucket))
			if (!entry->is_listed)
				schedule(mailbox, entry, SWR_NO_TIME);
	LWLockRelease(&mailbox->lock);
}

static void
remove_entry(SwrMailbox *mailbox, dsa_pointer *link)
{
	dsa_pointer pointer = *link;
	Entry *entry = swr_area_address(pointer);

	*link = entry->next_in_bucket;
	unlist(mailbox, entry);
	mailbox->bytes -= entry_size(entry->demand.key.len);
	if (mailbox->bytes == 0)
		mailbox->due_at = SWR_NEVER;
	dsa_free(swr_area, pointer);
}

/*
 * Removes a demand that has been dealt with by a committed transaction, unless a later read has
 * renewed it.  Its share of max_queued passes to the claimed row under the same lock.
 */
void
swr_mailbox_settle(const SwrDemand *demand)
{
	SwrMailbox *mailbox = &swr_area_database()->mailbox;
	dsa_pointer *link;
	Entry *entry;

	LWLockAcquire(&mailbox->lock, LW_EXCLUSIVE);
	link = find_link(mailbox, &demand->key);
	entry = swr_area_address(*link);
	if (entry != NULL)
	{
		SwrSourceState *state = swr_area_address(entry->state);
		bool done = entry->demand.seen_at == demand->seen_at;

		if (state != NULL && (done || demand->claimed))
		{
			state->posted--;
			pg_atomic_fetch_add_u32(&state->queued, demand->claimed ? 1 : 0);
			entry->state = InvalidDsaPointer;
		}
		if (done)
			remove_entry(mailbox, link);
		else
			schedule(mailbox, entry, SWR_NO_TIME);
	}
	LWLockRelease(&mailbox->lock);

	if (demand->priority == SWR_PRIORITY_WAITING && !demand->claimed)
		swr_waiters_wake(swr_waiters_bucket(demand->key.hash));
}

/* Sets when the worker next looks at an entry, which also goes behind all others. */
void
swr_mailbox_defer(const SwrDemand *demand, SwrMoment until)
{
	SwrMailbox *mailbox = &swr_area_database()->mailbox;
	dsa_pointer pointer;

	LWLockAcquire(&mailbox->lock, LW_EXCLUSIVE);
	pointer = *find_link(mailbox, &demand->key);
	if (DsaPointerIsValid(pointer))
	{
		unlist(mailbox, swr_area_address(pointer));
		schedule(mailbox, swr_area_address(pointer), until);
	}
	LWLockRelease(&mailbox->lock);
}
