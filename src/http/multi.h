/*
 * multi.h
 *	  Driving all transfers at once, so that those of one source hold up no others.
 */
#ifndef SWR_MULTI_H
#define SWR_MULTI_H

#include "nodes/pg_list.h"

#include "base/clock.h"
#include "http/message.h"

extern void swr_multi_init(int capacity);
extern void swr_multi_add(SwrTransfer *transfer, int capacity);
extern bool swr_multi_holds_back(SwrTransfer *transfer);
extern void swr_multi_wait(SwrMoment until);
extern List *swr_multi_advance(void);

#endif
