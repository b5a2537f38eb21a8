/*
 * cache.c
 *	  This process's cache of sources.
 *
 * Any change to the configuration invalidates the relcache entry of swr.sources, which empties the
 * cache. A source that has been found stays valid until the transaction ends or the next read
 * begins, or for as long as it is retained.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "source/cache.h"
#include "source/parse.h"
#include "source/throttle.h"
#include "table/write.h"

/* A connection that has read more sources than this starts afresh. */
constexpr int MAX_CACHED = 1200;

typedef struct Entry
{
	NameData name;
	SwrSource *source;
} Entry;

static HTAB *cache = NULL;
static int cached = 0;
static uint64 table_generation = 0;
static uint64 cache_generation = 0;
static SwrSource *last_found = NULL;
static List *retired = NIL; /* those that have left the cache, and that swr_cache_trim releases */

void
swr_cache_retain(SwrSource *source)
{
	source->references++;
}

void
swr_cache_release(SwrSource *source)
{
	Assert(source->references > 0);
	if (--source->references == 0)
		MemoryContextDelete(source->context);
}

static void
empty_cache(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	HASH_SEQ_STATUS all;
	Entry *entry;

	last_found = NULL;
	cached = 0;
	if (cache != NULL)
	{
		hash_seq_init(&all, cache);
		while ((entry = hash_seq_search(&all)) != NULL)
			retired = lappend(retired, entry->source);
		hash_destroy(cache);
		cache = NULL;
	}
	MemoryContextSwitchTo(caller);
}

void
swr_cache_forget_all(void)
{
	empty_cache();
	cache_generation++;
}

/* Frees the sources that have left the cache.  Only those that are retained may be in use. */
void
swr_cache_trim(void)
{
	ListCell *cell;

	if (cached > MAX_CACHED && MyBackendType != B_BG_WORKER)
		empty_cache();
	if (likely(retired == NIL))
		return;
	foreach(cell, retired)
		swr_cache_release(lfirst(cell));
	list_free(retired);
	retired = NIL;
}

/* Changes whenever the configuration may have.  A change counts from its commit. */
uint64
swr_cache_generation(void)
{
	AcceptInvalidationMessages();
	if (table_generation != swr_schema_generation())
	{
		table_generation = swr_schema_generation();
		swr_cache_forget_all();
	}
	return cache_generation;
}

static SwrSource *
load(const char *name)
{
	SwrSource *source = NULL;
	SwrScan scan;
	HeapTuple tuple;

	swr_scan_begin_configuration(&scan, SWR_SOURCES, name);
	tuple = swr_scan_next(&scan);
	if (tuple != NULL)
	{
		source = swr_parse_source(scan.rel, tuple);

		source->written_in = swr_write_own_xid(tuple);
		source->state = swr_state_find(source->name, source->created_at,
									   !TransactionIdIsValid(source->written_in));
		swr_throttle_restore(source);
	}
	swr_scan_end(&scan);
	return source;
}

static void
remember(SwrSource *source)
{
	Entry *entry;

	if (cache == NULL)
	{
		HASHCTL shape = {.keysize = NAMEDATALEN, .entrysize = sizeof(Entry)};

		cache = hash_create("swr sources", 16, &shape, HASH_ELEM | HASH_STRINGS);
	}
	entry = hash_search(cache, source->name, HASH_ENTER, NULL);
	entry->source = source;
	cached++;
	MemoryContextSetParent(source->context, CacheMemoryContext);
	swr_cache_retain(source);
}

static SwrSource *
look_up(SwrSpan span)
{
	char name[NAMEDATALEN] = {};
	SwrSource *source;
	Entry *entry;

	if (span.len >= NAMEDATALEN)
		return NULL;
	memcpy(name, span.bytes, span.len);
	entry = cache != NULL ? hash_search(cache, name, HASH_FIND, NULL) : NULL;
	if (entry != NULL)
		return entry->source;
	source = load(name);
	if (source != NULL)
		remember(source);
	return source;
}

/* Returns NULL if there is no such source. */
SwrSource *
swr_cache_find(SwrSpan name)
{
	swr_cache_generation();
	if (last_found == NULL ||
		!swr_span_equal(name, (SwrSpan){last_found->name, last_found->name_len}))
		last_found = look_up(name);
	/* A commit empties the cache of the sources that it has written, but a PREPARE does not. */
	if (last_found != NULL && TransactionIdIsValid(last_found->written_in) &&
		!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		last_found->written_in = InvalidTransactionId;
	return last_found;
}

/* Returns the names of all sources, in order. */
List *
swr_cache_names(void)
{
	List *names = NIL;
	SwrScan scan;
	SwrRow row;

	swr_scan_begin_configuration(&scan, SWR_SOURCES, NULL);
	while (swr_scan_next_row(&scan, &row))
		names = lappend(names, swr_row_get_string(&row.values, SWR_KEY_COLUMN));
	swr_scan_end(&scan);
	return names;
}

static LOCKTAG
tag_of(SwrSpan name)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, swr_schema_oid(SWR_SOURCES),
					   hash_bytes((const unsigned char *) name.bytes, name.len), 0);
	return tag;
}

/*
 * Whoever may write a row for a source takes this lock shared, and then finds the source. Deleting
 * the source takes it exclusively, so no row outlives it, and so does changing its mirrors.  Unlike
 * a foreign key, this writes nothing.
 */
bool
swr_cache_lock_name(SwrSpan name, LOCKMODE mode, bool wait)
{
	LOCKTAG tag = tag_of(name);

	return LockAcquire(&tag, mode, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

/* Whether this transaction keeps all others from writing for the source. */
bool
swr_cache_owns_name(SwrSpan name)
{
	LOCKTAG tag = tag_of(name);

	return swr_compat_has_lock(&tag, AccessExclusiveLock);
}
