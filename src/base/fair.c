/*
 * fair.c
 *	  Sharing the worker's time among the sources, by start-time fair queueing.
 *
 * Taking turns would not do, since one request or response may cost as much as a thousand others.
 */
#include "postgres.h"

#include "base/fair.h"

/* A source that has been idle starts level with the others, or it could keep them all waiting. */
void
swr_fair_charge(SwrVirtualTime *time, int64 duration)
{
	static SwrVirtualTime level = 0;

	level = Max(level, *time);
	*time = level + duration;
}
