/*
 * handle.h
 *	  Setting the options of libcurl's handles.
 */
#ifndef SWR_HANDLE_H
#define SWR_HANDLE_H

#include "http/curl.h"
#include "http/message.h"

extern void swr_handle_require(bool succeeded);
extern bool swr_handle_can_pause(void);
extern CURLM *swr_handle_create_multi(int capacity);
extern void swr_handle_reset(CURL *easy);
extern bool swr_handle_set_request(CURL *easy, const SwrRequest *request);

#endif
