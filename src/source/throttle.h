/*
 * throttle.h
 *	  swr.throttles, in which a long throttle outlasts a restart of the server.
 */
#ifndef SWR_THROTTLE_H
#define SWR_THROTTLE_H

#include "source/source.h"
#include "table/write.h"

/* A throttle that is longer than this is stored. */
constexpr int64 SWR_LONG_THROTTLE = USECS_PER_MINUTE;

extern bool swr_throttle_store(SwrWriter *writer, const SwrSource *source, const uint64 *account);
extern void swr_throttle_delete_ended(SwrWriter *writer, const SwrSource *source);
extern void swr_throttle_restore(const SwrSource *source);

#endif
