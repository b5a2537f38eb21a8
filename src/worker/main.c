/*
 * main.c
 *	  The worker of one database: its start, its loop and its ways out.
 *
 * A round of the loop does a little of each kind of work, and then sleeps until more is due. Twice
 * a second, a tick also checks whether the worker should leave. After exit code 1 the postmaster
 * starts the worker again, and after 0 it does not.
 */
#include "postgres.h"

#include <malloc.h>

#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "fetch/steps.h"
#include "fetch/token.h"
#include "fetch/upstream.h"
#include "http/multi.h"
#include "shmem/account_state.h"
#include "shmem/registry.h"
#include "shmem/signals.h"
#include "source/offline.h"
#include "store/flush.h"
#include "store/transaction.h"
#include "worker/claims.h"
#include "worker/decoding.h"
#include "worker/forward.h"
#include "worker/maintenance.h"
#include "worker/pool.h"
#include "worker/probe.h"
#include "worker/reload.h"
#include "worker/scheduler.h"
#include "worker/session.h"
#include "worker/usage.h"
#include "worker/writes.h"

/* DROP DATABASE waits five seconds for other processes to leave. */
constexpr int64 TICK = SWR_MILLISECONDS(500);
constexpr int64 IDLE_LIFE = SWR_SECONDS(60);
constexpr int64 IDLE_LIFE_WHEN_CROWDED = SWR_SECONDS(1);
/* Nothing tells of a column that is restored, so a worker comes back to see. */
constexpr int64 MISMATCH_RETRY = SWR_SECONDS(2);
constexpr int64 ROTATION_GRACE = SWR_SECONDS(4);
constexpr int64 STORING_GRACE = SWR_MILLISECONDS(500);

PGDLLEXPORT void swr_worker_main(Datum database);

static bool probe_waits = false;
static bool was_blocked = false;
static SwrMoment busy_at = 0;

static void
die_while_starting(SIGNAL_ARGS)
{
	ShutdownRequestPending = true;
	die(postgres_signal_arg);
}

static void
on_exit_worker([[maybe_unused]] int code, Datum database)
{
	ListCell *cell;

	LWLockReleaseAll();
	if (swr_my_database == NULL)
	{
		/* Being terminated says nothing of the database. */
		if (ShutdownRequestPending)
			swr_area_count_start(DatumGetObjectId(database), false);
		return;
	}
	foreach(cell, swr_lane_all())
		swr_lane_add_in_flight(lfirst(cell), -((SwrLane *) lfirst(cell))->in_flight);
	swr_pool_dismiss_all();
	swr_file_remove_all();
	/* The next worker does not know what this one was going to sweep. */
	if (swr_my_database->registry.pid == MyProcPid)
		swr_signals_reset_sweep(0);
	swr_registry_expect_restart();
}

static void
drop_databases([[maybe_unused]] void *arg)
{
	swr_area_drop_databases();
}

static void
check_offline([[maybe_unused]] void *arg)
{
	bool is_offline = swr_offline_is_set_on_database();

	if (swr_my_database->registry.is_offline && !is_offline)
		swr_reload_request();
	swr_my_database->registry.is_offline = is_offline;
}

static void
start(Oid database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die_while_starting);
	pqsignal(SIGINT, SIG_IGN);
	if (!swr_area_count_start(database, true))
		proc_exit(0);
	before_shmem_exit(on_exit_worker, ObjectIdGetDatum(database));
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);

	swr_area_count_start(database, false);
	swr_area_database();
	if (swr_area_is_private() || !swr_registry_enter())
		proc_exit(0);
	swr_session_configure("swr worker");
	swr_mailbox_take_back_all();
	swr_catch_transaction(drop_databases, NULL);
	swr_catch_transaction(check_offline, NULL);
	swr_transfer_init();
	busy_at = swr_clock_now();
}

/* Returns the time for which a sweep has been signalled. */
static TimestampTz
collect_signals(void)
{
	SwrSignals signals = swr_signals_collect();
	ListCell *cell;

	if (signals.flags & SWR_SIGNAL_CONFIGURATION)
		swr_reload_request();
	if (signals.flags & SWR_SIGNAL_RECOUNT)
		swr_reload_request_recount();
	probe_waits |= (signals.flags & SWR_SIGNAL_PROBE) != 0;
	foreach(cell, signals.sources)
	{
		const SwrSourceSignal *signal = lfirst(cell);
		SwrLane *lane = swr_lane_get(swr_span_of(NameStr(signal->state->name)));

		if (lane->source == NULL)
			swr_reload_request();
		if (signal->rewind_to != SWR_NEVER)
			swr_lane_rewind(lane, signal->rewind_to);
		swr_lane_expect_pins(lane, swr_clock_to_moment(signal->pin_due_at));
	}
	return signals.sweep_at;
}

