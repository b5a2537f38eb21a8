/*
 * circuit.h
 *	  A source's throttle and its circuit breaker.
 */
#ifndef SWR_CIRCUIT_H
#define SWR_CIRCUIT_H

#include "base/clock.h"

constexpr int64 SWR_SHORTEST_THROTTLE = SWR_SECONDS(1);
constexpr int64 SWR_LONGEST_THROTTLE = USECS_PER_DAY;

/*
 * A throttle or a breaker.  It starts closed (all zeros), which lets requests flow.  Once tripped
 * it is open, and blocks them, until "until".  After that it is half open, and lets one through.
 */
typedef struct SwrCircuit
{
	bool tripped;
	int strikes; /* trips of a throttle, or faults towards a breaker's limit, in a row */
	SwrMoment tripped_at;
	SwrMoment until;
} SwrCircuit;

extern void swr_circuit_throttle(SwrCircuit *throttle, SwrMoment sent_at, int64 pause,
								 SwrMoment now);
extern void swr_circuit_fault(SwrCircuit *breaker, int faults, int limit, int64 pause,
							  SwrMoment sent_at, SwrMoment now);
extern bool swr_circuit_close(SwrCircuit *circuit, SwrMoment sent_at);

static inline bool
swr_circuit_is_open(const SwrCircuit *circuit, SwrMoment now)
{
	return circuit->tripped && now < circuit->until;
}
/* Whether the circuit is half open, and a request that is open may be its one trial. */
static inline bool
swr_circuit_awaits_trial(const SwrCircuit *circuit, int in_flight, SwrMoment last_sent_at)
{
	return in_flight > 0 && circuit->tripped && last_sent_at > circuit->tripped_at;
}

#endif
