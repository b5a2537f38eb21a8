/*
 * call_log.c
 *	  The last requests, for swr.calls.
 *
 * The log is a ring. A call is entered when it is sent, and completed when it has ended. An
 * entry's memory is used again for the call that replaces it, so a full log seldom allocates. If
 * there is no room for a call, it is left out.
 *
 * The commit of an erasure blanks the key in each entry, and the error, which may name its host.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "shmem/call_log.h"

constexpr int LEAST_CAPACITY = 64;

typedef struct Entry
{
	uint64 number;
	int capacity;
	int len;
	TimestampTz at;
	int status;
	int key_len; /* negative once it is erased */
	int64 duration;
	int64 bytes;

	/* The key, the source, the reason and the error, each terminated. */
	char text[FLEXIBLE_ARRAY_MEMBER];
} Entry;

typedef struct Put
{
	uint64 number;
	const SwrCall *call;
	const char *texts[4];
	int lens[4];
	int len;
} Put;

/* The erasures of the current transaction. */
static uint64 *erased_hashes = NULL;
static Size erased_count = 0;
static Size erased_capacity = 0;
static List *erased_prefixes = NIL;

static uint64 erasures_seen = 0;

static SwrCallSlot *
slot_of(const SwrCallLog *log, uint64 number)
{
	return DsaPointerIsValid(log->slots)
			   ? (SwrCallSlot *) swr_area_address(log->slots) + number % SWR_LOGGED_CALLS
			   : NULL;
}

static Entry *
entry_of(const SwrCallLog *log, uint64 number)
{
	const SwrCallSlot *slot = slot_of(log, number);

	return slot != NULL ? swr_area_address(slot->entry) : NULL;
}

static Put
describe(uint64 number, const SwrCall *call)
{
	const char *error = call->error != NULL ? call->error : "";
	Put put = {number,
			   call,
			   {call->key.bytes, call->source, call->reason, error},
			   {call->key.len, (int) strlen(call->source), (int) strlen(call->reason),
				pg_mbcliplen(error, (int) strlen(error), SWR_ERROR_BYTES)},
			   0};

	for (size_t i = 0; i < lengthof(put.lens); i++)
		put.len += put.lens[i] + 1;
	return put;
}

/* Gives the slot an entry that is large enough.  Only the worker changes the slots' addresses. */
static void
enlarge(void *arg)
{
	const Put *put = arg;
	SwrCallLog *log = &swr_my_database->calls;
	int capacity = Max(put->len, LEAST_CAPACITY);
	dsa_pointer slots = DsaPointerIsValid(log->slots)
							? log->slots
							: dsa_allocate0(swr_area, sizeof(SwrCallSlot) * SWR_LOGGED_CALLS);
	dsa_pointer larger;
	dsa_pointer smaller;
	Entry *entry;

	LWLockAcquire(&log->lock, LW_EXCLUSIVE);
	log->slots = slots;
	smaller = slot_of(log, put->number)->entry;
	larger = dsa_allocate0(swr_area, offsetof(Entry, text) + capacity);
	entry = swr_area_address(larger);
	if (DsaPointerIsValid(smaller))
	{
		const Entry *old = swr_area_address(smaller);

		memcpy(entry, old, offsetof(Entry, text) + old->len);
		dsa_free(swr_area, smaller);
	}
	entry->capacity = capacity;
	slot_of(log, put->number)->entry = larger;
	LWLockRelease(&log->lock);
}

/* Returns the slot's entry, with room for the call, or NULL. */
static Entry *
make_room(Put *put)
{
	const SwrCallLog *log = &swr_area_database()->calls;
	const Entry *entry = entry_of(log, put->number);

	return (entry != NULL && entry->capacity >= put->len) || swr_area_try(enlarge, put)
			   ? entry_of(log, put->number)
			   : NULL;
}

/* The key's place is kept, so that the other texts stay where they are. */
static void
blank(Entry *entry)
{
	char *error = entry->text;

	for (int i = 0; i < 3; i++)
		error += strlen(error) + 1;
	memset(error, 0, entry->text + entry->len - error);
	memset(entry->text, ' ', strlen(entry->text));
	entry->key_len = -1;
}

static void
fill(Entry *entry, const Put *put, bool is_erased)
{
	char *at = entry->text;

	for (size_t i = 0; i < lengthof(put->lens); i++)
	{
		memcpy(at, put->texts[i], put->lens[i]);
		at += put->lens[i];
		*at++ = '\0';
	}
	entry->number = put->number;
	entry->len = put->len;
	entry->at = put->call->at;
	entry->status = put->call->status;
	entry->key_len = put->call->key.len;
	entry->duration = put->call->duration;
	entry->bytes = put->call->bytes;
	if (is_erased)
		blank(entry);
}

/*
 * The worker calls this before it makes sure that the keys which it is about to send are still
 * queued. If an erasure commits between that and their sending, their calls are entered without
 * them.
 */
void
swr_call_log_check_keys(void)
{
	SwrCallLog *log = &swr_area_database()->calls;

	LWLockAcquire(&log->lock, LW_SHARED);
	erasures_seen = log->erasures;
	LWLockRelease(&log->lock);
}

