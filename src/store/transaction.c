/*
 * transaction.c
 *	  The transactions of the worker and its helpers.
 *
 * They are short, wait for no row and never span network I/O. While DDL has one of the tables
 * locked, none runs, and the work stays where it is. They commit asynchronously, so that neither a
 * slow disk nor an absent standby sets the pace. flush.c makes them durable.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "base/interrupt.h"
#include "mirror/mirror.h"
#include "shmem/registry.h"
#include "source/extension.h"
#include "store/transaction.h"

constexpr int64 BLOCKED_RETRY = SWR_MILLISECONDS(20);
constexpr int64 FAILED_RETRY = SWR_MILLISECONDS(250);
constexpr int64 LOG_INTERVAL = SWR_SECONDS(60);
/*
 * The time that users' code gets in a write of the worker's own records: at first, and as a
 * replica.
 */
constexpr int64 BOOKKEEPING_LIMIT = SWR_MILLISECONDS(100);
constexpr int64 REPLICA_LIMIT = SWR_SECONDS(3);
constexpr int64 LOCK_PATIENCE = SWR_SECONDS(1);

/* A lock that a trigger needs is hardly waited for, but the one that NOTIFY takes at commit is. */
constexpr int LOCK_TIMEOUT_MS = 5;
constexpr int COMMIT_LOCK_TIMEOUT_MS = 100;

/*
 * An error that swr_interrupt_set_limit has caused gets this code, and one from a cancel the next.
 */
#define ERRCODE_OVERRUN MAKE_SQLSTATE('5', '7', 'S', '0', '1')
#define ERRCODE_CANCELLED_FROM_OUTSIDE MAKE_SQLSTATE('5', '7', 'S', '0', '2')

typedef struct Call
{
	SwrAction action;
	void *arg;
	bool ran;
	bool committing;
} Call;

static SwrMoment blocked_until = SWR_NO_TIME;
static int lock_timeout = LOCK_TIMEOUT_MS;
static bool unavailable = false;
static bool mismatched = false;
static bool failed_at_commit = false;
static SwrMoment logged_at = SWR_NO_TIME;

/* For a helper, which holds up no other source.  It often waits for another to extend a table. */
void
swr_transaction_be_patient(void)
{
	lock_timeout = COMMIT_LOCK_TIMEOUT_MS;
}

static void
call_if_possible(void *arg)
{
	Call *call = arg;

	LockTimeout = lock_timeout;
	unavailable = !swr_schema_is_installed() || !swr_extension_has_version();
	if (unavailable || !swr_schema_try_lock_all())
		return;
	mismatched = !swr_extension_is_complete();
	unavailable = mismatched;
	if (unavailable)
		return;
	call->ran = true;
	call->action(call->arg);
	call->committing = true;
	LockTimeout = COMMIT_LOCK_TIMEOUT_MS;
}

/* Tells the cause of a cancel, which a trigger could also have raised by itself. */
static void
classify_cancel(ErrorData *error)
{
	bool overran = swr_interrupt_end_limit();
	bool cancelled = swr_interrupt_take_cancel();

	QueryCancelPending = false;
	if (error == NULL || error->sqlerrcode != ERRCODE_QUERY_CANCELED || !(overran || cancelled))
		return;
	error->sqlerrcode = cancelled ? ERRCODE_CANCELLED_FROM_OUTSIDE : ERRCODE_OVERRUN;
	if (!cancelled)
		error->message = psprintf("%.*sa trigger, constraint or index ran into swr's timeout",
								  swr_mirror_blame_length(error->message), error->message);
}

/* Returns false if the action could not be run.  Otherwise sets "*error" to its error, or NULL. */
static bool
transaction(SwrAction action, void *arg, ErrorData **error)
{
	Call call = {action, arg, false, false};
	int configured_commit = synchronous_commit;

	if (!unavailable && blocked_until != SWR_NO_TIME && swr_clock_now() < blocked_until)
		return false;
	synchronous_commit = SYNCHRONOUS_COMMIT_OFF;
	*error = swr_catch_transaction(call_if_possible, &call);
	synchronous_commit = configured_commit;
	classify_cancel(*error);
	failed_at_commit = call.committing && *error != NULL;

	blocked_until = call.ran ? SWR_NO_TIME : swr_clock_now() + BLOCKED_RETRY;
	if (!call.ran && *error != NULL)
		swr_transaction_log(*error);
	return call.ran;
}

static void
rest_after(const ErrorData *error)
{
	swr_transaction_log(error);
	blocked_until =
		swr_clock_now() + (swr_transaction_is_transient(error) ? BLOCKED_RETRY : FAILED_RETRY);
}

/* For an action that concerns no key in particular.  Returns whether it committed. */
bool
swr_transaction_try(SwrAction action, void *arg)
{
	ErrorData *error;

	if (!transaction(action, arg, &error))
		return false;
	if (error != NULL)
		rest_after(error);
	return error == NULL;
}

/* Whether a write of the worker's could run a user's code. */
static bool
runs_user_code(SwrTable first, SwrTable last)
{
	for (SwrTable table = first; table <= last; table++)
		if (swr_schema_has_user_code(table))
			return true;
	return false;
}

