/*
 * hold.h
 *	  Why, and until when, a source or one of its accounts sends nothing.
 */
#ifndef SWR_HOLD_H
#define SWR_HOLD_H

#include "shmem/account_state.h"
#include "source/source.h"

/* A hold may end without a signal, when a secret changes, so the worker looks at it this often. */
constexpr int64 SWR_HOLD_RECHECK = SWR_SECONDS(1);

#define SWR_NOT_HELD ((SwrHold) {SWR_HOLD_NONE, false, SWR_NO_TIME, false})

extern SwrCircuits swr_hold_circuits(const SwrSource *source);
extern SwrAccountState swr_hold_account(const SwrSource *source, const SwrId *id);
extern SwrCircuits swr_hold_circuits_of_key(const SwrSource *source, const SwrKey *key);
extern void swr_hold_add_circuits(SwrHold *hold, const SwrCircuits *circuits);
extern SwrHold swr_hold_of(const SwrSource *source, const SwrKey *key, TimestampTz now);
extern const char *swr_hold_missing(const SwrSource *source);
extern const char *swr_hold_describe(const SwrSource *source, const SwrHold *hold);

#endif