/* Returns the call's number, which is never zero.  An empty key is entered as an erased one. */
uint64
swr_call_log_begin(const SwrCall *call)
{
	SwrCallLog *log = &swr_area_database()->calls;
	Put put = describe(log->count + 1, call);
	Entry *entry = make_room(&put);

	LWLockAcquire(&log->lock, LW_EXCLUSIVE);
	log->count = put.number;
	if (entry != NULL)
	{
		fill(entry, &put, call->key.len == 0 || log->erasures != erasures_seen);
		slot_of(log, put.number)->key_hash = call->key.hash;
	}
	LWLockRelease(&log->lock);
	return put.number;
}

void
swr_call_log_end(uint64 number, const SwrCall *call)
{
	SwrCallLog *log = &swr_area_database()->calls;
	Put put = describe(number, call);
	Entry *entry = make_room(&put);

	LWLockAcquire(&log->lock, LW_EXCLUSIVE);
	if (entry != NULL && entry->number == number)
		fill(entry, &put, entry->key_len < 0);
	LWLockRelease(&log->lock);
}

static SwrCall *
copy_out(const Entry *entry)
{
	SwrCall *call = palloc(sizeof(SwrCall) + entry->len);
	const char *key = memcpy(call + 1, entry->text, entry->len);
	const char *source = key + strlen(key) + 1;
	const char *reason = source + strlen(source) + 1;
	const char *error = reason + strlen(reason) + 1;

	*call = (SwrCall){entry->at,
					  source,
					  {entry->key_len >= 0 ? key : NULL, entry->key_len, 0},
					  reason,
					  entry->status,
					  entry->duration,
					  entry->bytes,
					  error[0] != '\0' ? error : NULL};
	return call;
}

/* Returns copies of the calls, oldest first. */
List *
swr_call_log_read(void)
{
	SwrCallLog *log = &swr_area_database()->calls;
	List *calls = NIL;

	LWLockAcquire(&log->lock, LW_SHARED);
	for (uint64 number = log->count - Min(log->count, SWR_LOGGED_CALLS) + 1; number <= log->count;
		 number++)
	{
		const Entry *entry = entry_of(log, number);

		if (entry != NULL && entry->number == number)
			calls = lappend(calls, copy_out(entry));
	}
	LWLockRelease(&log->lock);
	return calls;
}

void
swr_call_log_erase(const SwrKey *key)
{
	if (erased_count == erased_capacity)
	{
		Size capacity = Max(erased_capacity * 2, 16);
		uint64 *larger = MemoryContextAllocHuge(TopTransactionContext, sizeof(uint64) * capacity);

		if (erased_hashes != NULL)
			memcpy(larger, erased_hashes, sizeof(uint64) * erased_count);
		erased_hashes = larger;
		erased_capacity = capacity;
	}
	erased_hashes[erased_count++] = key->hash;
}

void
swr_call_log_erase_prefix(const SwrKey *prefix)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	erased_prefixes = lappend(erased_prefixes, pnstrdup(prefix->bytes, prefix->len));
	MemoryContextSwitchTo(caller);
}

static int
compare_hashes(const void *a, const void *b)
{
	return (*(const uint64 *) a > *(const uint64 *) b) -
		   (*(const uint64 *) a < *(const uint64 *) b);
}

static bool
is_erased(const SwrCallSlot *slot)
{
	const ListCell *cell;

	foreach(cell, erased_prefixes)
		if (strncmp(((const Entry *) swr_area_address(slot->entry))->text, lfirst(cell),
					strlen(lfirst(cell))) == 0)
			return true;
	return erased_count > 0 && bsearch(&slot->key_hash, erased_hashes, erased_count, sizeof(uint64),
									   compare_hashes) != NULL;
}

static void
blank_erased(void)
{
	SwrCallLog *log = &swr_area_database()->calls;
	const SwrCallSlot *slots;

	if (erased_count > 0)
		qsort(erased_hashes, erased_count, sizeof(uint64), compare_hashes);
	LWLockAcquire(&log->lock, LW_EXCLUSIVE);
	log->erasures++;
	slots = slot_of(log, 0);
	for (int i = 0; slots != NULL && i < SWR_LOGGED_CALLS; i++)
		if (DsaPointerIsValid(slots[i].entry) && is_erased(&slots[i]))
			blank(swr_area_address(slots[i].entry));
	LWLockRelease(&log->lock);
}

/*
 * This is called just before a transaction commits or is prepared, when it can still fail for lack
 * of memory, and again afterwards, for the calls that have been entered meanwhile.
 */
void
swr_call_log_commit(void)
{
	if (unlikely(erased_count > 0 || erased_prefixes != NIL))
		blank_erased();
}

void
swr_call_log_end_transaction(bool committed)
{
	if (committed)
		swr_call_log_commit();
	erased_hashes = NULL;
	erased_count = 0;
	erased_capacity = 0;
	erased_prefixes = NIL;
}
