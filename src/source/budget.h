/*
 * budget.h
 *	  swr.budgets and swr.budget_usage.
 */
#ifndef SWR_BUDGET_H
#define SWR_BUDGET_H

#include "source/source.h"
#include "table/write.h"

typedef struct SwrBalance
{
	int64 left;			   /* PG_INT64_MAX without a budget */
	TimestampTz renews_at; /* if nothing is left; SWR_NEVER if only an administrator can help */
} SwrBalance;

extern List *swr_budget_load(const char *name);
extern char *swr_budget_missing(const SwrSource *source);
extern SwrBalance swr_budget_balance(const SwrSource *source, TimestampTz now);
[[nodiscard]] extern bool swr_budget_spend(SwrWriter *writer, const SwrSource *source,
										   TimestampTz now);

#endif
