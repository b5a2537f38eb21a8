/*
 * read.c
 *	  The SQL functions that read.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/result.h"
#include "read/access.h"
#include "read/wait.h"
#include "source/grant.h"
#include "source/hold.h"
#include "table/hint.h"

PG_FUNCTION_INFO_V1(swr_read);
PG_FUNCTION_INFO_V1(swr_get);
PG_FUNCTION_INFO_V1(swr_peek);
PG_FUNCTION_INFO_V1(swr_read_many);
PG_FUNCTION_INFO_V1(swr_forward);

/* The columns of swr.result. */
enum
{
	RESULT_KEY,
	RESULT_DATA,
	RESULT_STATUS,
	RESULT_FETCHED_AT,
	RESULT_AGE,
	RESULT_REFRESHING,
	RESULT_RETRY_AT,
	RESULT_ERROR
};

static const SwrColumn result_columns[] = {[RESULT_KEY] = {"key", TEXTOID},
										   [RESULT_DATA] = {"data", JSONBOID},
										   [RESULT_STATUS] = {"status", TEXTOID},
										   [RESULT_FETCHED_AT] = {"fetched_at", TIMESTAMPTZOID},
										   [RESULT_AGE] = {"age", INTERVALOID},
										   [RESULT_REFRESHING] = {"refreshing", BOOLOID},
										   [RESULT_RETRY_AT] = {"retry_at", TIMESTAMPTZOID},
										   [RESULT_ERROR] = {"error", TEXTOID},
										   {}};

static Datum
error_of(const SwrRead *read)
{
	if (read->invalid != NULL)
		return CStringGetTextDatum(psprintf("invalid id: %s", read->invalid));
	if (read->snapshot.error == 0 && read->status == SWR_STATUS_ERROR && read->hold.stopped)
		return CStringGetTextDatum(swr_hold_describe(read->source, &read->hold));
	return read->snapshot.error;
}

static void
describe(const SwrRead *read, Datum key, SwrValues *result)
{
	const SwrSnapshotFacts *facts = &read->snapshot.facts;
	bool serves_data = swr_freshness_serves_data(read->status);
	TimestampTz dated = serves_data							   ? facts->fetched_at
						: read->status == SWR_STATUS_NOT_FOUND ? facts->not_found_at
															   : SWR_NO_TIME;
	TimestampTz retry_at = Max(facts->next_attempt_at, read->hold.until);

	if (read->status == SWR_STATUS_NOT_FOUND)
	{
		TimestampTz expires_at =
			swr_freshness_expires_at(&read->source->ages, facts, read->audience->ttl, read->now);

		retry_at = Max(retry_at, expires_at);
	}

	swr_row_set(result, RESULT_KEY, key);
	result->datums[RESULT_DATA] = read->snapshot.data;
	result->nulls[RESULT_DATA] = !serves_data;
	swr_row_set(result, RESULT_STATUS,
				CStringGetTextDatum(swr_freshness_status_name(read->status)));
	swr_row_set_time(result, RESULT_FETCHED_AT, dated);
	result->datums[RESULT_AGE] =
		IntervalPGetDatum(swr_clock_interval(swr_clock_since(dated, read->now)));
	result->nulls[RESULT_AGE] = dated == SWR_NO_TIME;
	swr_row_set(result, RESULT_REFRESHING, BoolGetDatum(read->refreshing));
	swr_row_set_time(result, RESULT_RETRY_AT,
					 retry_at > read->now && retry_at != SWR_NEVER ? retry_at : SWR_NO_TIME);
	swr_row_set_pointer(result, RESULT_ERROR, error_of(read));
}

static Datum
form_result(FunctionCallInfo fcinfo, SwrResultType *type, const SwrRead *read)
{
	SwrValues result;

	describe(read, PG_GETARG_DATUM(0), &result);
	return swr_result_form(fcinfo, type, result_columns, &result);
}

static const text *
audience_argument(FunctionCallInfo fcinfo)
{
	return PG_ARGISNULL(1) ? NULL : PG_GETARG_TEXT_PP(1);
}

static int64
wait_argument(FunctionCallInfo fcinfo)
{
	int64 wait;

	if (PG_ARGISNULL(2))
		return SWR_AUDIENCE_WAIT;
	wait = swr_clock_duration(PG_GETARG_INTERVAL_P(2));
	if (wait < 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("wait must not be negative")));
	return wait;
}

static bool
needs_nothing(const SwrRead *read)
{
	return read->status == SWR_STATUS_FRESH && !read->is_due;
}

static void
read_one(FunctionCallInfo fcinfo, SwrRead *read)
{
	int64 longest = wait_argument(fcinfo);

	swr_lookup_init(read, PG_GETARG_DATUM(0), audience_argument(fcinfo), SWR_LATEST);
	swr_lookup(read);
	if (!needs_nothing(read))
	{
		SwrWait wait = swr_wait_demand(read, longest, swr_clock_now());

		if (wait.will_wait)
			swr_wait_finish(read, &wait);
	}
	swr_lookup_count(read);
}

Datum
swr_read(PG_FUNCTION_ARGS)
{
	static SwrResultType type;
	SwrRead read;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	read_one(fcinfo, &read);
	return form_result(fcinfo, &type, &read);
}

Datum
swr_get(PG_FUNCTION_ARGS)
{
	SwrRead read;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	read_one(fcinfo, &read);
	if (!swr_freshness_serves_data(read.status))
		PG_RETURN_NULL();
	return read.snapshot.data;
}

