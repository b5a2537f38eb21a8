/*
 * usage.c
 *	  Adding the worker's counts to swr.usage.
 *
 * That is done at each tick and when the worker stops, so a crash loses only the last moment's. A
 * day is one of UTC.
 */
#include "postgres.h"

#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "fetch/lane.h"
#include "store/transaction.h"
#include "worker/usage.h"

static void
add_count(SwrValues *values, int column, int64 count)
{
	swr_row_set(values, column, Int64GetDatum(swr_row_get_bigint(values, column) + count));
}

/* Returns false if the row is busy. */
static bool
add_usage(SwrWriter *writer, const SwrLane *lane, DateADT day)
{
	SwrKey source = swr_key_from_string(NameStr(lane->name));
	SwrValues values;
	SwrScan scan;
	SwrRow row;

	swr_scan_begin(&scan, SWR_DAILY_USAGE, false, GetActiveSnapshot());
	swr_scan_where_text(&scan, NameStr(lane->name));
	swr_scan_where(&scan, 2, BTEqualStrategyNumber, F_DATE_EQ, DateADTGetDatum(day));
	swr_scan_next_row(&scan, &row);
	swr_scan_end(&scan);
	if (row.tuple != NULL && swr_write_lock(writer, SWR_DAILY_USAGE, &source, &row) != SWR_LOCKED)
		return false;

	values = swr_row_draft(&row);
	swr_row_set(&values, SWR_DAILY_DAY, DateADTGetDatum(day));
	add_count(&values, SWR_DAILY_CALLS, lane->usage.calls);
	add_count(&values, SWR_DAILY_NOT_MODIFIED, lane->usage.not_modified);
	add_count(&values, SWR_DAILY_FAILURES, lane->usage.failures);
	return swr_write_save(writer, SWR_DAILY_USAGE, &source, &row, &values);
}

/* Leaves in the list the lanes whose counts have been added. */
static void
add_all(SwrWriter *writer, void *arg)
{
	DateADT day = (DateADT) (GetCurrentTimestamp() / USECS_PER_DAY);
	List **lanes = arg;
	ListCell *cell;

	foreach(cell, *lanes)
		if (!add_usage(writer, lfirst(cell), day))
			*lanes = foreach_delete_current(*lanes, cell);
}

/* What cannot be stored now is kept for the next call. */
void
swr_usage_store(void)
{
	static SwrBookkeeping bookkeeping = {
		.name = "a count of calls", .table = SWR_DAILY_USAGE, .write = add_all};
	List *lanes = NIL;
	ListCell *cell;

	foreach(cell, swr_lane_all())
	{
		const SwrUsage *usage = &((SwrLane *) lfirst(cell))->usage;

		if (usage->calls + usage->not_modified + usage->failures > 0)
			lanes = lappend(lanes, lfirst(cell));
	}
	if (lanes == NIL || !swr_transaction_write_bookkeeping(&bookkeeping, &lanes))
		return;
	foreach(cell, lanes)
		((SwrLane *) lfirst(cell))->usage = (SwrUsage){};
}
