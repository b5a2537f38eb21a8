/*
 * write.h
 *	  Locking and changing rows.
 */
#ifndef SWR_WRITE_H
#define SWR_WRITE_H

#include "nodes/execnodes.h"

#include "table/scan.h"

/* The writer waits for row locks.  Without this it skips locked rows. */
constexpr int SWR_WRITE_WAIT = 0x01;
/* It writes for an SQL caller, whose isolation level applies, and who may race others to insert. */
constexpr int SWR_WRITE_FOR_CALLER = 0x02;
/* It fires only the triggers that logical replication would, for when the others have refused. */
constexpr int SWR_WRITE_AS_REPLICA = 0x04;

/* A table that a writer has opened. */
typedef struct SwrTarget
{
	ResultRelInfo *info;
	TupleTableSlot *old_slot;
	TupleTableSlot *new_slot;
} SwrTarget;

/* A run of writes.  If an error ends it, the transaction's abort cleans up. */
typedef struct SwrWriter
{
	int flags;
	EState *estate;
	SwrTarget targets[SWR_TABLES];
	uint32 measured; /* bit t: table t has been asked whether it is empty */
	uint32 empty;	 /* bit t: and it was */
	Oid caller;
	int caller_context;
	int guc_level; /* 0 until it has changed a setting */

	/* Writes that follow from its own and are still to be made, and what makes them at its end. */
	void *pending;
	void (*finish)(struct SwrWriter *writer);
} SwrWriter;

typedef enum SwrLocking
{
	SWR_LOCKED,	 /* or absent, and free to be inserted */
	SWR_CHANGED, /* there is a newer version, which must be looked up */
	SWR_BUSY	 /* another transaction has it */
} SwrLocking;

extern void swr_write_begin(SwrWriter *writer, int flags);
extern void swr_write_end(SwrWriter *writer);
extern void swr_write_fire_deferred_triggers(Relation rel);
extern bool swr_write_is_under_way(void);
extern void swr_write_forget_writers(void);
extern SwrLocking swr_write_lock(SwrWriter *writer, SwrTable table, const SwrKey *key,
								 const SwrRow *row);
extern bool swr_write_find_locked(SwrWriter *writer, SwrTable table, const SwrKey *key,
								  SwrRow *row);
extern bool swr_write_save(SwrWriter *writer, SwrTable table, const SwrKey *key, const SwrRow *row,
						   SwrValues *values);
extern void swr_write_delete(SwrWriter *writer, SwrTable table, const SwrKey *key,
							 const SwrRow *row);
extern bool swr_write_is_empty(SwrWriter *writer, SwrTable table);
extern bool swr_write_is_written_here(SwrTable table, const SwrKey *key, const SwrRow *row);
extern TransactionId swr_write_own_xid(HeapTuple tuple);
extern bool swr_write_looks_busy(const SwrRow *row);

#endif