Datum
swr_peek(PG_FUNCTION_ARGS)
{
	static SwrResultType type;
	SwrRead read;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	swr_lookup_init(&read, PG_GETARG_DATUM(0), audience_argument(fcinfo), GetActiveSnapshot());
	swr_lookup(&read);
	swr_lookup_count(&read);
	return form_result(fcinfo, &type, &read);
}

typedef struct Reading
{
	FunctionCallInfo fcinfo;
	SwrResultType *type;
	const text *audience;
	Datum *keys;
	bool *nulls;
	int count;
	SwrWait **waits; /* for the keys that wait */
	MemoryContext per_key;
} Reading;

/* "read" is NULL for a NULL key. */
static void
emit(const Reading *reading, int index, const SwrRead *read)
{
	SwrValues result;

	if (read != NULL)
	{
		swr_lookup_count(read);
		describe(read, reading->keys[index], &result);
	}
	else
		memset(result.nulls, true, sizeof(result.nulls));
	swr_result_append(reading->fcinfo, reading->type, result_columns, &result);
}

/* Returns NULL for a NULL key. */
static SwrRead *
look_up(const Reading *reading, int index, SwrRead *read)
{
	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(reading->per_key);
	if (reading->nulls[index])
		return NULL;
	swr_lookup_init(read, reading->keys[index], reading->audience, SWR_LATEST);
	swr_lookup(read);
	return read;
}

/* A lookup is mostly cache misses, which can overlap those of the keys before it. */
static void
look_ahead(const Reading *reading, int index, void (*prefetch)(SwrTable table, const SwrKey *key))
{
	if (index < reading->count && !reading->nulls[index])
	{
		SwrKey key = swr_key_from_datum(reading->keys[index]);

		prefetch(SWR_SNAPSHOTS, &key);
	}
}

/* Demands every refresh, and answers up to the first key that waits.  Returns its index. */
static int
demand_all(const Reading *reading, int64 longest)
{
	SwrMoment start = swr_clock_now();
	int answered = 0;

	for (int i = 0; i < reading->count; i++)
	{
		SwrRead storage;
		SwrRead *read;

		look_ahead(reading, i + 2, swr_hint_prefetch);
		look_ahead(reading, i + 1, swr_hint_prefetch_page);
		read = look_up(reading, i, &storage);
		if (read != NULL && !needs_nothing(read))
		{
			SwrWait wait = swr_wait_demand(read, longest, start);

			if (wait.will_wait)
				reading->waits[i] = memcpy(
					MemoryContextAlloc(MemoryContextGetParent(reading->per_key), sizeof(wait)),
					&wait, sizeof(wait));
		}
		if (answered == i && reading->waits[i] == NULL)
			emit(reading, answered++, read);
	}
	return answered;
}

Datum
swr_read_many(PG_FUNCTION_ARGS)
{
	static SwrResultType type;
	int64 longest = wait_argument(fcinfo);
	Reading reading = {fcinfo, &type, .audience = audience_argument(fcinfo)};
	MemoryContext caller;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (PG_ARGISNULL(0))
		return (Datum) 0;
	reading.count = swr_access_texts(PG_GETARG_DATUM(0), &reading.keys, &reading.nulls);
	reading.waits = palloc0(sizeof(SwrWait *) * reading.count);
	reading.per_key =
		AllocSetContextCreate(CurrentMemoryContext, "swr key", ALLOCSET_DEFAULT_SIZES);

	caller = MemoryContextSwitchTo(reading.per_key);
	for (int i = demand_all(&reading, longest); i < reading.count; i++)
	{
		SwrRead storage;
		SwrRead *read = look_up(&reading, i, &storage);

		if (read != NULL && reading.waits[i] != NULL)
			swr_wait_finish(read, reading.waits[i]);
		emit(&reading, i, read);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(reading.per_key);
	return (Datum) 0;
}

/* The standby may know sources and audiences that are gone here; those are passed over. */
Datum
swr_forward(PG_FUNCTION_ARGS)
{
	Datum *keys, *audiences, *waiting;
	bool *null_keys, *null_audiences, *null_waiting;
	int count = swr_access_texts(PG_GETARG_DATUM(0), &keys, &null_keys);
	int nwaiting;
	const char *refused = NULL;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(2), BOOLOID, 1, true, TYPALIGN_CHAR, &waiting,
					  &null_waiting, &nwaiting);
	if (swr_access_texts(PG_GETARG_DATUM(1), &audiences, &null_audiences) != count ||
		nwaiting != count)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the arrays differ in length")));

	for (int i = 0; i < count; i++)
	{
		SwrSource *source;
		SwrKey audience;
		SwrRead read;

		CHECK_FOR_INTERRUPTS();
		if (null_keys[i] || null_audiences[i])
			continue;
		swr_lookup_init(&read, keys[i], DatumGetTextPP(audiences[i]), SWR_LATEST);
		audience = swr_key_from_datum(audiences[i]);
		source = swr_cache_find(swr_source_name_in(&read.key));
		if (source != NULL && !swr_grant_allows(source, SWR_PRIVILEGE_READ))
			refused = pstrdup(source->name);
		else if (source != NULL &&
				 swr_source_audience(source, (SwrSpan){audience.bytes, audience.len}) != NULL)
		{
			swr_lookup(&read);
			swr_lookup_demand(&read,
							  DatumGetBool(waiting[i]) ? SWR_PRIORITY_WAITING : SWR_PRIORITY_READ,
							  SWR_DEMAND_AGAIN);
		}
	}
	if (refused == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(refused));
}
