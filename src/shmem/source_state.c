/*
 * source_state.c
 *	  What all processes know of a source: its circuits, its counts and its last error.
 *
 * This is in shared memory so that readers can see it, and so that it outlasts the worker.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "shmem/source_state.h"

/* Effort fades by a factor of e in this time. */
constexpr int64 EFFORT_MEMORY = SWR_SECONDS(10);

static void
init_state(SwrSourceState *state, const char *name)
{
	namestrcpy(&state->name, name);
	state->created_at = SWR_NO_TIME;
	state->rewind_to = SWR_NEVER;
	state->pin_due_at = SWR_NEVER;
	pg_atomic_init_u32(&state->queued, 0);
	SpinLockInit(&state->mutex);
	swr_counters_init(&state->counters);
}

static void
reset_state(SwrSourceState *state, TimestampTz created_at)
{
	SwrCircuits closed = {};

	state->created_at = created_at;
	state->counted = false;
	state->limiter = (SwrLimiter){};
	swr_state_set_circuits(state, &closed);
	SpinLockAcquire(&state->mutex);
	state->failing = false;
	state->last_error[0] = '\0';
	SpinLockRelease(&state->mutex);
	swr_counters_reset(&state->counters);
}

typedef struct Search
{
	const char *name;
	TimestampTz created_at;
	bool committed;
	SwrSourceState *state;
} Search;

static void
find_state(void *arg)
{
	Search *search = arg;
	SwrSourceStates *states = &swr_my_database->sources;
	dsa_pointer *bucket =
		&states->buckets[string_hash(search->name, NAMEDATALEN) % SWR_SOURCE_BUCKETS];
	SwrSourceState *state;

	LWLockAcquire(&states->lock, LW_EXCLUSIVE);
	state = swr_area_address(*bucket);
	while (state != NULL && strcmp(NameStr(state->name), search->name) != 0)
		state = swr_area_address(state->next);
	if (state == NULL)
	{
		dsa_pointer pointer = dsa_allocate0(swr_area, sizeof(SwrSourceState));

		state = swr_area_address(pointer);
		init_state(state, search->name);
		state->self = pointer;
		state->next = *bucket;
		*bucket = pointer;
	}
	if (state->created_at != search->created_at &&
		(search->committed || state->created_at == SWR_NO_TIME))
		reset_state(state, search->created_at);
	LWLockRelease(&states->lock);
	search->state = state;
}

/* Without shared memory, all sources have this one, on which no hold is ever set. */
static SwrSourceState *
private_state(void)
{
	static SwrSourceState state;

	if (!state.throttle_restored)
	{
		init_state(&state, "");
		reset_state(&state, SWR_NO_TIME);
		state.throttle_restored = true;
	}
	swr_area_go_private();
	return &state;
}

/*
 * Returns the state of a source of this database.  A source that has replaced another of its name
 * starts afresh, but only once it is committed, since a rollback would bring the other back.
 */
SwrSourceState *
swr_state_find(const char *name, TimestampTz created_at, bool committed)
{
	Search search = {name, created_at, committed, NULL};

	swr_area_database();
	/*
	 * The worker must not send requests past a source's shared limits, and gets the error instead.
	 */
	if (swr_my_database->registry.pid == MyProcPid)
		find_state(&search);
	else if (swr_area_is_private() || !swr_area_try(find_state, &search))
		return private_state();
	return search.state;
}

SwrCircuits
swr_state_circuits(SwrSourceState *state)
{
	SwrCircuits circuits;

	SpinLockAcquire(&state->mutex);
	circuits = state->circuits;
	SpinLockRelease(&state->mutex);
	return circuits;
}

void
swr_state_set_circuits(SwrSourceState *state, const SwrCircuits *circuits)
{
	SpinLockAcquire(&state->mutex);
	state->circuits = *circuits;
	state->tripped = circuits->throttle.tripped || circuits->breaker.tripped;
	SpinLockRelease(&state->mutex);
}

/* Several processes may read the stored throttle at once, and only the first may set it. */
void
swr_state_restore_throttle(SwrSourceState *state, SwrCircuit throttle, int64 stamp)
{
	SpinLockAcquire(&state->mutex);
	if (!state->throttle_restored)
	{
		state->circuits.throttle = throttle;
		state->circuits.throttle_stamp = stamp;
		state->tripped = true;
		state->throttle_restored = true;
	}
	SpinLockRelease(&state->mutex);
}

void
swr_state_set_error(SwrSourceState *state, const char *error)
{
	int len = pg_mbcliplen(error, (int) strlen(error), SWR_ERROR_BYTES - 1);
	TimestampTz now = GetCurrentTimestamp();

	SpinLockAcquire(&state->mutex);
	strlcpy(state->last_error, error, len + 1);
	state->last_error_at = now;
	SpinLockRelease(&state->mutex);
}

/* Returns NULL, and sets "*at" to SWR_NO_TIME, if no key of the source has failed. */
char *
swr_state_last_error(SwrSourceState *state, TimestampTz *at)
{
	char *error = palloc(SWR_ERROR_BYTES);

	SpinLockAcquire(&state->mutex);
	memcpy(error, state->last_error, SWR_ERROR_BYTES);
	*at = error[0] != '\0' ? state->last_error_at : SWR_NO_TIME;
	SpinLockRelease(&state->mutex);
	return error[0] != '\0' ? error : NULL;
}

static double
faded(double effort, int64 elapsed)
{
	return effort * exp(-(double) Max(elapsed, 0) / EFFORT_MEMORY);
}

/* Only the worker calls this. */
void
swr_state_add_effort(SwrSourceState *state, SwrActivity activity, int64 duration)
{
	SwrMoment now = swr_clock_now();
	double fading = faded(1, now - state->effort_at);

	SpinLockAcquire(&state->mutex);
	for (int i = 0; i < SWR_ACTIVITIES; i++)
		state->effort[i] *= fading;
	state->effort[activity] += (double) duration;
	state->effort_at = now;
	SpinLockRelease(&state->mutex);
}

/* Returns about how much of the last ten seconds the source's slow work of this kind has taken. */
int64
swr_state_effort(SwrSourceState *state, SwrActivity activity)
{
	SwrMoment at;
	double effort;

	SpinLockAcquire(&state->mutex);
	at = state->effort_at;
	effort = state->effort[activity];
	SpinLockRelease(&state->mutex);
	return (int64) faded(effort, swr_clock_now() - at);
}
