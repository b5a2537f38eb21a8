/*
 * calls.c
 *	  The log of calls, as SQL sees it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "api/result.h"
#include "shmem/call_log.h"

PG_FUNCTION_INFO_V1(swr_call_log);
PG_FUNCTION_INFO_V1(swr_erase_calls);

enum
{
	CALL_AT,
	CALL_SOURCE,
	CALL_KEY,
	CALL_REASON,
	CALL_STATUS,
	CALL_DURATION,
	CALL_BYTES,
	CALL_ERROR
};

Datum
swr_call_log(PG_FUNCTION_ARGS)
{
	static const SwrColumn columns[] = {
		{"at", TIMESTAMPTZOID}, {"source", TEXTOID}, {"key", TEXTOID},
		{"reason", TEXTOID},	{"status", INT4OID}, {"duration", INTERVALOID},
		{"bytes", INT8OID},		{"error", TEXTOID},	 {}};
	static SwrResultType type;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach(cell, swr_call_log_read())
	{
		const SwrCall *call = lfirst(cell);
		SwrValues values;

		swr_row_set_time(&values, CALL_AT, call->at);
		swr_row_set_string(&values, CALL_SOURCE, call->source);
		swr_row_set_string(&values, CALL_KEY, call->key.bytes);
		swr_row_set_string(&values, CALL_REASON, call->reason);
		swr_row_set(&values, CALL_STATUS, Int32GetDatum(call->status));
		swr_row_set(&values, CALL_DURATION, IntervalPGetDatum(swr_clock_interval(call->duration)));
		swr_row_set(&values, CALL_BYTES, Int64GetDatum(call->bytes));
		swr_row_set_string(&values, CALL_ERROR, call->error);
		values.nulls[CALL_STATUS] = call->status == 0;
		values.nulls[CALL_DURATION] = values.nulls[CALL_BYTES] = call->duration < 0;
		swr_result_append(fcinfo, &type, columns, &values);
	}
	return (Datum) 0;
}

/* A trigger, for when all keys are erased at once. */
Datum
swr_erase_calls([[maybe_unused]] FunctionCallInfo fcinfo)
{
	SwrKey all = swr_key_from_string("");

	swr_call_log_erase_prefix(&all);
	return PointerGetDatum(NULL);
}
