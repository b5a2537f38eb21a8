/*
 * circuit.c
 *	  The breaker opens on faults in a row, a throttle stays in bounds, and old answers move
 *	  neither.
 */
#include "postgres.h"

#include "property.h"
#include "rules/circuit.h"

static void
check_breaker(void)
{
	SwrCircuit breaker = {};
	int limit = (int) between(0, 5);
	int64 pause = between(2, USECS_PER_HOUR);
	TimestampTz now = PRESENT;
	int in_a_row = 0;

	for (int i = 0; i < 30; i++)
	{
		TimestampTz sent_at = now + 1;

		now = sent_at + between(0, USECS_PER_SEC);
		in_a_row = one_in(4) ? 0 : in_a_row + 1;
		if (in_a_row > 0)
			swr_circuit_fault(&breaker, 1, limit, pause, sent_at, now);
		else
			swr_circuit_close(&breaker, sent_at);
		CHECK(swr_circuit_is_open(&breaker, now) == (limit > 0 && in_a_row >= limit));
		if (!swr_circuit_is_open(&breaker, now))
			continue;

		/* Two requests that were open when it tripped. */
		swr_circuit_close(&breaker, sent_at);
		swr_circuit_fault(&breaker, 1, limit, pause, sent_at, now + 1);
		now += pause;
		CHECK(swr_circuit_is_open(&breaker, now - 1) && !swr_circuit_is_open(&breaker, now));
	}
}

static void
check_stated_throttle(void)
{
	SwrCircuit throttle = {};
	TimestampTz asked = one_in(4) ? between(0, PRESENT) : swr_clock_add(PRESENT, any_duration());
	TimestampTz until = Min(Max(asked, PRESENT + USECS_PER_SEC), PRESENT + USECS_PER_DAY);

	swr_circuit_throttle(&throttle, PRESENT - 1, swr_clock_since(PRESENT, asked), PRESENT);
	swr_circuit_throttle(&throttle, PRESENT - 1, 0, PRESENT);
	swr_circuit_close(&throttle, PRESENT - 1);
	CHECK(swr_circuit_is_open(&throttle, until - 1) && !swr_circuit_is_open(&throttle, until));
}

static void
check_doubling_throttle(void)
{
	SwrCircuit throttle = {};
	TimestampTz now = PRESENT;
	int64 expected = USECS_PER_MINUTE;

	for (int i = 0; i < 80; i++)
	{
		for (int64 together = between(1, 3); together > 0; together--)
			swr_circuit_throttle(&throttle, now, -1, now);
		now += expected;
		CHECK(swr_circuit_is_open(&throttle, now - 1) && !swr_circuit_is_open(&throttle, now));
		expected = Min(2 * expected, USECS_PER_DAY);
		if (one_in(40))
		{
			swr_circuit_close(&throttle, now);
			expected = USECS_PER_MINUTE;
		}
	}
}

void
one_round(void)
{
	check_breaker();
	check_stated_throttle();
	check_doubling_throttle();
}
