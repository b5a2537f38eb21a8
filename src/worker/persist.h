/*
 * persist.h
 *	  The completion of a refresh: getting its outcomes into the tables.
 */
#ifndef SWR_PERSIST_H
#define SWR_PERSIST_H

#include "fetch/job.h"
#include "worker/writes.h"

extern const SwrCompletion swr_persist_completion;

extern void swr_persist_rejected_claim(const SwrWrite *claim);

#endif
