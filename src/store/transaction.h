/*
 * transaction.h
 *	  The transactions of the worker and its helpers.
 */
#ifndef SWR_TRANSACTION_H
#define SWR_TRANSACTION_H

#include "base/catch.h"
#include "table/write.h"

typedef void (*SwrWriteAction)(SwrWriter *writer, void *item);
typedef void (*SwrErrorAction)(void *item, const ErrorData *error);

/* How swr_transaction_write_all writes each of its items. */
typedef struct SwrWriteMethod
{
	int flags; /* of the writer */
	SwrWriteAction write;
	SwrAction committed;
	SwrErrorAction failed;

	/* Where a write may run users' code, these give its time limit, and are told what it took. */
	int64 (*limit)(const void *item);
	void (*timed)(void *item, int64 duration);

	/*
	 * Returns how many items from this one on go to a source's mirrors together; 0 if it has none.
	 */
	int (*group_size)(const List *items, int first);
} SwrWriteMethod;

/* One kind of the worker's own records, and how writing it has fared. */
typedef struct SwrBookkeeping
{
	const char *name;
	SwrTable table;
	SwrWriteAction write;
	SwrMoment failing_since;
	SwrMoment as_replica_until;
} SwrBookkeeping;

extern void swr_transaction_be_patient(void);
extern bool swr_transaction_try(SwrAction action, void *arg);
extern bool swr_transaction_write_bookkeeping(SwrBookkeeping *kind, void *arg);
extern void swr_transaction_write_all(const SwrWriteMethod *method, List *items, SwrMoment until);
extern List *swr_transaction_for_each(List *items, SwrAction action, SwrErrorAction failed,
									  SwrMoment until);

extern bool swr_transaction_is_transient(const ErrorData *error);
extern bool swr_transaction_is_overrun(const ErrorData *error);
extern bool swr_transaction_is_notify_error(const ErrorData *error);
extern const char *swr_transaction_describe(const ErrorData *error);
extern void swr_transaction_log_text(const char *text);
extern void swr_transaction_log(const ErrorData *error);

extern void swr_transaction_forget_error(void);
extern void swr_transaction_forget_old_error(SwrMoment now);

extern SwrMoment swr_transaction_blocked_until(void);
extern bool swr_transaction_is_unavailable(void);
extern bool swr_transaction_is_mismatched(void);

#endif
