/*
 * layout.h
 *	  The layout of swr's shared memory.
 *
 * Nothing here is needed after a crash, because the tables hold the truth. The state of a database,
 * and that of its sources, stays at one address until the database is dropped, so processes keep
 * pointers to it.
 *
 * Each part of a database's state has its own lock, and is changed only by the file that its
 * comment names.
 */
#ifndef SWR_LAYOUT_H
#define SWR_LAYOUT_H

#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/spin.h"
#include "utils/dsa.h"

#include "base/file.h"
#include "base/sandbox.h"
#include "rules/circuit.h"
#include "rules/limiter.h"
#include "shmem/counters.h"

constexpr int SWR_ERROR_BYTES = 256;
constexpr int SWR_SOURCE_BUCKETS = 256;
constexpr int SWR_MAILBOX_BUCKETS = 4096;
constexpr int SWR_ACCOUNT_BUCKETS = 4096;
constexpr int SWR_WAITER_BUCKETS = 64;
constexpr int SWR_MAX_HELPERS = 4;
constexpr int SWR_LOGGED_CALLS = 10000;
constexpr int SWR_HINT_SLOTS = 1 << 20;

/* The breaker of a source with accounts opens only for the faults of so many. */
constexpr int SWR_WITNESSES = 3;

/*
 * The two circuits of a source or an account, each with the stamp of the configuration under which
 * it tripped.
 */
typedef struct SwrCircuits
{
	SwrCircuit throttle;
	SwrCircuit breaker;
	int64 throttle_stamp;
	int64 breaker_stamp;
	int64 clock_offset;			 /* see swr_clock_to_same_time */
	SwrMoment breaker_closed_at; /* when it last closed after having tripped */
	int nwitnesses;
	uint64 witnesses[SWR_WITNESSES]; /* the accounts that the faults in a row have come from */
} SwrCircuits;

/* The kinds of work for a source that can take long. */
typedef enum SwrActivity
{
	SWR_ACTIVITY_DECODING,
	SWR_ACTIVITY_WRITING,
	SWR_ACTIVITIES
} SwrActivity;

/* What a process is doing.  It is only for swr_health(), and so is written without a lock. */
typedef struct SwrOccupation
{
	dsa_pointer source; /* its SwrSourceState, or invalid if it is doing none of those */
	SwrActivity activity;
	SwrMoment since;
} SwrOccupation;

/* What all processes know of one source; see source_state.c. */
typedef struct SwrSourceState
{
	NameData name;
	dsa_pointer self;

	/* Protected by the lock of the database's SwrSourceStates. */
	dsa_pointer next;
	TimestampTz created_at; /* tells this source from an earlier one of its name */

	/* Protected by the lock of the database's SwrPendingSignals. */
	bool is_signalled;
	dsa_pointer next_signalled;
	TimestampTz rewind_to;	/* the least due_at of queue rows that the worker has not heard of */
	TimestampTz pin_due_at; /* the same for pins */

	/* Protected by the lock of the database's SwrMailbox. */
	int posted; /* demands in the mailbox that will need a row in the queue */

	/* Changed under the lock of the database's SwrAccountStates, and read without it. */
	int accounts; /* how many have a state */
	int tripped_accounts;

	/* An estimate of the rows in the queue, as an int32; see store/queue.c. */
	pg_atomic_uint32 queued;
	bool counted; /* the estimate has been taken from the table at least once */

	SwrLimiter limiter; /* used by the worker alone */

	/* Protected by the mutex, but "tripped" and "failing" may be read without it. */
	slock_t mutex;
	bool tripped; /* either circuit is */
	SwrCircuits circuits;
	bool throttle_restored; /* from swr.throttles, since the server started */
	bool failing;			/* the last outcome was a failure */
	TimestampTz last_error_at;
	char last_error[SWR_ERROR_BYTES];
	SwrMoment effort_at;
	double effort[SWR_ACTIVITIES]; /* the time that slow work has lately taken, as of effort_at */

	SwrCounters counters;
} SwrSourceState;

typedef struct SwrSourceStates
{
	LWLock lock;
	dsa_pointer buckets[SWR_SOURCE_BUCKETS];
} SwrSourceStates;

