/*
 * limiter.c
 *	  No window holds more than rate * T + burst starts, and a steady caller gets all of its rate.
 */
#include "postgres.h"

#include <math.h>

#include "property.h"
#include "rules/limiter.h"

constexpr int STARTS = 24;

static double
seconds(int64 duration)
{
	return (double) duration / USECS_PER_SEC;
}

/* Starts a request as soon as that is allowed, and returns when that was. */
static TimestampTz
start(SwrLimiter *limiter, SwrRate rate, TimestampTz now)
{
	TimestampTz at = swr_limiter_next_at(limiter, rate, now);

	CHECK(at >= now);
	CHECK(swr_limiter_allowance(limiter, rate, at) >= 1);
	CHECK(swr_limiter_allowance(limiter, rate, at) <= rate.burst);
	CHECK(at - now < 10 || swr_limiter_allowance(limiter, rate, at - 10) == 0);
	swr_limiter_spend(limiter, rate, at);
	return at;
}

static void
check_windows(SwrRate rate)
{
	SwrLimiter limiter = {};
	TimestampTz starts[STARTS];
	TimestampTz now = PRESENT;

	for (int last = 0; last < STARTS; last++)
	{
		if (one_in(4))
			now += (int64) (fraction() * 2 * rate.burst / rate.per_second * USECS_PER_SEC);
		now = starts[last] = start(&limiter, rate, now);
		for (int first = 0; first <= last; first++)
			CHECK(last - first + 1 <=
				  rate.per_second * seconds(now - starts[first]) + rate.burst + 1e-9);
	}
}

static void
check_throughput(SwrRate rate)
{
	SwrLimiter limiter = {};
	TimestampTz now = PRESENT;

	for (int i = 0; i < rate.burst; i++)
		CHECK(start(&limiter, rate, now) == PRESENT);
	for (int i = 0; i < STARTS; i++)
		now = start(&limiter, rate, now);
	CHECK(seconds(now - PRESENT) <= STARTS * (1 / rate.per_second + 3e-6));
	CHECK(swr_limiter_allowance(&limiter, rate, PRESENT - between(0, PRESENT)) <= 1);
}

static void
check_extremes(void)
{
	SwrLimiter limiter = {};
	SwrRate slowest = {1e-300, swr_limiter_default_burst(1e-300)};
	SwrRate fastest = {1e300, swr_limiter_default_burst(1e300)};

	start(&limiter, slowest, PRESENT);
	CHECK(swr_limiter_next_at(&limiter, slowest, PRESENT) == SWR_NEVER);
	CHECK(swr_limiter_allowance(&limiter, fastest, PRESENT + 1) == PG_INT32_MAX);
}

void
one_round(void)
{
	SwrRate rate = {pow(10, 9 * fraction() - 4), (int) between(1, 8)};

	CHECK(swr_limiter_default_burst(rate.per_second) == Max(1, (int) (rate.per_second / 10)));
	check_windows(rate);
	check_throughput(rate);
	check_extremes();
}
