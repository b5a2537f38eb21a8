/*
 * registry.c
 *	  Starting and waking a database's worker.
 *
 * Whoever has work for the worker first records it, in the mailbox or as a signal, and then calls
 * swr_registry_wake. The worker does the opposite: it first announces here that it sleeps or
 * leaves, and then looks for recorded work. So one of the two always sees the other, and no work is
 * missed. Two workers may be started for one database, but only one can enter the registry.
 *
 * While there is no worker, resume_at says when one is next needed. Any call of an SQL function,
 * and the launcher, starts one once that time has come. The launcher ignores zero, which is the
 * initial value.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "shmem/registry.h"

constexpr int RESTART_SECONDS = 1;
/* How long a worker that was launched, or that died, has to appear before another is launched. */
constexpr int64 START_TIME = SWR_SECONDS(RESTART_SECONDS + 2);
constexpr int64 NO_SLOT_RETRY = SWR_MILLISECONDS(100);
constexpr int64 CROWDED_FOR = SWR_SECONDS(2);

void
swr_registry_describe(BackgroundWorker *worker, const char *type, const char *function)
{
	memset(worker, 0, sizeof(BackgroundWorker));
	worker->bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	worker->bgw_start_time = BgWorkerStart_ConsistentState;
	worker->bgw_restart_time = RESTART_SECONDS;
	strlcpy(worker->bgw_library_name, "swr", sizeof(worker->bgw_library_name));
	strlcpy(worker->bgw_function_name, function, BGW_MAXLEN);
	strlcpy(worker->bgw_name, type, BGW_MAXLEN);
	strlcpy(worker->bgw_type, type, BGW_MAXLEN);
}

static SwrRegistry *
lock_registry(SwrDatabase *db)
{
	LWLockAcquire(&db->registry.lock, LW_EXCLUSIVE);
	return &db->registry;
}

static void
expect_worker(SwrRegistry *registry, SwrMoment now)
{
	registry->launched_at = now;
	pg_atomic_write_u64(&registry->resume_at, now + START_TIME);
}

static void
launch(SwrRegistry *registry, Oid database)
{
	SwrMoment now = swr_clock_now();
	BackgroundWorker worker;

	Assert(LWLockHeldByMe(&registry->lock));
	if (now - registry->launched_at < START_TIME || swr_area_is_private())
		return;

	swr_registry_describe(&worker, "swr worker", "swr_worker_main");
	worker.bgw_main_arg = ObjectIdGetDatum(database);
	registry->no_slot = !RegisterDynamicBackgroundWorker(&worker, NULL);
	if (registry->no_slot)
	{
		pg_atomic_write_u64(&swr_root->starved_at, now);
		pg_atomic_write_u64(&registry->resume_at, now + NO_SLOT_RETRY);
	}
	else
		expect_worker(registry, now);
}

/* Makes the worker look at its work by "when", and starts one if there is none. */
void
swr_registry_wake(SwrDatabase *db, SwrMoment when)
{
	SwrRegistry *registry = lock_registry(db);
	Latch *latch = NULL;

	if (registry->pid == 0)
		launch(registry, db->oid);
	else if (when < registry->sleeps_until)
	{
		latch = registry->latch;
		registry->sleeps_until = SWR_NO_TIME;
	}
	LWLockRelease(&registry->lock);

	if (latch != NULL)
		SetLatch(latch);
}

void
swr_registry_start_at_next_call(void)
{
	SwrRegistry *registry = lock_registry(swr_area_database());

	if (registry->pid == 0)
		pg_atomic_write_u64(&registry->resume_at, 0);
	LWLockRelease(&registry->lock);
}

/* Whether some database has just found no slot for its worker. */
bool
swr_registry_is_crowded(SwrMoment now)
{
	return now - (SwrMoment) pg_atomic_read_u64(&swr_root->starved_at) < CROWDED_FOR;
}

/* Returns a consistent copy, for reporting. */
SwrRegistry
swr_registry_read(void)
{
	SwrRegistry *registry = lock_registry(swr_area_database());
	SwrRegistry copy = *registry;

	LWLockRelease(&registry->lock);
	return copy;
}

/* Makes this process the database's worker.  Returns false if another is that already. */
bool
swr_registry_enter(void)
{
	SwrRegistry *registry = lock_registry(swr_area_database());
	bool vacant = registry->pid == 0;

	if (vacant)
	{
		registry->pid = MyProcPid;
		registry->latch = MyLatch;
		registry->sleeps_until = SWR_NO_TIME;
		registry->no_slot = false;
		registry->blocked_by_ddl = false;
		registry->is_offline = true; /* until the worker has looked */
		registry->round_began_at = swr_clock_now();
		registry->occupation = (SwrOccupation){};
		pg_atomic_write_u64(&registry->resume_at, SWR_NEVER);
	}
	LWLockRelease(&registry->lock);
	return vacant;
}

/* From now on, work that is due before "until" sets the latch.  SWR_NO_TIME means awake. */
void
swr_registry_announce_sleep(SwrMoment until)
{
	SwrRegistry *registry = lock_registry(swr_area_database());

	Assert(registry->pid == MyProcPid);
	registry->sleeps_until = until;
	LWLockRelease(&registry->lock);
}

/*
 * Gives up being the worker, and returns true, if "is_idle" finds no work recorded.  That runs
 * under the registry's lock, and also says when a worker is next needed.
 */
bool
swr_registry_leave(bool (*is_idle)(SwrMoment *resume_at))
{
	SwrRegistry *registry = lock_registry(swr_area_database());
	SwrMoment resume_at;
	bool leaves = is_idle(&resume_at);

	Assert(registry->pid == MyProcPid);
	if (leaves)
	{
		registry->pid = 0;
		registry->launched_at = 0;
		registry->blocked_by_ddl = false;
		registry->error[0] = '\0';
		pg_atomic_write_u64(&registry->resume_at, resume_at);
	}
	LWLockRelease(&registry->lock);
	return leaves;
}

/* For a process that exits: if it is still the worker, the postmaster will restart it. */
void
swr_registry_expect_restart(void)
{
	SwrRegistry *registry = lock_registry(swr_area_database());

	if (registry->pid == MyProcPid)
	{
		registry->pid = 0;
		expect_worker(registry, swr_clock_now());
	}
	LWLockRelease(&registry->lock);
}

/*
 * Sets the worker's latch even if it is awake, for something that it does not look for before
 * sleeping.
 */
void
swr_registry_alert(void)
{
	SwrRegistry *registry = lock_registry(swr_area_database());
	Latch *latch = registry->pid != 0 ? registry->latch : NULL;

	LWLockRelease(&registry->lock);
	if (latch != NULL)
		SetLatch(latch);
}

/* Sets what swr_health() says is wrong with the worker; an empty string means nothing. */
void
swr_registry_set_error(const char *message)
{
	int len = pg_mbcliplen(message, (int) strlen(message), SWR_ERROR_BYTES - 1);
	SwrRegistry *registry = lock_registry(swr_area_database());

	strlcpy(registry->error, message, len + 1);
	LWLockRelease(&registry->lock);
}
