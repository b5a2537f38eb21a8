/*
 * fair.h
 *	  Sharing the worker's time among the sources.
 */
#ifndef SWR_FAIR_H
#define SWR_FAIR_H

/* The more of the worker's time a source has had lately, the later.  The earliest goes first. */
typedef int64 SwrVirtualTime;

extern void swr_fair_charge(SwrVirtualTime *time, int64 duration);

static inline int
swr_fair_compare(SwrVirtualTime one, SwrVirtualTime other)
{
	return (one > other) - (one < other);
}

#endif
