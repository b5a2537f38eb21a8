/*
 * fair.h
 *	  Sharing the worker's time among the sources.
 */
#ifndef SWR_FAIR_H
#define SWR_FAIR_H

/* How much of the worker's time a source has had.  The source with the least goes first. */
typedef int64 SwrVirtualTime;

extern void swr_fair_charge(SwrVirtualTime *time, int64 duration);

static inline int
swr_fair_compare(SwrVirtualTime one, SwrVirtualTime other)
{
	return (one > other) - (one < other);
}

#endif
