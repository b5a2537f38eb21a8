/*
 * clock.c
 *	  The monotonic clock, and its relation to the wall clock.
 */
#include "postgres.h"

#include <time.h>

#include "utils/timestamp.h"

#include "base/clock.h"

/* Moments start here, so that zero is long past even just after the machine has started. */
constexpr int64 FIRST_MOMENT = 365 * USECS_PER_DAY;

/* Reading two clocks takes a little time, which must not make a converted time flicker. */
constexpr int64 OFFSET_NOISE = SWR_MILLISECONDS(1);

/* A chore, such as flushing, takes at most one part in this many of the worker's time. */
constexpr int CHORE_SHARE = 20;

SwrMoment
swr_clock_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return FIRST_MOMENT + SWR_SECONDS(time.tv_sec) + time.tv_nsec / 1000;
}

/*
 * Returns how far the wall clock is ahead of the monotonic one.  That changes when it is stepped.
 */
int64
swr_clock_offset(void)
{
	static int64 offset = 0;
	SwrMoment before = swr_clock_now();
	TimestampTz now = GetCurrentTimestamp();
	SwrMoment after = swr_clock_now();

	if (offset > now - before + OFFSET_NOISE || offset < now - after - OFFSET_NOISE)
		offset = now - after;
	return offset;
}

/* These two leave SWR_NO_TIME and SWR_NEVER as they are. */
SwrMoment
swr_clock_to_moment(TimestampTz at)
{
	return at == SWR_NO_TIME || at == SWR_NEVER ? at : at - swr_clock_offset();
}

TimestampTz
swr_clock_to_time(SwrMoment at)
{
	return at == SWR_NO_TIME || at == SWR_NEVER ? at : swr_clock_add(swr_clock_offset(), at);
}

/*
 * Gives the same time in each process, by the offset that one has noted, unless the clock has
 * stepped since.
 */
TimestampTz
swr_clock_to_same_time(SwrMoment at, int64 offset)
{
	return llabs(offset - swr_clock_offset()) <= 2 * OFFSET_NOISE ? swr_clock_add(offset, at)
																  : swr_clock_to_time(at);
}

/* When to repeat a chore that has just ended: after "least", and not so soon that it takes over. */
SwrMoment
swr_clock_repeat_at(SwrMoment started_at, int64 least)
{
	SwrMoment now = swr_clock_now();

	return now + Max((now - started_at) * CHORE_SHARE, least);
}
