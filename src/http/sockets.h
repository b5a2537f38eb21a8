/*
 * sockets.h
 *	  Waiting for libcurl's sockets, its timer and the latch at once.
 */
#ifndef SWR_SOCKETS_H
#define SWR_SOCKETS_H

#include "base/clock.h"
#include "base/fair.h"
#include "http/curl.h"

extern void swr_sockets_attach(CURLM *multi, SwrVirtualTime *(*time_of)(CURL *easy));
extern void swr_sockets_wait(SwrMoment until);
extern bool swr_sockets_act(CURLM *multi, SwrMoment until);

#endif
