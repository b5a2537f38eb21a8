/*
 * launcher.c
 *	  Starting workers with nobody calling, when swr is preloaded.
 *
 * It cannot see into the databases, so it starts a worker in each, one after another; where there
 * is nothing to do, that leaves at once.  From then on it starts those whose time has come.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"

#include "base/catch.h"
#include "base/compat.h"
#include "shmem/registry.h"
#include "worker/launcher.h"

constexpr int ROUND_MS = 500;
constexpr int START_GAP_MS = 20;

PGDLLEXPORT void swr_launcher_main(Datum unused);

void
swr_launcher_register(void)
{
	BackgroundWorker launcher;

	swr_registry_describe(&launcher, "swr launcher", "swr_launcher_main");
	launcher.bgw_start_time = BgWorkerStart_RecoveryFinished;
	RegisterBackgroundWorker(&launcher);
}

static void
list_databases(void *arg)
{
	List **oids = arg;
	Relation rel = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(rel, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (database->datallowconn && !database->datistemplate)
			*oids = lappend_oid(*oids, database->oid);
	}
	table_endscan(scan);
	table_close(rel, AccessShareLock);
}

static void
nap(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* Starts one database's worker or, with InvalidOid, all that are due. */
static void
start_workers(Oid only)
{
	SwrMoment now = swr_clock_now();

	/* The lock keeps the state of a dropped database from being freed meanwhile. */
	LWLockAcquire(&swr_root->lock, LW_SHARED);
	for (SwrDatabase *db = swr_area_address(swr_root->databases); db != NULL;
		 db = swr_area_address(db->next))
	{
		SwrMoment resume_at = (SwrMoment) pg_atomic_read_u64(&db->registry.resume_at);

		if (OidIsValid(only) ? db->oid == only : resume_at != 0 && resume_at <= now)
			swr_registry_wake(db, now);
	}
	LWLockRelease(&swr_root->lock);
}

void
swr_launcher_main([[maybe_unused]] Datum unused)
{
	List *oids = NIL;
	ErrorData *error;
	ListCell *cell;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	pgstat_report_appname("swr launcher");
	swr_area_attach();

	error = swr_catch_transaction(list_databases, &oids);
	if (error != NULL)
		ReThrowError(error);
	foreach(cell, oids)
	{
		swr_area_find_database(lfirst_oid(cell));
		start_workers(lfirst_oid(cell));
		nap(START_GAP_MS);
	}
	for (;;)
	{
		start_workers(InvalidOid);
		nap(ROUND_MS);
	}
}
