/*
 * write.c
 *	  The SQL functions that write.  They are part of the caller's transaction.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/result.h"
#include "read/access.h"
#include "shmem/call_log.h"
#include "store/claim.h"
#include "store/edit.h"
#include "store/pin.h"

PG_FUNCTION_INFO_V1(swr_manual);
PG_FUNCTION_INFO_V1(swr_refresh);
PG_FUNCTION_INFO_V1(swr_put);
PG_FUNCTION_INFO_V1(swr_invalidate);
PG_FUNCTION_INFO_V1(swr_invalidate_prefix);
PG_FUNCTION_INFO_V1(swr_forget);
PG_FUNCTION_INFO_V1(swr_forget_prefix);
PG_FUNCTION_INFO_V1(swr_pin);
PG_FUNCTION_INFO_V1(swr_unpin);

constexpr int WAITING = SWR_WRITE_FOR_CALLER | SWR_WRITE_WAIT;

/* The key's source, which cannot be deleted until this transaction ends. */
static SwrSource *
lock_source(const SwrKey *key, SwrPrivilege needed)
{
	swr_access_key(key, needed);
	swr_cache_lock_name(swr_source_name_in(key), AccessShareLock, true);
	return swr_access_key(key, needed);
}

static const char *
manual_reason(SwrClaimResult result, const SwrClaim *claim)
{
	static const char *const reasons[] = {
		[SWR_CLAIM_COOLDOWN] = "cooldown",	   [SWR_CLAIM_PENDING] = "in_flight",
		[SWR_CLAIM_BUSY] = "in_flight",		   [SWR_CLAIM_BACKOFF] = "backoff",
		[SWR_CLAIM_QUEUE_FULL] = "queue_full", [SWR_CLAIM_QUEUED] = "queued"};

	return result == SWR_CLAIM_HELD ? swr_freshness_hold_name(claim->hold) : reasons[result];
}

Datum
swr_manual(PG_FUNCTION_ARGS)
{
	static const SwrColumn columns[] = {
		{"queued", BOOLOID}, {"reason", TEXTOID}, {"retry_after", INTERVALOID}, {}};
	static SwrResultType type;
	SwrKey key = swr_key_from_datum(PG_GETARG_DATUM(0));
	SwrClaim claim = {.key = &key, .priority = SWR_PRIORITY_MANUAL};
	SwrClaimResult result;
	SwrWriter writer;
	SwrValues values;

	swr_access_begin_write("swr_manual()");
	claim.source = lock_source(&key, SWR_PRIVILEGE_READ);
	swr_access_check_id(claim.source, &key);
	swr_write_begin(&writer, SWR_WRITE_FOR_CALLER);
	result = swr_claim(&writer, &claim);
	swr_write_end(&writer);

	swr_row_set(&values, 0, BoolGetDatum(result == SWR_CLAIM_QUEUED));
	swr_row_set_string(&values, 1, manual_reason(result, &claim));
	swr_row_set_pointer(&values, 2,
						claim.retry_at == SWR_NEVER
							? 0
							: IntervalPGetDatum(swr_clock_interval(
								  swr_clock_since(GetCurrentTimestamp(), claim.retry_at))));
	return swr_result_form(fcinfo, &type, columns, &values);
}

Datum
swr_refresh(PG_FUNCTION_ARGS)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_key = AllocSetContextCreate(caller, "swr key", ALLOCSET_DEFAULT_SIZES);
	Datum *keys;
	bool *nulls;
	int count = swr_access_texts(PG_GETARG_DATUM(0), &keys, &nulls);
	SwrSource **sources = palloc0(sizeof(SwrSource *) * count);
	SwrWriter writer;
	int64 queued = 0;

	swr_access_begin_write("swr_refresh()");
	/* Privileges are checked first, because a writer runs as the tables' owner. */
	for (int i = 0; i < count; i++)
		if (!nulls[i])
		{
			SwrKey key = swr_key_from_datum(keys[i]);

			sources[i] = lock_source(&key, SWR_PRIVILEGE_WRITE);
		}

	swr_write_begin(&writer, SWR_WRITE_FOR_CALLER);
	MemoryContextSwitchTo(per_key);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
		{
			SwrKey key = swr_key_from_datum(keys[i]);
			SwrClaim claim = {sources[i], &key, .priority = SWR_PRIORITY_BACKGROUND};

			CHECK_FOR_INTERRUPTS();
			queued += swr_source_check_id(sources[i], &key) == NULL &&
					  swr_claim(&writer, &claim) == SWR_CLAIM_QUEUED;
			MemoryContextReset(per_key);
		}
	MemoryContextSwitchTo(caller);
	swr_write_end(&writer);
	MemoryContextDelete(per_key);
	PG_RETURN_INT64(queued);
}

