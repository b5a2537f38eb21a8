/*
 * schema.h
 *	  Finding and opening the extension's tables.
 */
#ifndef SWR_SCHEMA_H
#define SWR_SCHEMA_H

#include "utils/rel.h"

#include "base/compat.h"
#include "table/columns.h"
#include "table/mapping.h"

typedef enum SwrTable
{
	SWR_SOURCES,
	SWR_GRANTS,
	SWR_BUDGETS,
	SWR_OAUTH2_CLIENTS,
	SWR_MIRRORS,
	SWR_DELEGATIONS,
	/* The worker writes the rest.  The primary key of each starts with its first column, a text. */
	SWR_SECRETS,
	SWR_BUDGET_USAGE,
	SWR_DAILY_USAGE,
	/* In these, the key starts with the name of a source and a colon. */
	SWR_SNAPSHOTS,
	SWR_QUEUE,
	SWR_PINS,
	SWR_THROTTLES,
	SWR_TABLES
} SwrTable;

extern void swr_schema_init(void);
extern bool swr_schema_is_installed(void);
[[nodiscard]] extern bool swr_schema_try_lock_all(void);
extern void swr_schema_forget_locks(void);
extern Relation swr_schema_open(SwrTable table);
extern const SwrMapping *swr_schema_mapping(SwrTable table, Relation rel);
extern void swr_schema_check_writable(SwrTable table, Relation rel);
extern Oid swr_schema_oid(SwrTable table);
extern Oid swr_schema_order_index(SwrTable table);
extern const SwrColumn *swr_schema_columns(SwrTable table);
extern const char *swr_schema_name(SwrTable table);
extern uint64 swr_schema_generation(void);
extern uint64 swr_schema_layout_generation(void);
extern bool swr_schema_has_user_triggers(SwrTable table);
extern bool swr_schema_has_user_code(SwrTable table);

/* The lock is kept until the transaction ends. */
static inline void
swr_schema_close(Relation rel)
{
	RelationClose(rel);
}

/* Makes a row of a tuple, which is NULL if there is none.  Returns whether there is one. */
static inline bool
swr_schema_read(SwrTable table, Relation rel, HeapTuple tuple, SwrRow *row)
{
	row->tuple = tuple;
	if (tuple != NULL)
		swr_mapping_read(swr_schema_mapping(table, rel), RelationGetDescr(rel), tuple,
						 &row->values);

	return tuple != NULL;
}

#endif
