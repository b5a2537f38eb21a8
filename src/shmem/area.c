/*
 * area.c
 *	  Creating and finding swr's shared memory, with or without shared_preload_libraries.
 *
 * The root is small enough for the slack that the server leaves in its main segment. Everything
 * else is in one pinned dynamic area. The root's name holds the library's version, so that a
 * library which is installed under a running server never meets another version's layout.
 *
 * If the operating system has no more shared memory to give, a connection makes do with a private
 * copy of its database's state.  It then serves stored answers, and demands no refresh.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "shmem/area.h"

#define ROOT_NAME "swr " SWR_VERSION
constexpr int MAX_FAILED_STARTS = 2;
constexpr int64 PRIVATE_RETRY = SWR_SECONDS(1);

SwrRoot *swr_root = NULL;
dsa_area *swr_area = NULL;
pg_atomic_uint64 *swr_hints = NULL;
SwrDatabase *swr_my_database = NULL;

static SwrDatabase *private_database = NULL;
static SwrMoment went_private_at = 0;
static shmem_request_hook_type next_request_hook = NULL;

static void
request_root(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(SwrRoot));
}

void
swr_area_reserve(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_root;
}

static void
attach_root(void)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	swr_root = ShmemInitStruct(ROOT_NAME, sizeof(SwrRoot), &found);
	if (!found)
	{
		memset(swr_root, 0, sizeof(SwrRoot));
		swr_root->tranche = LWLockNewTrancheId();
		LWLockInitialize(&swr_root->lock, swr_root->tranche);
		/* Fewer than one id is used in a microsecond, so none repeats after a restart. */
		pg_atomic_init_u64(&swr_root->next_id, GetCurrentTimestamp());
		pg_atomic_init_u64(&swr_root->starved_at, 0);
		pg_atomic_init_u64(&swr_root->exhausted_at, 0);
	}
	LWLockRelease(AddinShmemInitLock);
	LWLockRegisterTranche(swr_root->tranche, "swr");
}

static void
attach_area(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (swr_root->area == DSM_HANDLE_INVALID)
	{
		swr_area = dsa_create(swr_root->tranche);
		dsa_pin(swr_area);
		swr_root->area = dsa_get_handle(swr_area);
	}
	else
		swr_area = dsa_attach(swr_root->area);
	dsa_pin_mapping(swr_area);
	MemoryContextSwitchTo(caller);
}

static void
create_hints(void)
{
	dsa_pointer pointer = dsa_allocate(swr_area, SWR_HINT_SLOTS * sizeof(pg_atomic_uint64));
	pg_atomic_uint64 *hints = swr_area_address(pointer);

	for (int i = 0; i < SWR_HINT_SLOTS; i++)
		pg_atomic_init_u64(&hints[i], 0);
	swr_root->hints = pointer;
}

void
swr_area_attach(void)
{
	if (swr_area != NULL)
		return;
	if (swr_root == NULL)
		attach_root();

	LWLockAcquire(&swr_root->lock, LW_EXCLUSIVE);
	attach_area();
	LWLockRelease(&swr_root->lock);
}

static void
attach_hints([[maybe_unused]] void *arg)
{
	LWLockAcquire(&swr_root->lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(swr_root->hints))
		create_hints();
	LWLockRelease(&swr_root->lock);
	swr_hints = swr_area_address(swr_root->hints);
}

/*
 * Runs an action that allocates in the area, and returns false if there was no room.  The caller
 * must have no LWLock.  A subtransaction would not do here, since parallel mode forbids one.
 */
bool
swr_area_try(SwrAction allocate, void *arg)
{
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(caller, "swr area");
	uint32 holdoff = InterruptHoldoffCount;
	ErrorData *error;

	CurrentResourceOwner = owner;
	error = swr_catch_any(allocate, arg);
	if (error != NULL)
		LWLockReleaseAll();
	InterruptHoldoffCount = holdoff;
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);

	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	CurrentResourceOwner = caller;
	ResourceOwnerDelete(owner);
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INSUFFICIENT_RESOURCES)
		ReThrowError(error);
	if (error != NULL && allocate != attach_hints)
		pg_atomic_write_u64(&swr_root->exhausted_at, swr_clock_now());
	return error == NULL;
}

/* Whether another version of the library has run since the server started.  Needs a superuser. */
bool
swr_area_has_other_version(void)
{
	bool found;

	SPI_connect();
	SPI_execute("SELECT FROM pg_catalog.pg_shmem_allocations "
				"WHERE name OPERATOR(pg_catalog.~) '^swr($| )' "
				"AND name OPERATOR(pg_catalog.<>) '" ROOT_NAME "'",
				true, 1);
	found = SPI_processed > 0;
	SPI_finish();
	return found;
}

static void
init_database(SwrDatabase *db, Oid oid)
{
	db->oid = oid;
	LWLockInitialize(&db->registry.lock, swr_root->tranche);
	LWLockInitialize(&db->signals.lock, swr_root->tranche);
	LWLockInitialize(&db->mailbox.lock, swr_root->tranche);
	LWLockInitialize(&db->probe.lock, swr_root->tranche);
	LWLockInitialize(&db->helpers.lock, swr_root->tranche);
	LWLockInitialize(&db->sources.lock, swr_root->tranche);
	LWLockInitialize(&db->accounts.lock, swr_root->tranche);
	LWLockInitialize(&db->calls.lock, swr_root->tranche);
	pg_atomic_init_u64(&db->registry.resume_at, 0);
	db->mailbox.due_at = SWR_NEVER;
	for (int i = 0; i < SWR_WAITER_BUCKETS; i++)
		ConditionVariableInit(&db->waiters[i]);
}

