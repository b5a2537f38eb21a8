/*
 * sweep.h
 *	  Deleting payloads past retention, and empty rows that are no longer needed.
 */
#ifndef SWR_SWEEP_H
#define SWR_SWEEP_H

#include "table/write.h"

/* After so many rejections, a clearing leaves the mirrors alone. */
constexpr int SWR_SWEEP_REJECTIONS = 2;

extern List *swr_sweep_find(BlockNumber *block);
extern void swr_sweep_clear(SwrWriter *writer, const SwrKey *key, int rejections);

#endif