/* The accounts that are held, failing or short of their rate; see account_state.c. */
typedef struct SwrAccountStates
{
	LWLock lock;
	dsa_pointer buckets[SWR_ACCOUNT_BUCKETS]; /* each entry starts with the link to the next */
} SwrAccountStates;

/* Which process is the database's worker, or when one is next needed; see registry.c. */
typedef struct SwrRegistry
{
	LWLock lock;
	int pid; /* 0 if there is no worker */
	Latch *latch;
	SwrMoment launched_at;
	SwrMoment round_began_at; /* when its loop last began a round; written without the lock */
	SwrOccupation occupation;
	SwrMoment sleeps_until; /* SWR_NO_TIME while it is awake */
	pg_atomic_uint64 resume_at;
	bool no_slot;		 /* the last launch found no free background worker slot */
	bool blocked_by_ddl; /* for two ticks in a row; written without the lock */
	bool is_offline;	 /* the database was, at the last tick; likewise */
	char error[SWR_ERROR_BYTES];
} SwrRegistry;

/* The signals that the worker has yet to collect; see signals.c. */
typedef struct SwrPendingSignals
{
	LWLock lock;
	int flags;
	dsa_pointer sources;  /* a list of SwrSourceState, through next_signalled */
	TimestampTz sweep_at; /* when a row can next be cleared; 0 if that is not known */
} SwrPendingSignals;

/* The demands that nobody has claimed yet; see mailbox.c. */
typedef struct SwrMailbox
{
	LWLock lock;
	dsa_pointer oldest; /* of the entries that the worker does not have at the moment */
	dsa_pointer newest;
	Size bytes;
	SwrMoment due_at;						  /* no entry is due before this */
	dsa_pointer buckets[SWR_MAILBOX_BUCKETS]; /* each entry starts with the link to the next */
} SwrMailbox;

/* The key that swr_probe() has asked about, and the worker's report; see probe_slot.c. */
typedef struct SwrProbeSlot
{
	LWLock lock;
	uint64 number;
	dsa_pointer key;
	dsa_pointer report;
} SwrProbeSlot;

/* A helper, and the task that the worker has given it; see helper_slots.c. */
typedef struct SwrHelperSlot
{
	int64 id;	  /* of the helper that the slot is for; 0 if it is free */
	Latch *latch; /* NULL until that has started */
	SwrFile task; /* 0 once the helper has finished it */
	SwrFile result;
	SwrSandboxEnd end;
	SwrOccupation occupation;
} SwrHelperSlot;

typedef struct SwrHelperSlots
{
	LWLock lock;
	SwrHelperSlot slots[SWR_MAX_HELPERS];
} SwrHelperSlots;

/* The last requests; see call_log.c. */
typedef struct SwrCallSlot
{
	dsa_pointer entry;
	uint64 key_hash;
} SwrCallSlot;

typedef struct SwrCallLog
{
	LWLock lock;
	uint64 count; /* of all calls so far */
	uint64 erasures;
	dsa_pointer slots; /* SWR_LOGGED_CALLS of SwrCallSlot, from the first call on */
} SwrCallLog;

typedef struct SwrDatabase
{
	Oid oid;

	/* Protected by the root's lock. */
	dsa_pointer next;
	int failed_starts;

	SwrRegistry registry;
	SwrPendingSignals signals;
	SwrMailbox mailbox;
	SwrProbeSlot probe;
	SwrHelperSlots helpers;
	SwrSourceStates sources;
	SwrAccountStates accounts;
	SwrCallLog calls;
	ConditionVariable waiters[SWR_WAITER_BUCKETS]; /* see waiters.c */
} SwrDatabase;

typedef struct SwrRoot
{
	LWLock lock;
	int tranche;
	dsa_handle area;
	dsa_pointer databases;
	dsa_pointer hints;
	pg_atomic_uint64 next_id;	   /* for claims, and for runs of the worker */
	pg_atomic_uint64 starved_at;   /* when a database last found no worker slot */
	pg_atomic_uint64 exhausted_at; /* when an allocation last found no room */
} SwrRoot;

#endif