/* The link that points to a database's state, or the empty one at the end of the list. */
static dsa_pointer *
database_link(Oid oid)
{
	dsa_pointer *link = &swr_root->databases;

	while (DsaPointerIsValid(*link))
	{
		SwrDatabase *db = swr_area_address(*link);

		if (db->oid == oid)
			break;
		link = &db->next;
	}
	return link;
}

SwrDatabase *
swr_area_find_database(Oid oid)
{
	dsa_pointer *link;
	SwrDatabase *db;

	swr_area_attach();
	LWLockAcquire(&swr_root->lock, LW_EXCLUSIVE);
	link = database_link(oid);
	if (!DsaPointerIsValid(*link))
	{
		*link = dsa_allocate0(swr_area, sizeof(SwrDatabase));
		init_database(swr_area_address(*link), oid);
	}
	db = swr_area_address(*link);
	LWLockRelease(&swr_root->lock);
	return db;
}

static void
find_own_database(void *db)
{
	*(SwrDatabase **) db = swr_area_find_database(MyDatabaseId);
}

void
swr_area_go_private(void)
{
	if (private_database == NULL)
	{
		private_database = MemoryContextAllocZero(TopMemoryContext, sizeof(SwrDatabase));
		init_database(private_database, MyDatabaseId);
	}
	if (!swr_area_is_private())
		went_private_at = swr_clock_now();
	swr_my_database = private_database;
}

/* Returns this database's state, which is the private one if no other can be had. */
SwrDatabase *
swr_area_open_database(void)
{
	SwrDatabase *db;

	if (swr_root == NULL)
		attach_root();
	if (!swr_area_try(find_own_database, &db))
	{
		swr_area_go_private();
		return private_database;
	}
	/* Without hints, rows are found through their indexes. */
	swr_area_try(attach_hints, NULL);
	return db;
}

bool
swr_area_is_private(void)
{
	return swr_my_database != NULL && swr_my_database == private_database;
}

/* Whether any process has lately had to do without. */
bool
swr_area_is_exhausted(void)
{
	return swr_area_is_private() ||
		   swr_clock_now() - (SwrMoment) pg_atomic_read_u64(&swr_root->exhausted_at) <
			   2 * PRIVATE_RETRY;
}

/* Between transactions: returns true if the private state is given up, to look for room again. */
bool
swr_area_try_again(void)
{
	if (likely(!swr_area_is_private()) || swr_clock_now() - went_private_at < PRIVATE_RETRY)
		return false;
	swr_my_database = NULL;
	return true;
}

/*
 * A worker counts its start as failed before it connects, and as successful afterwards.  Returns
 * whether it is worth trying: for a database that is gone, the postmaster would otherwise restart
 * the worker for ever.
 */
bool
swr_area_count_start(Oid oid, bool failed)
{
	SwrDatabase *db;
	bool worth_trying;

	swr_area_attach();
	LWLockAcquire(&swr_root->lock, LW_EXCLUSIVE);
	db = swr_area_address(*database_link(oid));
	worth_trying = db != NULL && (!failed || db->failed_starts < MAX_FAILED_STARTS);
	if (db != NULL)
		db->failed_starts = failed && worth_trying ? db->failed_starts + 1 : 0;
	if (db != NULL && !worth_trying)
		pg_atomic_write_u64(&db->registry.resume_at, 0);
	LWLockRelease(&swr_root->lock);
	return worth_trying;
}

/* Frees a list whose nodes keep the link to the next at "offset". */
static void
free_chain(dsa_pointer node, Size offset)
{
	while (DsaPointerIsValid(node))
	{
		dsa_pointer next = *(dsa_pointer *) ((char *) swr_area_address(node) + offset);

		dsa_free(swr_area, node);
		node = next;
	}
}

static void
free_calls(dsa_pointer pointer)
{
	const SwrCallSlot *slots = swr_area_address(pointer);

	for (int i = 0; i < SWR_LOGGED_CALLS; i++)
		if (DsaPointerIsValid(slots[i].entry))
			dsa_free(swr_area, slots[i].entry);
	dsa_free(swr_area, pointer);
}

static void
drop_database(dsa_pointer *link)
{
	dsa_pointer pointer = *link;
	SwrDatabase *db = swr_area_address(pointer);

	*link = db->next;
	for (int i = 0; i < SWR_SOURCE_BUCKETS; i++)
		free_chain(db->sources.buckets[i], offsetof(SwrSourceState, next));
	for (int i = 0; i < SWR_MAILBOX_BUCKETS; i++)
		free_chain(db->mailbox.buckets[i], 0);
	for (int i = 0; i < SWR_ACCOUNT_BUCKETS; i++)
		free_chain(db->accounts.buckets[i], 0);
	if (DsaPointerIsValid(db->calls.slots))
		free_calls(db->calls.slots);
	dsa_free(swr_area, pointer);
}

/*
 * Frees the state of dropped databases.  Nobody can be connected to one, but its worker may still
 * be failing to; such a worker looks its state up under the root's lock.  Needs a transaction.
 */
void
swr_area_drop_databases(void)
{
	List *oids = NIL;
	ListCell *cell;

	LWLockAcquire(&swr_root->lock, LW_SHARED);
	for (SwrDatabase *db = swr_area_address(swr_root->databases); db != NULL;
		 db = swr_area_address(db->next))
		oids = lappend_oid(oids, db->oid);
	LWLockRelease(&swr_root->lock);

	foreach(cell, oids)
	{
		dsa_pointer *link;

		if (SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(lfirst_oid(cell))))
			continue;
		LWLockAcquire(&swr_root->lock, LW_EXCLUSIVE);
		link = database_link(lfirst_oid(cell));
		if (DsaPointerIsValid(*link))
			drop_database(link);
		LWLockRelease(&swr_root->lock);
	}
}
