/*
 * circuit.c
 *	  A source's throttle and its circuit breaker.
 *
 * A circuit that has tripped is closed, or tripped again, only by the response to a request that
 * was sent after it tripped. Responses to earlier requests say nothing new.
 */
#include "postgres.h"

#include "rules/backoff.h"
#include "rules/circuit.h"

constexpr int64 UNEXPLAINED_THROTTLE = SWR_SECONDS(60);

static bool
is_relevant(const SwrCircuit *circuit, SwrMoment sent_at)
{
	return !circuit->tripped || sent_at > circuit->tripped_at;
}

static void
trip(SwrCircuit *circuit, int64 duration, SwrMoment now)
{
	SwrMoment until = swr_clock_add(now, duration);

	circuit->until = circuit->tripped ? Max(circuit->until, until) : until;
	circuit->tripped = true;
	circuit->tripped_at = now;
}

/* The upstream asks for a pause, which is negative if it does not say how long. */
void
swr_circuit_throttle(SwrCircuit *throttle, SwrMoment sent_at, int64 pause, SwrMoment now)
{
	bool relevant = is_relevant(throttle, sent_at);

	if (relevant && throttle->strikes < PG_INT32_MAX)
		throttle->strikes++;
	if (pause >= 0)
		trip(throttle, Min(Max(pause, SWR_SHORTEST_THROTTLE), SWR_LONGEST_THROTTLE), now);
	else if (relevant)
		trip(throttle,
			 swr_backoff_cap(UNEXPLAINED_THROTTLE, SWR_LONGEST_THROTTLE, throttle->strikes), now);
}

/* Counts "faults" towards "limit", which is 0 for a source without a breaker. */
void
swr_circuit_fault(SwrCircuit *breaker, int faults, int limit, int64 pause, SwrMoment sent_at,
				  SwrMoment now)
{
	if (limit == 0 || !is_relevant(breaker, sent_at))
		return;
	breaker->strikes = (int) Min((int64) breaker->strikes + faults, limit);
	if (breaker->tripped || breaker->strikes == limit)
		trip(breaker, pause, now);
}

/* For a response that gives this circuit no reason to trip.  Returns true if it had tripped. */
bool
swr_circuit_close(SwrCircuit *circuit, SwrMoment sent_at)
{
	bool had_tripped = circuit->tripped;

	if (!is_relevant(circuit, sent_at))
		return false;
	*circuit = (SwrCircuit){};
	return had_tripped;
}
