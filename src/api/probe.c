/*
 * probe.c
 *	  The caller's half of swr_probe().  The worker sends the request, so that the limits apply.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "api/result.h"
#include "read/access.h"
#include "read/wait.h"
#include "shmem/probe_slot.h"
#include "source/extension.h"
#include "source/offline.h"
#include "worker/probe.h"

PG_FUNCTION_INFO_V1(swr_probe);

[[noreturn]] static void
refuse(const char *cause, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot probe: %s", cause), errhint("%s", hint)));
}

static Datum
await_report(void)
{
	const volatile SwrRegistry *registry = &swr_area_database()->registry;
	struct varlena *report;
	int worker = 0;

	while ((report = swr_probe_slot_take_report()) == NULL)
	{
		if (registry->no_slot)
			refuse("no background worker slot is free", "Raise max_worker_processes, and restart.");
		if (worker != 0 && worker != registry->pid)
			refuse("the worker has exited", "Try again.");
		worker = registry->pid;
		swr_access_resume_worker();
		swr_wait_sleep(0, SWR_NEVER);
	}
	return PointerGetDatum(report);
}

static void
withdraw([[maybe_unused]] int code, [[maybe_unused]] Datum arg)
{
	ConditionVariableCancelSleep();
	swr_probe_slot_ask(NULL);
}

static Datum
ask_worker(const text *key)
{
	Oid sources = swr_schema_oid(SWR_SOURCES);
	volatile Datum report = 0;

	/* Probes take turns by this lock.  Its sub-id keeps it apart from the locks on sources. */
	LockDatabaseObject(sources, 0, 1, ExclusiveLock);
	swr_probe_slot_ask(key);
	PG_ENSURE_ERROR_CLEANUP(withdraw, 0);
	report = await_report();
	PG_END_ENSURE_ERROR_CLEANUP(withdraw, 0);
	ConditionVariableCancelSleep();
	UnlockDatabaseObject(sources, 0, 1, ExclusiveLock);
	return report;
}

Datum
swr_probe(PG_FUNCTION_ARGS)
{
	static SwrResultType type;
	SwrKey key = swr_key_from_datum(PG_GETARG_DATUM(0));
	const SwrSource *source = swr_access_key(&key, SWR_PRIVILEGE_READ);
	Datum *report;
	bool *nulls;
	SwrValues values;

	swr_access_check_id(source, &key);
	if (RecoveryInProgress())
		refuse("this server is a standby", "Run it on the primary.");
	if (!swr_extension_is_complete())
		refuse("the extension does not match the installed library",
			   "swr_health() names the next step.");
	if (swr_area_is_private())
		refuse("shared memory is exhausted", "Make room in /dev/shm.");
	if (swr_offline_applies())
		refuse("swr.offline is on", "Turn it off for this connection and for its database.");
	if (TransactionIdIsValid(source->written_in))
		refuse("this transaction has written the source", "Commit first.");
	if (swr_access_texts(ask_worker(PG_GETARG_TEXT_PP(0)), &report, &nulls) != SWR_PROBE_COLUMNS)
		refuse("the worker could not make a report", "Try again.");

	for (int i = 0; i < SWR_PROBE_COLUMNS; i++)
	{
		Oid input;
		Oid parameter;

		getTypeInputInfo(swr_probe_columns[i].type, &input, &parameter);
		values.nulls[i] = nulls[i];
		values.datums[i] =
			nulls[i] ? 0
					 : OidInputFunctionCall(input, TextDatumGetCString(report[i]), parameter, -1);
	}
	return swr_result_form(fcinfo, &type, swr_probe_columns, &values);
}
