/*
 * row.h
 *	  A row of one of swr's tables, with the columns in swr's own order.
 */
#ifndef SWR_ROW_H
#define SWR_ROW_H

#include "access/htup.h"
#include "utils/builtins.h"

#include "base/clock.h"

constexpr int SWR_MAX_COLUMNS = 32;

/* Indexed by the table's enum in columns.h, whatever the order of the columns in the database. */
typedef struct SwrValues
{
	Datum datums[SWR_MAX_COLUMNS];
	bool nulls[SWR_MAX_COLUMNS];
} SwrValues;

/* A copy of one version of a row. */
typedef struct SwrRow
{
	HeapTuple tuple;		/* NULL if there is no such row */
	bool has_index_entries; /* for its key, although there is no such row */
	SwrValues values;
} SwrRow;

/* For a type that is passed by reference.  Returns 0 for NULL. */
static inline Datum
swr_row_get_pointer(const SwrValues *values, int column)
{
	return values->nulls[column] ? 0 : values->datums[column];
}

/* The same, as a detoasted copy. */
static inline Datum
swr_row_get_copy(const SwrValues *values, int column)
{
	return values->nulls[column] ? 0
								 : PointerGetDatum(PG_DETOAST_DATUM_COPY(values->datums[column]));
}

static inline char *
swr_row_get_string(const SwrValues *values, int column)
{
	return values->nulls[column] ? NULL : TextDatumGetCString(values->datums[column]);
}

/* These two return 0 for NULL. */
static inline int
swr_row_get_int(const SwrValues *values, int column)
{
	return values->nulls[column] ? 0 : DatumGetInt32(values->datums[column]);
}

static inline int64
swr_row_get_bigint(const SwrValues *values, int column)
{
	return values->nulls[column] ? 0 : DatumGetInt64(values->datums[column]);
}

static inline TimestampTz
swr_row_get_time(const SwrValues *values, int column)
{
	return values->nulls[column] ? SWR_NO_TIME : DatumGetInt64(values->datums[column]);
}

static inline void
swr_row_set(SwrValues *values, int column, Datum datum)
{
	values->datums[column] = datum;
	values->nulls[column] = false;
}

/* This and the next set NULL for 0. */
static inline void
swr_row_set_number(SwrValues *values, int column, int64 number)
{
	values->datums[column] = Int64GetDatum(number);
	values->nulls[column] = number == 0;
}

static inline void
swr_row_set_pointer(SwrValues *values, int column, Datum datum)
{
	values->datums[column] = datum;
	values->nulls[column] = datum == 0;
}

static inline void
swr_row_set_string(SwrValues *values, int column, const char *string)
{
	swr_row_set_pointer(values, column, string != NULL ? CStringGetTextDatum(string) : 0);
}

static inline void
swr_row_set_time(SwrValues *values, int column, TimestampTz at)
{
	values->datums[column] = Int64GetDatum(at);
	values->nulls[column] = at == SWR_NO_TIME;
}

/* Returns the values to start from when writing a row: its present ones, or all NULL. */
static inline SwrValues
swr_row_draft(const SwrRow *row)
{
	SwrValues values = {};

	if (row->tuple != NULL)
		return row->values;
	memset(values.nulls, true, sizeof(values.nulls));
	return values;
}

#endif
