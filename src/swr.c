/*
 * swr.c
 *	  Loading the library, and telling its parts when a transaction ends.
 *
 * README.md in this folder explains the design.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"

#include "api/secrecy.h"
#include "base/settings.h"
#include "http/curl.h"
#include "mirror/layout.h"
#include "plan/postpone.h"
#include "read/demand.h"
#include "shmem/call_log.h"
#include "shmem/registry.h"
#include "shmem/signals.h"
#include "source/grant.h"
#include "table/write.h"
#include "worker/launcher.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static void
on_transaction(XactEvent event, [[maybe_unused]] void *arg)
{
	bool committed = event == XACT_EVENT_COMMIT || event == XACT_EVENT_PARALLEL_COMMIT;
	bool has_demands;

	if (event == XACT_EVENT_PRE_COMMIT)
		swr_demand_claim_at_commit();
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT ||
		event == XACT_EVENT_PRE_PREPARE)
	{
		swr_call_log_commit();
		return;
	}

	/* The mailbox comes first, since a key must have left it before its refresh can end. */
	has_demands = swr_demand_end_transaction(committed);
	if (committed)
		swr_signals_publish();
	else
		swr_signals_discard(event == XACT_EVENT_PREPARE);
	swr_call_log_end_transaction(committed || event == XACT_EVENT_PREPARE);
	if (has_demands)
		swr_registry_wake(swr_my_database, SWR_NO_TIME);
	if (swr_area_try_again())
		swr_cache_forget_all();
	swr_cache_trim();
	swr_write_forget_writers();
	swr_schema_forget_locks();
}

static void
on_subtransaction(SubXactEvent event, [[maybe_unused]] SubTransactionId id,
				  [[maybe_unused]] SubTransactionId parent, [[maybe_unused]] void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		swr_signals_abort_part();
		swr_schema_forget_locks();
	}
}

void
_PG_init(void)
{
	swr_settings_define();
	swr_schema_init();
	swr_grant_init();
	swr_layout_init();
	swr_secrecy_init();
	swr_postpone_init();
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
	if (swr_preloaded)
	{
		swr_area_reserve();
		/* Every worker then starts with it. */
		swr_curl();
	}
	if (swr_preloaded && !IsBinaryUpgrade)
		swr_launcher_register();
}
