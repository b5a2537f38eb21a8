/*
 * statement.h
 *	  Changing one row with a real SQL statement.
 */
#ifndef SWR_STATEMENT_H
#define SWR_STATEMENT_H

#include "executor/spi.h"

#include "base/key.h"
#include "table/schema.h"

extern bool swr_statement_insert(SwrTable table, Relation rel, const SwrKey *key,
								 const SwrValues *values, bool may_race);
extern void swr_statement_update(SwrTable table, Relation rel, const SwrRow *row,
								 const SwrValues *values);
extern void swr_statement_delete(SwrTable table, Relation rel, const SwrRow *row);
extern int swr_statement_execute(SPIPlanPtr plan, Datum *datums, const char *nulls,
								 bool fires_triggers);
extern bool swr_statement_any_prepared(void);

#endif