typedef struct BookkeepingWrite
{
	SwrWriteAction action;
	void *arg;
	SwrTable table;
	int flags;
} BookkeepingWrite;

/* The writer ends within the time limit, so that its deferred triggers do too. */
static void
write_bookkeeping(void *arg)
{
	const BookkeepingWrite *write = arg;
	SwrWriter writer;

	if (runs_user_code(write->table, write->table))
		swr_interrupt_set_limit(write->flags != 0 ? REPLICA_LIMIT : BOOKKEEPING_LIMIT);
	swr_write_begin(&writer, write->flags);
	write->action(&writer, write->arg);
	swr_write_end(&writer);
	swr_interrupt_end_limit();
}

/*
 * For the worker's own records, such as a budget's charge or a rotated token.  Returns whether the
 * write committed.  No trigger may keep swr from these.  So after a rejection, or a second of
 * waiting for a trigger's lock, they are written as a replica would for a while.  The trigger's
 * message is not logged, since it may quote a secret.
 */
bool
swr_transaction_write_bookkeeping(SwrBookkeeping *kind, void *arg)
{
	SwrMoment now = swr_clock_now();
	BookkeepingWrite write = {kind->write, arg, kind->table,
							  now < kind->as_replica_until ? SWR_WRITE_AS_REPLICA : 0};
	ErrorData *error;
	bool transient;

	if (!transaction(write_bookkeeping, &write, &error))
		return false;
	if (error == NULL)
	{
		kind->failing_since = 0;
		return true;
	}
	transient = swr_transaction_is_transient(error);
	if (kind->failing_since == 0)
		kind->failing_since = now;
	if (!transient || now - kind->failing_since > LOCK_PATIENCE)
		kind->as_replica_until = now + (transient ? LOCK_PATIENCE : LOG_INTERVAL);
	if (error->sqlerrcode == ERRCODE_CANCELLED_FROM_OUTSIDE)
		return false;
	error->message = psprintf(
		"a trigger or constraint on swr.%s %s %s (SQLSTATE %s)", swr_schema_name(kind->table),
		error->sqlerrcode == ERRCODE_OVERRUN ? "was too slow for" : "rejected", kind->name,
		unpack_sql_state(error->sqlerrcode));
	if (transient || write.flags != 0)
		rest_after(error);
	else
		swr_transaction_log(error);
	return false;
}

typedef struct Run
{
	const SwrWriteMethod *method;
	SwrAction action;
	List *items;
	int from;
	int to;
	int at; /* the first of the items that an error would be blamed on */
	int suspects_end;
	SwrMoment until;
} Run;

/*
 * Writes the items from run->at on with one writer.  If "timed" is positive, they are that many,
 * and share a time limit.  Otherwise they are all that follow and run no user's code.
 */
static void
write_group(Run *run, int timed, MemoryContext per_item)
{
	const SwrWriteMethod *method = run->method;
	int first = run->at;
	int end = timed > 0 ? Min(first + timed, run->to) : run->to;
	SwrMoment start = swr_clock_now();
	SwrWriter writer;
	int next = first;

	run->suspects_end = end;
	if (timed > 0)
		swr_interrupt_set_limit(method->limit(list_nth(run->items, first)));
	swr_write_begin(&writer, method->flags);
	MemoryContextSwitchTo(per_item);
	do
	{
		if (timed == 0)
		{
			run->at = next;
			run->suspects_end = next + 1;
		}
		method->write(&writer, list_nth(run->items, next++));
		MemoryContextReset(per_item);
	} while (next < end && swr_clock_now() < run->until &&
			 (timed > 0 || method->group_size(run->items, next) == 0));
	MemoryContextSwitchTo(CurTransactionContext);
	/* A source may have got its first mirror since it was asked about. */
	if (timed == 0 && writer.pending != NULL)
		swr_interrupt_set_limit(method->limit(list_nth(run->items, run->at)));
	swr_write_end(&writer);
	swr_interrupt_end_limit();
	for (int64 each = timed > 0 ? (swr_clock_now() - start) / (next - first) : 0;
		 timed > 0 && first < next; first++)
		method->timed(list_nth(run->items, first), each);
	run->at = next;
}

/* The transaction ends early, after one item at least, when the run's time is up. */
static void
write_items(void *arg)
{
	Run *run = arg;
	MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);
	MemoryContext per_item =
		AllocSetContextCreate(CurTransactionContext, "swr item", ALLOCSET_DEFAULT_SIZES);
	bool is_each_timed = runs_user_code(SWR_SNAPSHOTS, SWR_PINS);

	do
	{
		run->suspects_end = run->at + 1;
		write_group(run, is_each_timed ? 1 : run->method->group_size(run->items, run->at),
					per_item);
	} while (run->at < run->to && swr_clock_now() < run->until);
	run->to = run->at;
	run->at = run->from;
	run->suspects_end = run->to;
	MemoryContextSwitchTo(caller);
}

