/*
 * clock.h
 *	  Instants and durations, all in microseconds, with arithmetic that saturates.
 *
 * A TimestampTz is by the wall clock, which can be stepped, and is for what is stored or shown. An
 * SwrMoment is by the monotonic clock, and is for every timer in memory.
 */
#ifndef SWR_CLOCK_H
#define SWR_CLOCK_H

#include "common/int.h"
#include "datatype/timestamp.h"

/* It is positive, and the same in all processes. */
typedef int64 SwrMoment;

/* An instant that is not set; it is earlier than all others. */
constexpr int64 SWR_NO_TIME = PG_INT64_MIN;
/* An instant that never comes, or a duration without limit. */
constexpr int64 SWR_NEVER = PG_INT64_MAX;

#define SWR_MILLISECONDS(n) ((int64) (n) * 1000)
#define SWR_SECONDS(n) ((int64) (n) * USECS_PER_SEC)

/* A stored time that is further ahead than this was written before the clock stepped back. */
constexpr int64 SWR_CLOCK_TOLERANCE = SWR_SECONDS(5);

/* The worker does one kind of work for about this long, before it turns to the others. */
constexpr int64 SWR_TIME_SLICE = SWR_MILLISECONDS(10);

extern SwrMoment swr_clock_now(void);

extern SwrMoment swr_clock_repeat_at(SwrMoment started_at, int64 least);
extern int64 swr_clock_offset(void);
extern SwrMoment swr_clock_to_moment(TimestampTz at);
extern TimestampTz swr_clock_to_time(SwrMoment at);
extern TimestampTz swr_clock_to_same_time(SwrMoment at, int64 offset);

/* "duration" is not negative.  What a timestamp cannot hold is SWR_NEVER. */
static inline TimestampTz
swr_clock_add(TimestampTz at, int64 duration)
{
	TimestampTz sum;

	if (duration == SWR_NEVER || pg_add_s64_overflow(at, duration, &sum) || sum >= END_TIMESTAMP)
		return SWR_NEVER;
	return sum;
}

/* How long ago "at" was; never negative. */
static inline int64
swr_clock_since(TimestampTz at, TimestampTz now)
{
	int64 age;

	if (now <= at)
		return 0;
	return pg_sub_s64_overflow(now, at, &age) ? SWR_NEVER : age;
}

/* A month counts as 30 days, as in comparisons of intervals. */
static inline int64
swr_clock_duration(const Interval *interval)
{
	int64 total;

	if (pg_mul_s64_overflow((int64) interval->month * DAYS_PER_MONTH + interval->day, USECS_PER_DAY,
							&total) ||
		pg_add_s64_overflow(total, interval->time, &total))
		return interval->month < 0 || interval->day < 0 ? -SWR_NEVER : SWR_NEVER;
	return total;
}

static inline Interval *
swr_clock_interval(int64 duration)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = duration;
	return interval;
}

/* Rounded up, so that a sleep of this length does not end early. */
static inline long
swr_clock_timeout(SwrMoment now, SwrMoment until)
{
	return (long) ((Min(swr_clock_since(now, until), USECS_PER_DAY) + 999) / 1000);
}

#endif
