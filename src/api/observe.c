/*
 * observe.c
 *	  What the statistics, the health check and swr_cache_control() are made from.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "api/result.h"
#include "base/settings.h"
#include "read/access.h"
#include "shmem/helper_slots.h"
#include "shmem/registry.h"
#include "source/budget.h"
#include "source/delegation.h"
#include "source/extension.h"
#include "source/hold.h"
#include "source/offline.h"
#include "source/secret.h"

PG_FUNCTION_INFO_V1(swr_counters);
PG_FUNCTION_INFO_V1(swr_worker);

PG_FUNCTION_INFO_V1(swr_progress);
PG_FUNCTION_INFO_V1(swr_cache_control);

/* Cache-Control has no word for "no limit". */
constexpr int64 A_YEAR = 365 * USECS_PER_DAY;

/* A result row.  Each value is added with the name and type of its column. */
typedef struct Row
{
	int count;
	SwrColumn columns[SWR_MAX_COLUMNS + 1];
	SwrValues values;
} Row;

static void
add(Row *row, const char *name, Oid type, Datum datum, bool null)
{
	Assert(row->count < SWR_MAX_COLUMNS);
	row->columns[row->count] = (SwrColumn){name, type};
	row->values.datums[row->count] = datum;
	row->values.nulls[row->count++] = null;
}

static void
add_text(Row *row, const char *name, const char *string)
{
	bool null = string == NULL || string[0] == '\0';

	add(row, name, TEXTOID, null ? 0 : CStringGetTextDatum(string), null);
}

static void
add_time(Row *row, const char *name, TimestampTz at)
{
	add(row, name, TIMESTAMPTZOID, TimestampTzGetDatum(at), at == SWR_NO_TIME || at == SWR_NEVER);
}

static void
add_array(Row *row, const char *name, Datum *numbers, int count)
{
	add(row, name, INT8ARRAYOID,
		PointerGetDatum(construct_array(numbers, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL,
										TYPALIGN_DOUBLE)),
		false);
}

static void
add_counters(Row *row, SwrCounters *counters)
{
	static const char *const names[SWR_COUNTERS] = {[SWR_COUNT_COVERING] = "covering",
													[SWR_COUNT_WAITS] = "waits",
													[SWR_COUNT_CAPPED] = "capped_statements",
													[SWR_COUNT_FETCHES] = "fetches",
													[SWR_COUNT_NOT_MODIFIED] = "not_modified",
													[SWR_COUNT_FAILURES] = "failures",
													[SWR_COUNT_FOUND] = "found",
													[SWR_COUNT_NOT_FOUND] = "absent",
													[SWR_COUNT_RESPONSES] = "responses",
													[SWR_COUNT_RESPONSE_MICROSECONDS] =
														"response_microseconds"};

	for (int i = 0; i < SWR_COUNTERS; i++)
	{
		const char *name = i < SWR_STATUS_COUNT ? swr_freshness_status_name(i) : names[i];

		if (name != NULL)
			add(row, name, INT8OID, Int64GetDatum(swr_counters_read(counters, i)), false);
	}
	add_time(row, "since", (TimestampTz) pg_atomic_read_u64(&counters->since));
	add(row, "in_flight", INT4OID, UInt32GetDatum(pg_atomic_read_u32(&counters->in_flight)), false);
	add(row, "waiting", INT4OID, UInt32GetDatum(pg_atomic_read_u32(&counters->waiting)), false);
}

static void
add_histogram(Row *row, SwrCounters *counters)
{
	Datum bounds[SWR_AGE_BUCKETS - 1];
	Datum counts[SWR_AGE_BUCKETS];

	for (int i = 0; i < SWR_AGE_BUCKETS - 1; i++)
		bounds[i] = Int64GetDatum(swr_counters_age_bounds[i]);
	for (int i = 0; i < SWR_AGE_BUCKETS; i++)
		counts[i] = Int64GetDatum(swr_counters_read(counters, SWR_COUNT_AGE + i));
	add(row, "age_seconds", INT8OID,
		Int64GetDatum(swr_counters_read(counters, SWR_COUNT_AGE_MILLISECONDS) / 1000), false);
	add_array(row, "age_bounds", bounds, lengthof(bounds));
	add_array(row, "ages", counts, lengthof(counts));
}

static void
describe_source(Row *row, const SwrSource *source, TimestampTz now)
{
	SwrHold hold = swr_hold_of(source, NULL, now);
	const char *missing =
		swr_delegation_has_ended(source) ? SWR_DELEGATION_ENDED : swr_hold_missing(source);
	SwrHeldAccounts held = swr_account_state_count_held(source->state, source->version);
	TimestampTz error_at;

	add_text(row, "source", source->name);
	add_counters(row, &source->state->counters);
	add_histogram(row, &source->state->counters);
	add_text(row, "held", swr_freshness_hold_name(hold.reason));
	add_time(row, "held_until", hold.until);
	add(row, "budget_left", INT8OID, Int64GetDatum(swr_budget_balance(source, now).left),
		source->budget == NULL);
	add(row, "failing", BOOLOID, BoolGetDatum(source->state->failing), false);
	add_text(row, "last_error", swr_state_last_error(source->state, &error_at));
	add_time(row, "last_error_at", error_at);
	add_text(row, "missing", missing != NULL ? missing : swr_secret_first_missing(source));
	add(row, "throttled_accounts", INT4OID, Int32GetDatum(held.throttled), false);
	add(row, "breaker_accounts", INT4OID, Int32GetDatum(held.breakers), false);
}

