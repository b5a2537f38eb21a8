/*
 * pool.c
 *	  The worker's helpers: starting them, giving them tasks and dismissing them.
 *
 * A task and its result travel in files. When the server has no slot for even one helper, the
 * worker runs the task itself, in the same way.
 */
#include "postgres.h"

#include <unistd.h>

#include "postmaster/bgworker.h"
#include "utils/memutils.h"

#include "shmem/registry.h"
#include "worker/helper.h"
#include "worker/pool.h"

constexpr int HELPERS_PER_SOURCE = 2;
constexpr int64 IDLE_LIFE = SWR_SECONDS(10);
constexpr int64 NO_SLOT_RETRY = SWR_MILLISECONDS(100);

/* A source whose task came to nothing gets no helper for a time that doubles. */
constexpr int64 FIRST_REST = SWR_MILLISECONDS(10);
constexpr int64 LONGEST_REST = SWR_SECONDS(1);

typedef struct Task
{
	const SwrTaskKind *kind; /* NULL for none */
	SwrLane *lane;
	void *subject;
	SwrFile file;
	SwrFile result;
	SwrOccupation occupation;
	SwrSandboxEnd end;
} Task;

typedef struct Helper
{
	BackgroundWorkerHandle *handle; /* NULL if there is no such helper */
	SwrHelperId id;
	Task task;
	SwrMoment idle_since;
} Helper;

static Helper helpers[SWR_MAX_HELPERS];
static SwrMoment no_slot_until = SWR_NO_TIME;
static SwrMoment retry_at = SWR_NEVER; /* when a task that has been refused may be offered again */

static int
count_busy(void)
{
	int busy = 0;

	for (int i = 0; i < SWR_MAX_HELPERS; i++)
		busy += helpers[i].task.kind != NULL;
	return busy;
}

static int
count_own(const SwrLane *lane)
{
	return lane->helpers[SWR_ACTIVITY_DECODING] + lane->helpers[SWR_ACTIVITY_WRITING];
}

static bool
launch(Helper *helper)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorker process;
	bool launched;

	helper->id = swr_helper_slots_reserve((int) (helper - helpers));
	helper->idle_since = swr_clock_now();
	swr_registry_describe(&process, "swr helper", "swr_helper_main");
	process.bgw_restart_time = BGW_NEVER_RESTART;
	process.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	process.bgw_notify_pid = MyProcPid;
	memcpy(process.bgw_extra, &helper->id, sizeof(helper->id));
	launched = RegisterDynamicBackgroundWorker(&process, &helper->handle);
	MemoryContextSwitchTo(caller);
	if (!launched)
		swr_helper_slots_free(helper->id);
	return launched;
}

/* Returns a helper that is idle, which is started if need be, or NULL. */
static Helper *
find_idle(SwrMoment now)
{
	Helper *vacant = NULL;

	for (Helper *helper = helpers; helper < helpers + SWR_MAX_HELPERS; helper++)
		if (helper->handle == NULL)
			vacant = helper;
		else if (helper->task.kind == NULL)
			return helper;
	if (vacant == NULL || now < no_slot_until)
		return NULL;
	if (launch(vacant))
		return vacant;
	no_slot_until = now + NO_SLOT_RETRY;
	return NULL;
}

/* Whether a helper is there, or has been started, besides one for a source that has none. */
bool
swr_pool_has_spare(void)
{
	return count_busy() < SWR_MAX_HELPERS - 1 &&
		   (count_busy() > 0 || find_idle(swr_clock_now()) != NULL);
}

static bool
refuse_until(SwrMoment at)
{
	retry_at = Min(retry_at, at);
	return false;
}

/*
 * Whether a task of this source may be started now.  The last helper is for a source that has none.
 */
static bool
has_room(const SwrLane *lane, SwrMoment now)
{
	int own = count_own(lane);
	int busy = count_busy();

	if (own >= HELPERS_PER_SOURCE || busy >= SWR_MAX_HELPERS - (own > 0 ? 1 : 0))
		return false;
	if (now < lane->helpless_until)
		return refuse_until(lane->helpless_until);
	return find_idle(now) != NULL || busy == 0 || refuse_until(no_slot_until);
}

void
swr_pool_rest(SwrLane *lane)
{
	lane->helpless_for = Min(Max(lane->helpless_for * 2, FIRST_REST), LONGEST_REST);
	lane->helpless_until = swr_clock_now() + lane->helpless_for;
}

static SwrFile
create_file(void)
{
	SwrFile file;
	int fd = swr_file_create(&file);

	if (fd < 0)
		swr_file_refuse("create");
	close(fd);
	return file;
}

static void
write_task(void *arg)
{
	Task *task = arg;

	task->file = create_file();
	task->result = create_file();
	task->kind->write(task->subject, task->file);
}

static void
take_result(void *arg)
{
	Task *task = arg;

	task->kind->take_result(task->subject, task->end, task->result);
}

