/*
 * flush.c
 *	  Making the worker's commits durable.
 *
 * It commits asynchronously. The WAL is flushed soon afterwards, or at once where it must be. A
 * helper's commits are left to the WAL writer, and so are the worker's while that is busy anyway.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"

#include "base/file.h"
#include "store/flush.h"

/* The WAL is busy if it has grown by so many bytes, at most this span after a flush was due. */
constexpr XLogRecPtr BUSY_BYTES = 256 * 1024;
constexpr int64 BUSY_SPAN = SWR_MILLISECONDS(100);

constexpr int64 REMOVAL_RETRY = SWR_MILLISECONDS(2);

static XLogRecPtr flushed = InvalidXLogRecPtr; /* or left to the WAL writer */
static SwrMoment next_flush_at = SWR_NO_TIME;

/* Makes all that the worker has committed durable, and returns where that ends in the WAL. */
XLogRecPtr
swr_flush(void)
{
	SwrMoment start = swr_clock_now();

	flushed = XactLastCommitEnd;
	XLogFlush(flushed);
	next_flush_at = swr_clock_repeat_at(start, 0);
	return flushed;
}

/*
 * The same unless the last flush is recent, or waiting for the disk would hold up every source.
 * That is so while large bodies are being written to files or removed, and while the WAL is busy,
 * each of whose full pages wakes the WAL writer anyway.  Returns when to call again.
 */
SwrMoment
swr_flush_lazily(SwrMoment now)
{
	if (XactLastCommitEnd <= flushed || swr_file_count() > 0)
		return SWR_NEVER;
	if (swr_file_is_removing())
		return now + REMOVAL_RETRY;
	if (now < next_flush_at)
		return next_flush_at;
	if (XactLastCommitEnd - flushed >= BUSY_BYTES &&
		swr_clock_since(next_flush_at, now) < BUSY_SPAN)
	{
		flushed = XactLastCommitEnd;
		next_flush_at = now + BUSY_SPAN;
	}
	else
		swr_flush();
	return SWR_NEVER;
}

/* Whether a synchronous commit that ended here would have stopped waiting for standbys. */
bool
swr_flush_is_replicated(XLogRecPtr end)
{
	int mode = synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE ? SYNC_REP_WAIT_WRITE
																	 : SYNC_REP_WAIT_FLUSH;
	bool replicated;

	if (!SyncRepRequested() || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return true;
	LWLockAcquire(SyncRepLock, LW_SHARED);
	replicated = WalSndCtl->lsn[mode] >= end;
	LWLockRelease(SyncRepLock);
	return replicated;
}