Datum
swr_counters(PG_FUNCTION_ARGS)
{
	static SwrResultType type;
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	swr_access_resume_worker();
	foreach(cell, swr_cache_names())
	{
		const SwrSource *source = swr_cache_find(swr_span_of(lfirst(cell)));
		Row row = {};

		if (source == NULL)
			continue;
		describe_source(&row, source, now);
		swr_result_append(fcinfo, &type, row.columns, &row.values);
	}
	return (Datum) 0;
}

Datum
swr_worker(PG_FUNCTION_ARGS)
{
	static SwrResultType type;
	const char *next_step = swr_extension_next_step();
	SwrRegistry worker;
	Row row = {};

	/* A launch that found no slot is tried again, so that the answer is up to date. */
	if (swr_registry_read().no_slot)
		swr_registry_start_at_next_call();
	swr_access_resume_worker();
	worker = swr_registry_read();
	add(&row, "pid", INT4OID, Int32GetDatum(worker.pid), worker.pid == 0);
	add(&row, "no_slot", BOOLOID, BoolGetDatum(worker.no_slot), false);
	add(&row, "preloaded", BOOLOID, BoolGetDatum(swr_preloaded), false);
	add_text(
		&row, "error",
		next_step != NULL ? next_step
		: swr_offline_applies()
			? "swr.offline is on for this connection or its database, so nothing is refreshed for it"
		: swr_area_is_exhausted()
			? "there is no room for dynamic shared memory, so reads start no refresh: free some space in /dev/shm, or enlarge it"
			: worker.error);
	return swr_result_form(fcinfo, &type, row.columns, &row.values);
}

/* "source" is NULL if the process is not working for one. */
static void
add_progress(FunctionCallInfo fcinfo, const char *kind, const SwrSourceState *source,
			 SwrActivity activity, int64 duration)
{
	static const char *const activities[] = {[SWR_ACTIVITY_DECODING] = "decoding",
											 [SWR_ACTIVITY_WRITING] = "writing"};
	static SwrResultType type;
	Row row = {};

	add_text(&row, "kind", kind);
	add_text(&row, "source", source != NULL ? NameStr(source->name) : NULL);
	add_text(&row, "activity", source != NULL ? activities[activity] : NULL);
	add(&row, "seconds", FLOAT8OID, Float8GetDatum((double) duration / USECS_PER_SEC), false);
	swr_result_append(fcinfo, &type, row.columns, &row.values);
}

/*
 * Lists how long the worker's round and each helper's task have lasted so far, and how much time
 * each source's slow work has lately taken.
 */
Datum
swr_progress(PG_FUNCTION_ARGS)
{
	SwrRegistry worker = swr_registry_read();
	SwrMoment now = swr_clock_now();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (worker.pid != 0)
		add_progress(fcinfo, "round", swr_area_address(worker.occupation.source),
					 worker.occupation.activity, now - worker.round_began_at);
	for (int i = 0; i < SWR_MAX_HELPERS; i++)
	{
		SwrOccupation task = swr_helper_slots_occupation(i);

		if (DsaPointerIsValid(task.source))
			add_progress(fcinfo, "task", swr_area_address(task.source), task.activity,
						 now - task.since);
	}
	foreach(cell, swr_cache_names())
	{
		const SwrSource *source = swr_cache_find(swr_span_of(lfirst(cell)));

		for (SwrActivity activity = 0; activity < SWR_ACTIVITIES && source != NULL; activity++)
			add_progress(fcinfo, "effort", source->state, activity,
						 swr_state_effort(source->state, activity));
	}
	return (Datum) 0;
}

static int64
whole_seconds(int64 duration, int64 limit)
{
	return Min(duration == SWR_NEVER ? A_YEAR : duration, limit) / USECS_PER_SEC;
}

/* No age reaches past retention. */
Datum
swr_cache_control(PG_FUNCTION_ARGS)
{
	SwrKey name = swr_key_from_datum(PG_GETARG_DATUM(0));
	const SwrSource *source =
		swr_access_source((SwrSpan){name.bytes, name.len}, SWR_PRIVILEGE_PEEK);
	const SwrAudience *audience = swr_access_audience(source, PG_GETARG_TEXT_PP(1));
	const SwrAges *ages = &audience->ages;
	int64 ttl = Min(audience->ttl, ages->retention);
	int64 left = ages->retention == SWR_NEVER ? SWR_NEVER : ages->retention - ttl;

	PG_RETURN_TEXT_P(cstring_to_text(
		psprintf("max-age=" INT64_FORMAT ", stale-while-revalidate=" INT64_FORMAT
				 ", stale-if-error=" INT64_FORMAT,
				 whole_seconds(ttl, SWR_NEVER), whole_seconds(ages->stale_for, left),
				 whole_seconds(Max(ages->stale_if_error, ages->stale_for), left))));
}
