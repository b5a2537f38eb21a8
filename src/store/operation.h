/*
 * operation.h
 *	  The writes that the worker makes for one key, in a form that a helper can make instead.
 */
#ifndef SWR_OPERATION_H
#define SWR_OPERATION_H

#include "shmem/mailbox.h"
#include "store/outcome.h"

typedef enum SwrOperationKind
{
	SWR_OPERATION_CLAIM,		 /* of a demand */
	SWR_OPERATION_PIN,			 /* claims a pinned key, if it is due */
	SWR_OPERATION_SWEEP,		 /* clears a row */
	SWR_OPERATION_OUTCOME,		 /* stores one */
	SWR_OPERATION_REJECTED_CLAIM /* records that the table has rejected a claim */
} SwrOperationKind;

typedef enum SwrOperationEnd
{
	SWR_OPERATION_UNTRIED, /* it has not been run, or is dropped with the extension */
	SWR_OPERATION_COMMITTED,
	SWR_OPERATION_BLOCKED,		 /* by a lock or a cancel, so it may succeed later */
	SWR_OPERATION_OVERRAN,		 /* users' code has run into its time limit */
	SWR_OPERATION_NOTIFY_FAILED, /* the queue of notifications is full */
	SWR_OPERATION_NOTIFY_BLOCKED,
	SWR_OPERATION_REJECTED
} SwrOperationEnd;

typedef struct SwrOperation
{
	SwrOperationKind kind;
	SwrKey key;
	SwrDemand demand;	/* of a CLAIM */
	SwrOutcome outcome; /* of an OUTCOME or a REJECTED_CLAIM */
	bool as_replica;	/* users' triggers have rejected an earlier form of it */
	bool is_silent;		/* it sends no notification */
	int rejections;		/* of a SWEEP, by mirrors */
	int64 limit;		/* of the time for users' code */
	int max_group;		/* so many of its source's may be mirrored together, within one limit */

	/* These are set by swr_operation_run. */
	SwrOperationEnd end;
	SwrStoreResult stored;
	const char *error;
	int64 duration; /* if it may have run users' code, and else 0 */
} SwrOperation;

extern void swr_operation_run(List *operations, SwrMoment until);
extern void swr_operation_write_task(List *operations, SwrFile task);
extern SwrSandboxEnd swr_operation_run_task(SwrFile task, SwrFile result);
extern void swr_operation_take_result(List *operations, SwrFile result);

#endif