/* "error" has kept the task from starting, unless it is NULL. */
static void
end_task(Task task, const ErrorData *error)
{
	SwrLane *lane = task.lane;
	SwrMoment rested_at = lane->helpless_until;
	bool has_result = error == NULL && task.end != SWR_SANDBOX_INTERRUPTED;

	lane->helpers[task.kind->activity]--;
	if (lane->source != NULL && task.kind->activity == SWR_ACTIVITY_DECODING)
		swr_state_add_effort(lane->source->state, SWR_ACTIVITY_DECODING,
							 swr_clock_now() - task.occupation.since);
	swr_file_remove(task.file);
	if (has_result)
		error = swr_catch_any(take_result, &task);
	else
		swr_file_remove(task.result);
	if (!has_result || error != NULL)
	{
		swr_pool_rest(lane);
		task.kind->give_back(task.subject, error);
	}
	if (lane->helpless_until == rested_at)
		lane->helpless_for = 0;
}

static void
run_in_worker(Task *task)
{
	SwrOccupation *shown = &swr_my_database->registry.occupation;

	*shown = task->occupation;
	task->end = swr_helper_run_task(task->kind->activity, task->file, task->result);
	shown->source = InvalidDsaPointer;
}

/* The task may have ended by the time that this returns. */
static void
start(const SwrTaskKind *kind, SwrLane *lane, void *subject)
{
	SwrMoment now = swr_clock_now();
	Task task = {
		kind, lane, subject,
		.occupation = {lane->source != NULL ? lane->source->state->self : InvalidDsaPointer,
					   kind->activity, now}};
	Helper *helper = find_idle(now);
	const ErrorData *error = swr_catch_any(write_task, &task);

	lane->helpers[kind->activity]++;
	lane->helped_at[kind->activity] = now;
	if (error == NULL && helper != NULL)
	{
		helper->task = task;
		swr_helper_slots_assign(helper->id, task.file, task.result, task.occupation);
		return;
	}
	if (error == NULL)
		run_in_worker(&task);
	end_task(task, error);
	/* What has come meanwhile is served in another round, and then the next task. */
	retry_at = SWR_NO_TIME;
}

List *
swr_pool_offer(List *offers, const SwrTaskKind *kind, SwrLane *lane, void *offered)
{
	SwrOffer offer = {kind, lane, offered};

	return lappend(offers, memcpy(palloc(sizeof(offer)), &offer, sizeof(offer)));
}

static bool
goes_before(const SwrOffer *one, const SwrOffer *other)
{
	if (count_own(one->lane) != count_own(other->lane))
		return count_own(one->lane) < count_own(other->lane);
	return one->lane->helped_at[one->kind->activity] <
		   other->lane->helped_at[other->kind->activity];
}

/*
 * Starts as many of the offers as there are helpers for, with those first whose source has fewest,
 * and then has waited longest.  Returns when to offer again; the end of a task sets the latch.
 */
SwrMoment
swr_pool_allot(List *offers)
{
	SwrMoment now = swr_clock_now();

	while (offers != NIL && retry_at != SWR_NO_TIME)
	{
		SwrOffer *best = linitial(offers);
		bool starts;
		ListCell *cell;

		foreach(cell, offers)
			best = goes_before(lfirst(cell), best) ? lfirst(cell) : best;
		starts = has_room(best->lane, now);
		if (starts)
			start(best->kind, best->lane, best->kind->take(best->offered));
		foreach(cell, offers)
			if (lfirst(cell) == best ||
				(!starts && ((SwrOffer *) lfirst(cell))->lane == best->lane))
				offers = foreach_delete_current(offers, cell);
	}
	return retry_at;
}

static void
dismiss(Helper *helper)
{
	swr_helper_slots_free(helper->id);
	pfree(helper->handle);
	helper->handle = NULL;
}

/*
 * Takes the results of the tasks that have ended, and dismisses the helpers that are idle or lost.
 */
void
swr_pool_collect(SwrMoment now)
{
	retry_at = SWR_NEVER;
	for (Helper *helper = helpers; helper < helpers + SWR_MAX_HELPERS; helper++)
	{
		Task task = helper->task;
		bool is_lost;
		pid_t pid;

		if (helper->handle == NULL)
			continue;
		is_lost = GetBackgroundWorkerPid(helper->handle, &pid) == BGWH_STOPPED;
		if (task.kind != NULL && (swr_helper_slots_is_done(helper->id, &task.end) || is_lost))
		{
			helper->task.kind = NULL;
			helper->idle_since = now;
			end_task(task, NULL);
		}
		if (helper->task.kind == NULL &&
			(is_lost || now - helper->idle_since > IDLE_LIFE || swr_registry_is_crowded(now)))
			dismiss(helper);
	}
}

/* A helper sets the latch when it is done, but any wait within the round may have reset that. */
bool
swr_pool_has_result(void)
{
	SwrSandboxEnd end;

	for (int i = 0; i < SWR_MAX_HELPERS; i++)
		if (helpers[i].task.kind != NULL && swr_helper_slots_is_done(helpers[i].id, &end))
			return true;
	return false;
}

bool
swr_pool_is_busy_with(SwrActivity activity)
{
	for (int i = 0; i < SWR_MAX_HELPERS; i++)
		if (helpers[i].task.kind != NULL && helpers[i].task.kind->activity == activity)
			return true;
	return false;
}

/* For a worker that exits. */
void
swr_pool_dismiss_all(void)
{
	for (Helper *helper = helpers; helper < helpers + SWR_MAX_HELPERS; helper++)
	{
		if (helper->handle != NULL && helper->task.kind != NULL)
			TerminateBackgroundWorker(helper->handle);
		if (helper->handle != NULL)
			dismiss(helper);
	}
}