/* Takes in the responses that have come.  Returns when to call again. */
static SwrMoment
receive(SwrMoment now)
{
	swr_pool_collect(now);
	swr_steps_receive();
	swr_upstream_store_throttles();
	return swr_token_advance(now);
}

/* Stores or reports the outcomes of the jobs that have finished.  Returns when to call again. */
static SwrMoment
complete(SwrMoment now)
{
	swr_steps_complete();
	return swr_writes_run(now);
}

/* A round on a primary.  Requests are sent before outcomes are stored, so that the two overlap. */
static SwrMoment
serve(SwrMoment now)
{
	SwrMoment next = receive(now);
	TimestampTz sweep_at;
	SwrMoment chores_at;
	SwrMoment at;

	if (swr_claims_serve_mailbox(now))
		swr_writes_run(now);
	sweep_at = collect_signals();
	at = swr_reload_lanes(now);
	next = Min(next, at);
	if (probe_waits && at > now)
	{
		probe_waits = false;
		swr_probe_start();
	}
	swr_scheduler_admit(swr_clock_now());
	swr_steps_send();
	now = swr_clock_now();
	swr_claims_serve_pins(now);
	chores_at = swr_maintenance_sweep(sweep_at, now);
	at = complete(now);
	next = Min(next, at);
	at = swr_pool_allot(swr_decoding_offer(swr_writes_offer(NIL)));
	next = Min(next, at);

	now = swr_clock_now();
	at = swr_scheduler_next_at(now);
	next = swr_steps_are_pending() ? now : Min(next, at);
	if (swr_job_count() > 0 || swr_writes_are_pending() || !dlist_is_empty(&swr_lane_active) ||
		next != SWR_NEVER)
		busy_at = now;
	chores_at = Min(chores_at, swr_lane_pins_due_at());
	next = Max(Min(next, chores_at), swr_transaction_blocked_until());
	at = swr_flush_lazily(now);
	return Min(next, at);
}

/* Waits a moment for a refresh token that would otherwise be lost. */
static void
await_rotations(void)
{
	SwrMoment deadline = swr_clock_now() + ROTATION_GRACE;

	for (SwrMoment now = swr_clock_now(); now < deadline; now = swr_clock_now())
	{
		SwrMoment next = receive(now);

		if (swr_token_at_risk() == NULL)
			return;
		swr_multi_wait(swr_steps_are_pending() ? Max(now, swr_transaction_blocked_until())
											   : Min(next, now + SWR_MILLISECONDS(50)));
		ResetLatch(MyLatch);
	}
	ereport(
		LOG,
		(errmsg("swr worker exits while renewing refresh token \"%s\", whose successor may be lost",
				swr_token_at_risk())));
}

/* Stores what has come, so far as that needs no helper.  The next worker fetches the rest again. */
static void
store_arrived(void)
{
	SwrMoment deadline = swr_clock_now() + STORING_GRACE;
	SwrMoment now;

	do
	{
		now = swr_clock_now();
		receive(now);
	} while ((complete(now) <= now || swr_steps_are_pending()) && now < deadline &&
			 swr_transaction_blocked_until() <= now);
	swr_usage_store();
	swr_flush();
}

[[noreturn]] static void
shut_down(void)
{
	if (!RecoveryInProgress())
	{
		await_rotations();
		store_arrived();
	}
	proc_exit(1);
}

/* DROP DATABASE and its like hold the database's lock while they wait for others to leave. */
static void
check_database(void *arg)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	*(bool *) arg = LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL;
}

static void
check_configuration([[maybe_unused]] void *arg)
{
	swr_reload_check();
}

/* A worker is next needed for the sweep, or at the first call after a promotion or going online. */
static bool
is_idle(SwrMoment *resume_at)
{
	TimestampTz sweep_at;
	bool has_signals = swr_signals_are_pending(&sweep_at);

	if (RecoveryInProgress() || swr_my_database->registry.is_offline)
		*resume_at = 0;
	else if (swr_transaction_is_mismatched())
		*resume_at = swr_clock_now() + MISMATCH_RETRY;
	else
		*resume_at = sweep_at == 0 ? 0 : Max(swr_clock_to_moment(sweep_at), 1);
	return !has_signals && swr_mailbox_is_empty();
}

