/*
 * interrupt.c
 *	  Cancels and time limits in swr's background processes.
 *
 * Both raise PostgreSQL's usual error in the current transaction, as can a trigger itself. The
 * flags here tell the three apart, since only a cancel says nothing about the work that it stopped.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "base/interrupt.h"

/* Users' code can catch the error, so it is raised again and again. */
constexpr int REPEAT_MS = 20;

static TimeoutId timer;
static bool has_limit = false;
static volatile sig_atomic_t cancelled = false;
static volatile sig_atomic_t limit_passed = false;

/* Outside a transaction nothing would catch the error. */
static void
interrupt_transaction(void)
{
	if (IsTransactionOrTransactionBlock())
	{
		QueryCancelPending = true;
		InterruptPending = true;
	}
	SetLatch(MyLatch);
}

static void
on_limit(void)
{
	limit_passed = true;
	interrupt_transaction();
}

/* The handler for SIGINT. */
static void
on_cancel([[maybe_unused]] int signal_number)
{
	int saved_errno = errno;

	cancelled = true;
	interrupt_transaction();
	errno = saved_errno;
}

void
swr_interrupt_init(void)
{
	timer = RegisterTimeout(USER_TIMEOUT, on_limit);
	pqsignal(SIGINT, on_cancel);
}

/* Returns whether a cancel has come since the last call. */
bool
swr_interrupt_take_cancel(void)
{
	bool has_come = cancelled;

	cancelled = false;
	return has_come;
}

void
swr_interrupt_set_limit(int64 duration)
{
	Assert(!has_limit);
	has_limit = true;
	limit_passed = false;
	enable_timeout_every(timer, GetCurrentTimestamp() + duration, REPEAT_MS);
}

/* Returns whether a limit was set and has passed.  If that has raised no error yet, it will not. */
bool
swr_interrupt_end_limit(void)
{
	if (!has_limit)
		return false;
	has_limit = false;
	disable_timeout(timer, false);
	if (limit_passed && !cancelled)
		QueryCancelPending = false;
	return limit_passed;
}