/* After an error: narrows the run down, or returns false if its first item alone is to blame. */
static bool
narrow_down(Run *run, const ErrorData *error)
{
	int suspects = run->suspects_end - run->at;

	if (run->at > run->from)
		run->to = run->at;
	else
		run->to = run->from + (swr_transaction_is_overrun(error) ? 1 : Max(suspects / 2, 1));
	return run->at > run->from || suspects > 1;
}

/*
 * Writes the items, in order, in as few transactions as possible, and stops once "until" has come.
 * A transaction that fails is repeated up to the items that failed or, if it starts with those,
 * with half of them, until the guilty item stands alone.  The items that are not reached get no
 * callback.
 */
void
swr_transaction_write_all(const SwrWriteMethod *method, List *items, SwrMoment until)
{
	Run run = {.method = method,
			   .items = items,
			   .to = list_length(items),
			   .suspects_end = 1,
			   .until = until};
	ErrorData *error;

	while (run.from < run.to && transaction(write_items, &run, &error))
	{
		int size = run.to - run.from;

		if (error != NULL && narrow_down(&run, error))
		{
			/* What comes before the guilty item is written even if the time is up. */
			run.until = SWR_NEVER;
			run.at = run.from;
			continue;
		}
		if (error != NULL)
			method->failed(list_nth(items, run.from), error);
		for (int i = run.from; i < run.to && error == NULL; i++)
			method->committed(list_nth(items, i));
		run.until = until;
		run.from = run.at = run.to;
		run.to = Min(run.from + size * 2, list_length(items));
		if (swr_clock_now() >= until)
			break;
	}
}

static void
act_on_items(void *arg)
{
	Run *run = arg;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_item =
		AllocSetContextCreate(CurTransactionContext, "swr item", ALLOCSET_DEFAULT_SIZES);

	while (run->from < run->to)
	{
		MemoryContextSwitchTo(per_item);
		run->action(list_nth(run->items, run->from));
		MemoryContextReset(per_item);
		run->from++;
		if (run->until != SWR_NEVER && swr_clock_now() >= run->until)
			run->to = run->from;
	}
	MemoryContextSwitchTo(caller);
}

/* Runs an action that writes no table for each item, until "until".  Returns those not reached. */
List *
swr_transaction_for_each(List *items, SwrAction action, SwrErrorAction failed, SwrMoment until)
{
	Run run = {.action = action, .items = items, .to = list_length(items), .until = until};
	ErrorData *error;

	while (run.from < run.to && transaction(act_on_items, &run, &error))
	{
		if (error != NULL && swr_transaction_is_transient(error))
			blocked_until = swr_clock_now() + BLOCKED_RETRY;
		else if (error != NULL && run.from < run.to)
			failed(list_nth(items, run.from++), error);
	}
	return list_delete_first_n(items, run.from);
}

/* Whether the same write may well succeed later. */
bool
swr_transaction_is_transient(const ErrorData *error)
{
	return swr_catch_is_contention(error) || error->sqlerrcode == ERRCODE_CANCELLED_FROM_OUTSIDE ||
		   (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION && error->constraint_name != NULL &&
			strcmp(error->constraint_name, "snapshots_pkey") == 0);
}

/* Whether users' code was stopped by its time limit. */
bool
swr_transaction_is_overrun(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_OVERRUN;
}

/* Whether the last error came from NOTIFY, whose queue may be full or locked. */
bool
swr_transaction_is_notify_error(const ErrorData *error)
{
	return failed_at_commit && (error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
								error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE);
}

/* The message of a data exception quotes the value, as the detail of any error may. */
const char *
swr_transaction_describe(const ErrorData *error)
{
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION ||
		swr_mirror_blame_length(error->message) > 0)
		return error->message;
	return psprintf("an index, constraint or trigger cannot process the data (SQLSTATE %s)",
					unpack_sql_state(error->sqlerrcode));
}

/* These two log at a bounded rate. */
void
swr_transaction_log_text(const char *text)
{
	SwrMoment now = swr_clock_now();

	if (swr_clock_since(logged_at, now) < LOG_INTERVAL)
		return;
	logged_at = now;
	ereport(LOG, (errmsg("swr worker could not write: %s", text)));
	swr_registry_set_error(psprintf("%s: see the server log", text));
}

void
swr_transaction_log(const ErrorData *error)
{
	if (!swr_transaction_is_transient(error))
		swr_transaction_log_text(swr_transaction_describe(error));
}

/* Ends swr_health()'s report of the last error that was logged. */
void
swr_transaction_forget_error(void)
{
	logged_at = SWR_NO_TIME;
	swr_registry_set_error("");
}

SwrMoment
swr_transaction_blocked_until(void)
{
	return blocked_until;
}

/* Whether the last transaction found the extension dropped, or not yet updated. */
bool
swr_transaction_is_unavailable(void)
{
	return unavailable;
}

/* Whether that was because one of its columns is missing. */
bool
swr_transaction_is_mismatched(void)
{
	return unavailable && mismatched;
}

/* Ends swr_health()'s report of an error once it is old. */
void
swr_transaction_forget_old_error(SwrMoment now)
{
	if (logged_at != SWR_NO_TIME && now - logged_at > LOG_INTERVAL)
		swr_transaction_forget_error();
}
