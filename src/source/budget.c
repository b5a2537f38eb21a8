/*
 * budget.c
 *	  swr.budgets and swr.budget_usage.
 *
 * A period lasts until the end that was recorded with its first call, so neither a change of the
 * clock's offset nor one of time_zone can start it twice.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "source/budget.h"

/* 2001-01-01, a Monday, from which weeks and runs of days are counted. */
constexpr int64 FIRST_MONDAY = 366 * USECS_PER_DAY;

/* Returns the rows of this name, which are none if the table lacks a column. */
List *
swr_budget_load(const char *name)
{
	List *budgets = NIL;
	SwrScan scan;
	SwrRow row;

	swr_scan_begin_configuration(&scan, SWR_BUDGETS, name);
	while (swr_schema_mapping(SWR_BUDGETS, scan.rel)->missing == NULL &&
		   swr_scan_next_row(&scan, &row))
	{
		SwrBudget *budget = palloc(sizeof(SwrBudget));

		budget->calls = DatumGetInt64(row.values.datums[SWR_BUDGET_CALLS]);
		budget->period = *DatumGetIntervalP(row.values.datums[SWR_BUDGET_PERIOD]);
		budget->time_zone = DatumGetTextPCopy(row.values.datums[SWR_BUDGET_TIME_ZONE]);
		budget->usage_key = swr_key_from_string(psprintf(
			"%s/%.15g", name, (double) swr_clock_duration(&budget->period) / USECS_PER_SEC));
		budgets = lappend(budgets, budget);
	}
	swr_scan_end(&scan);
	return budgets;
}

/* Describes the source's budget if it does not exist; else NULL. */
char *
swr_budget_missing(const SwrSource *source)
{
	if (source->budget == NULL || source->budgets != NIL)
		return NULL;
	return psprintf("budget \"%s\" does not exist: add it to swr.budgets", source->budget);
}

/* The next boundary of the period after a local time. */
static Timestamp
next_boundary(const Interval *period, Timestamp local)
{
	int64 length = swr_clock_duration(period);
	struct pg_tm tm;
	fsec_t fraction;
	int months;

	if (period->month == 0)
		return local - (local - FIRST_MONDAY) % length + length;
	timestamp2tm(local, NULL, &tm, &fraction, NULL, NULL);
	months = (tm.tm_year * MONTHS_PER_YEAR + tm.tm_mon - 1) / period->month * period->month +
			 period->month;
	tm = (struct pg_tm){
		.tm_year = months / MONTHS_PER_YEAR, .tm_mon = months % MONTHS_PER_YEAR + 1, .tm_mday = 1};
	tm2timestamp(&tm, 0, NULL, &local);
	return local;
}

static TimestampTz
period_end(const SwrBudget *budget, TimestampTz now)
{
	Datum zone = PointerGetDatum(budget->time_zone);
	Timestamp local =
		DatumGetTimestamp(DirectFunctionCall2(timestamptz_zone, zone, TimestampTzGetDatum(now)));
	Timestamp boundary = next_boundary(&budget->period, local);

	/* In the hour that repeats when clocks go back, a local time would name the second pass. */
	if (swr_clock_duration(&budget->period) <= USECS_PER_HOUR)
		return now + (boundary - local);
	return DatumGetTimestampTz(
		DirectFunctionCall2(timestamp_zone, zone, TimestampGetDatum(boundary)));
}

/* A period that ends further ahead than any could was begun before the clock stepped back. */
static bool
is_current(const SwrBudget *budget, const SwrRow *usage, TimestampTz now)
{
	int64 length = swr_clock_duration(&budget->period);
	/* Months differ in length, and so do days when a time zone's offset changes. */
	int64 slack = length > USECS_PER_HOUR ? length / 20 + 2 * USECS_PER_HOUR : SWR_CLOCK_TOLERANCE;
	TimestampTz ends_at =
		usage->tuple != NULL ? swr_row_get_time(&usage->values, SWR_USAGE_ENDS_AT) : SWR_NO_TIME;

	return now < ends_at && ends_at - now <= length + slack;
}

static int64
used(const SwrBudget *budget, const SwrRow *usage, TimestampTz now)
{
	return is_current(budget, usage, now) ? DatumGetInt64(usage->values.datums[SWR_USAGE_USED]) : 0;
}

SwrBalance
swr_budget_balance(const SwrSource *source, TimestampTz now)
{
	SwrBalance balance = {PG_INT64_MAX, SWR_NO_TIME};
	ListCell *cell;

	if (source->budget != NULL && source->budgets == NIL)
		return (SwrBalance){0, SWR_NEVER};
	foreach(cell, source->budgets)
	{
		const SwrBudget *budget = lfirst(cell);
		SwrRow usage;
		int64 left;

		swr_scan_find(SWR_BUDGET_USAGE, &budget->usage_key, SWR_LATEST, &usage);
		left = Max(budget->calls - used(budget, &usage, now), 0);
		balance.left = Min(balance.left, left);
		if (budget->calls == 0)
			balance.renews_at = SWR_NEVER;
		else if (left == 0)
			balance.renews_at =
				Max(balance.renews_at, swr_row_get_time(&usage.values, SWR_USAGE_ENDS_AT));
	}
	return balance;
}

/* Charges one call to all of the source's budgets, or returns false.  The caller flushes it. */
bool
swr_budget_spend(SwrWriter *writer, const SwrSource *source, TimestampTz now)
{
	SwrRow *usage = palloc(sizeof(SwrRow) * list_length(source->budgets));
	ListCell *cell;

	foreach(cell, source->budgets)
	{
		const SwrBudget *budget = lfirst(cell);
		SwrRow *row = &usage[foreach_current_index(cell)];

		if (!swr_write_find_locked(writer, SWR_BUDGET_USAGE, &budget->usage_key, row) ||
			used(budget, row, now) >= budget->calls)
			return false;
	}
	foreach(cell, source->budgets)
	{
		const SwrBudget *budget = lfirst(cell);
		const SwrRow *row = &usage[foreach_current_index(cell)];
		SwrValues values = swr_row_draft(row);

		if (!is_current(budget, row, now))
			swr_row_set_time(&values, SWR_USAGE_ENDS_AT, period_end(budget, now));
		swr_row_set(&values, SWR_USAGE_USED, Int64GetDatum(used(budget, row, now) + 1));
		swr_write_save(writer, SWR_BUDGET_USAGE, &budget->usage_key, row, &values);
	}
	return source->budgets != NIL;
}
