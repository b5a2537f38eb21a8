/*
 * pause.h
 *	  The pause that an upstream asks for, in any of the ways that APIs spell it.
 */
#ifndef SWR_PAUSE_H
#define SWR_PAUSE_H

#include "base/clock.h"
#include "rules/fields.h"

constexpr int SWR_NO_PAUSE = -1;

/* Durations count from now, and are SWR_NO_PAUSE where the response states none. */
typedef struct SwrPause
{
	bool has_retry_after; /* even one that cannot be read */
	int64 retry_after;
	bool exhausted; /* a rate limit has no calls remaining */
	int64 reset;	/* until the limits that have been hit are renewed */
} SwrPause;

/* Returns the time that a date stands for, or SWR_NO_TIME if the text is none. */
typedef TimestampTz (*SwrDateParser)(const char *text);

extern int64 swr_pause_until(const char *time, SwrDateParser parse_date, TimestampTz now);
extern SwrPause swr_pause_read(const SwrFields *fields, SwrDateParser parse_date, TimestampTz now);

/* How long to send nothing, or SWR_NO_PAUSE if the upstream does not say. */
static inline int64
swr_pause_duration(const SwrPause *pause)
{
	if (pause->retry_after == 0 && pause->exhausted)
		return Max(pause->reset, 0);
	return pause->retry_after != SWR_NO_PAUSE ? pause->retry_after : pause->reset;
}

#endif