/* Exits if there is nothing to stay for.  It stays less long if another database lacks a slot. */
static void
leave_if_idle(SwrMoment now, bool hurried)
{
	bool standby = RecoveryInProgress();
	bool crowded = swr_registry_is_crowded(now);
	int64 life = hurried || (!standby && swr_lane_count() == 0) ? 0
				 : crowded										? IDLE_LIFE_WHEN_CROWDED
																: IDLE_LIFE;

	if (swr_transaction_is_unavailable())
		swr_signals_reset_sweep(SWR_NEVER);
	else if (now - busy_at <= life || swr_lane_pins_due_at() != SWR_NEVER ||
			 swr_maintenance_is_needed())
		return;
	if (!standby)
		swr_flush();
	if (swr_registry_leave(is_idle))
		proc_exit(0);
}

/* glibc would keep what a burst of work has freed, for as long as the worker lives. */
static void
return_memory([[maybe_unused]] SwrMoment now)
{
#ifdef __GLIBC__
	constexpr int64 RETURN_INTERVAL = SWR_SECONDS(5);
	static SwrMoment returned_at = 0;

	if (busy_at < returned_at || now - returned_at < RETURN_INTERVAL)
		return;
	malloc_trim(0);
	returned_at = now;
#endif
}

static void
tick(SwrMoment now)
{
	bool wanted = false;

	swr_catch_transaction(check_database, &wanted);
	swr_catch_transaction(check_offline, NULL);
	if (!RecoveryInProgress())
	{
		bool blocked = !swr_transaction_try(check_configuration, NULL);

		swr_my_database->registry.blocked_by_ddl = blocked && was_blocked;
		was_blocked = blocked;
		swr_usage_store();
		swr_maintenance_check_counts();
		swr_transaction_forget_old_error(now);
		swr_reload_check_clock();
		swr_account_state_forget_some();
	}
	pgstat_report_stat(true);
	return_memory(now);
	leave_if_idle(now, wanted);
	if (wanted)
		shut_down();
}

static void
handle_interrupts(void)
{
	/* A cancel is for a transaction, and there is none now. */
	QueryCancelPending = false;
	CHECK_FOR_INTERRUPTS();
	if (ShutdownRequestPending)
		shut_down();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		swr_forward_disconnect();
	}
}

static SwrMoment
serve_standby(SwrMoment now)
{
	SwrMoment next = swr_forward_demands(now);

	swr_signals_collect();
	if (next != SWR_NEVER)
		busy_at = now;
	return next;
}

/* Work that is recorded after the announcement sets the latch; earlier work is found here. */
static void
sleep_until(SwrMoment until)
{
	SwrMoment demanded_at;
	TimestampTz sweep_at;

	swr_registry_announce_sleep(until);
	demanded_at = swr_mailbox_due_at();
	swr_multi_wait(swr_signals_are_pending(&sweep_at) || swr_pool_has_result()
					   ? SWR_NO_TIME
					   : Min(until, demanded_at));
	swr_registry_announce_sleep(SWR_NO_TIME);
}

void
swr_worker_main(Datum database)
{
	MemoryContext round_memory = AllocSetContextCreate(TopMemoryContext, "swr round", 0,
													   (Size) 256 * 1024, ALLOCSET_DEFAULT_MAXSIZE);
	SwrMoment tick_at = SWR_NO_TIME;
	bool was_busy = true;
	bool standby = true;

	MemoryContextSwitchTo(round_memory);
	start(DatumGetObjectId(database));
	for (;;)
	{
		SwrMoment now = swr_clock_now();
		SwrMoment next;

		MemoryContextSwitchTo(round_memory);
		swr_my_database->registry.round_began_at = now;
		ResetLatch(MyLatch);
		handle_interrupts();
		if (standby && !RecoveryInProgress())
		{
			standby = false;
			swr_reload_request();
			swr_forward_disconnect();
			swr_registry_set_error("");
		}
		next = standby ? serve_standby(now) : serve(now);
		if (now >= tick_at)
		{
			tick(now);
			tick_at = now + TICK;
		}
		if (was_busy != (swr_job_count() > 0))
		{
			was_busy = !was_busy;
			pgstat_report_activity(was_busy ? STATE_RUNNING : STATE_IDLE, "refreshing");
		}
		MemoryContextReset(round_memory);
		sleep_until(Min(next, tick_at));
	}
}