Datum
swr_put(PG_FUNCTION_ARGS)
{
	TimestampTz fetched_at = PG_ARGISNULL(2) ? SWR_NEVER : PG_GETARG_TIMESTAMPTZ(2);
	const SwrSource *source;
	SwrWriter writer;
	SwrKey key;
	bool stored;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	key = swr_key_from_datum(PG_GETARG_DATUM(0));
	swr_access_begin_write("swr_put()");
	source = lock_source(&key, SWR_PRIVILEGE_WRITE);
	swr_access_check_id(source, &key);
	if (PG_ARGISNULL(1))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("data must not be null"),
				 errhint("Erase a key with swr_forget, or store JSON's null as 'null'::jsonb.")));
	if (TIMESTAMP_IS_NOBEGIN(fetched_at))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("fetched_at must not be -infinity")));

	swr_write_begin(&writer, WAITING);
	stored = swr_edit_put(&writer, source, &key, JsonbPGetDatum(PG_GETARG_JSONB_P(1)), fetched_at);
	swr_write_end(&writer);
	PG_RETURN_BOOL(stored);
}

typedef bool (*Edit)(SwrWriter *writer, const SwrSource *source, const SwrKey *key);

/* What is stored under an id that has since become invalid can still be expired and erased. */
static Datum
edit_key(FunctionCallInfo fcinfo, const char *function, Edit edit)
{
	SwrKey key = swr_key_from_datum(PG_GETARG_DATUM(0));
	const SwrSource *source;
	SwrWriter writer;
	SwrRow row;
	bool had_answer;

	swr_access_begin_write(function);
	source = lock_source(&key, SWR_PRIVILEGE_WRITE);
	if (!swr_scan_find(SWR_SNAPSHOTS, &key, SWR_LATEST, &row))
		swr_access_check_id(source, &key);
	swr_write_begin(&writer, WAITING);
	had_answer = edit(&writer, source, &key);
	swr_write_end(&writer);
	PG_RETURN_BOOL(had_answer);
}

Datum
swr_invalidate(PG_FUNCTION_ARGS)
{
	return edit_key(fcinfo, "swr_invalidate()", swr_edit_invalidate);
}

Datum
swr_forget(PG_FUNCTION_ARGS)
{
	return edit_key(fcinfo, "swr_forget()", swr_edit_forget);
}

typedef struct PrefixEdit
{
	Edit edit;
	SwrWriter writer;
	const SwrSource *source;
	int64 answers;
} PrefixEdit;

static void
edit_one(const SwrKey *key, void *arg)
{
	PrefixEdit *all = arg;

	all->answers += all->edit(&all->writer, all->source, key);
}

static Datum
edit_prefix(FunctionCallInfo fcinfo, const char *function, Edit edit,
			Snapshot (*take_snapshot)(void))
{
	SwrKey prefix = swr_key_from_datum(PG_GETARG_DATUM(0));
	PrefixEdit all = {.edit = edit};

	swr_access_begin_write(function);
	all.source = lock_source(&prefix, SWR_PRIVILEGE_WRITE);
	swr_write_begin(&all.writer, WAITING);
	swr_scan_prefix(SWR_SNAPSHOTS, &prefix, take_snapshot(), edit_one, &all);
	swr_write_end(&all.writer);
	PG_RETURN_INT64(all.answers);
}

Datum
swr_invalidate_prefix(PG_FUNCTION_ARGS)
{
	return edit_prefix(fcinfo, "swr_invalidate_prefix()", swr_edit_invalidate,
					   GetTransactionSnapshot);
}

/* A key that is newer than the transaction's snapshot fails it, rather than being left behind. */
Datum
swr_forget_prefix(PG_FUNCTION_ARGS)
{
	Datum answers = edit_prefix(fcinfo, "swr_forget_prefix()", swr_edit_forget, GetLatestSnapshot);
	SwrKey prefix = swr_key_from_datum(PG_GETARG_DATUM(0));

	/* The log may also have keys that have no row. */
	swr_call_log_erase_prefix(&prefix);
	return answers;
}

Datum
swr_pin(PG_FUNCTION_ARGS)
{
	const SwrSource *source;
	SwrWriter writer;
	SwrKey key;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	key = swr_key_from_datum(PG_GETARG_DATUM(0));
	swr_access_begin_write("swr_pin()");
	source = lock_source(&key, SWR_PRIVILEGE_WRITE);
	swr_access_check_id(source, &key);
	if (PG_ARGISNULL(1) || swr_clock_duration(PG_GETARG_INTERVAL_P(1)) <= 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("every must be a positive interval")));

	swr_write_begin(&writer, WAITING);
	swr_pin_set(&writer, source, &key, PG_GETARG_INTERVAL_P(1));
	swr_write_end(&writer);
	PG_RETURN_VOID();
}

Datum
swr_unpin(PG_FUNCTION_ARGS)
{
	SwrKey key = swr_key_from_datum(PG_GETARG_DATUM(0));
	SwrWriter writer;
	bool was_pinned;

	swr_access_begin_write("swr_unpin()");
	swr_access_key(&key, SWR_PRIVILEGE_WRITE);
	swr_write_begin(&writer, WAITING);
	was_pinned = swr_pin_remove(&writer, &key);
	swr_write_end(&writer);
	PG_RETURN_BOOL(was_pinned);
}
