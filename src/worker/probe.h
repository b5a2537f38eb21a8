/*
 * probe.h
 *	  The completion of a probe: reporting its exchange to swr_probe().
 */
#ifndef SWR_PROBE_H
#define SWR_PROBE_H

#include "table/mapping.h"

/* A report is a text array, with an element for each of these columns. */
constexpr int SWR_PROBE_COLUMNS = 9;
extern const SwrColumn swr_probe_columns[SWR_PROBE_COLUMNS + 1];

extern void swr_probe_start(void);

#endif
