/*
 * hint.c
 *	  Where a key's row was last seen.
 *
 * A fixed table in shared memory maps a key's hash to the root of its row's HOT chain, which saves
 * the descent of the index.  A hint is never trusted: it counts only if it leads to a visible tuple
 * with the same key, and keys are unique.  So hints need no locks and no invalidation, and work on
 * a standby.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

#include "shmem/area.h"
#include "table/hint.h"

/* A hint is 20 bits of the hash, a block number and 12 bits of offset; zero is no hint. */
constexpr int OFFSET_BITS = 12;
constexpr int TAG_SHIFT = OFFSET_BITS + 32;
#define TAG(hash_or_hint) ((hash_or_hint) >> TAG_SHIFT)
#define BLOCK(hint) ((BlockNumber) ((hint) >> OFFSET_BITS))
#define OFFSET(hint) ((hint) & ((1 << OFFSET_BITS) - 1))
constexpr int WAYS = 8;

constexpr int REMEMBERED_BUFFERS = 65536;

static uint64
salted(SwrTable table, const SwrKey *key)
{
	return key->hash ^ (((uint64) MyDatabaseId << 32 | table) * UINT64CONST(0x9e3779b97f4a7c15));
}

static pg_atomic_uint64 *
bucket_of(uint64 hash)
{
	static pg_atomic_uint64 without_room[WAYS];

	swr_area_database();
	if (unlikely(swr_hints == NULL))
		return without_room;
	return &swr_hints[hash % (SWR_HINT_SLOTS / WAYS) * WAYS];
}

/* The bucket is seldom in the cache, and a read has other work to do meanwhile. */
void
swr_hint_prefetch(SwrTable table, const SwrKey *key)
{
	__builtin_prefetch(bucket_of(salted(table, key)));
}

static pg_atomic_uint64 *
find_slot(uint64 hash)
{
	pg_atomic_uint64 *bucket = bucket_of(hash);

	for (int i = 0; i < WAYS; i++)
		if (TAG(pg_atomic_read_u64(&bucket[i])) == TAG(hash))
			return &bucket[i];
	return NULL;
}

/*
 * VACUUM truncates.  The storage manager forgets the size that it last saw when that happens, which
 * it cannot while we hold the table's lock.
 */
static bool
block_exists(Relation rel, BlockNumber block)
{
	BlockNumber known = RelationGetSmgr(rel)->smgr_cached_nblocks[MAIN_FORKNUM];

	return (known != InvalidBlockNumber && block < known) || block < RelationGetNumberOfBlocks(rel);
}

static Buffer *
last_buffer(uint64 hint)
{
	static Buffer last_seen[REMEMBERED_BUFFERS];

	return &last_seen[BLOCK(hint) % REMEMBERED_BUFFERS];
}

/*
 * Finding a buffer and then its tuple is a chain of cache misses.  The block is usually in the
 * buffer where it was last time, so the misses in the buffer can overlap those in finding it.
 */
static void
prefetch_page(uint64 hint)
{
	Buffer buffer = *last_buffer(hint);

	if (buffer > 0)
	{
		PageHeader page = (PageHeader) BufferGetBlock(buffer);

		__builtin_prefetch(GetBufferDescriptor(buffer - 1), 1);
		__builtin_prefetch(page);
		__builtin_prefetch(&page->pd_linp[OFFSET(hint) - 1]);
	}
}

static uint64
hint_of(SwrTable table, const SwrKey *key)
{
	pg_atomic_uint64 *slot = find_slot(salted(table, key));

	return slot != NULL ? pg_atomic_read_u64(slot) : 0;
}

/* For a key that is read next, after swr_hint_prefetch has been called a little earlier. */
void
swr_hint_prefetch_page(SwrTable table, const SwrKey *key)
{
	uint64 hint = hint_of(table, key);

	if (hint != 0)
		prefetch_page(hint);
}

static bool
has_key(HeapTuple tuple, const SwrKey *key)
{
	const char *first = (const char *) GETSTRUCT(tuple);

	/* A toasted key is left to the index. */
	return !VARATT_IS_EXTERNAL(first) && !VARATT_IS_COMPRESSED(first) &&
		   swr_key_equals(key, VARDATA_ANY(first), (int) VARSIZE_ANY_EXHDR(first));
}

/* A copy of the key's row, or NULL if no hint leads to it.  A writer prunes, to make room. */
HeapTuple
swr_hint_fetch(SwrTable table, Relation rel, const SwrKey *key, Snapshot snapshot, bool prune)
{
	uint64 hint = hint_of(table, key);
	BlockNumber block = BLOCK(hint);
	ItemPointerData tid;
	HeapTupleData tuple;
	HeapTuple copy;
	Buffer buffer;
	bool found;

	if (hint == 0 || !block_exists(rel, block))
		return NULL;
	ItemPointerSet(&tid, block, OFFSET(hint));
	prefetch_page(hint);
	buffer = *last_buffer(hint) = ReadBuffer(rel, block);
	if (prune)
		heap_page_prune_opt(rel, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	found = heap_hot_search_buffer(&tid, rel, buffer, snapshot, &tuple, NULL, true);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	copy = found && has_key(&tuple, key) ? heap_copytuple(&tuple) : NULL;
	ReleaseBuffer(buffer);
	return copy;
}

void
swr_hint_remember(SwrTable table, const SwrKey *key, ItemPointer root)
{
	uint64 hash = salted(table, key);
	pg_atomic_uint64 *bucket = bucket_of(hash);
	pg_atomic_uint64 *slot = find_slot(hash);

	for (int i = 0; i < WAYS && slot == NULL; i++)
		if (pg_atomic_read_u64(&bucket[i]) == 0)
			slot = &bucket[i];
	if (slot == NULL)
		slot = &bucket[TAG(hash) % WAYS];
	pg_atomic_write_u64(slot, TAG(hash) << TAG_SHIFT |
								  (uint64) ItemPointerGetBlockNumber(root) << OFFSET_BITS |
								  ItemPointerGetOffsetNumber(root));
}

void
swr_hint_forget(SwrTable table, const SwrKey *key)
{
	pg_atomic_uint64 *slot = find_slot(salted(table, key));

	if (slot != NULL)
		pg_atomic_write_u64(slot, 0);
}
