/*
 * pin.h
 *	  Rows of swr.pins.
 */
#ifndef SWR_PIN_H
#define SWR_PIN_H

#include "source/cache.h"
#include "table/write.h"

extern void swr_pin_set(SwrWriter *writer, const SwrSource *source, const SwrKey *key,
						Interval *every);
extern bool swr_pin_remove(SwrWriter *writer, const SwrKey *key);
extern void swr_pin_follow(SwrWriter *writer, const SwrSource *source, const SwrKey *key,
						   const SwrSnapshotFacts *facts);
extern List *swr_pin_due(const SwrSource *source, int limit, bool checks_all, TimestampTz now,
						 TimestampTz *next_at);
extern void swr_pin_serve(SwrWriter *writer, const SwrKey *key, bool claim);

#endif
