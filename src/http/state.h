/*
 * state.h
 *	  The state of a transfer, which only this folder may look at.
 */
#ifndef SWR_HTTP_STATE_H
#define SWR_HTTP_STATE_H

#include "lib/ilist.h"

#include "base/clock.h"
#include "http/curl.h"
#include "http/message.h"
#include "http/spool.h"

struct SwrTransfer
{
	CURL *easy;
	void *owner;
	dlist_node node; /* among the idle, or in one of the lists of multi.c */
	const SwrRequest *request;
	SwrVirtualTime *virtual_time; /* the same for all the transfers of a source */
	SwrMoment added_at;
	SwrMoment sent_at;
	SwrMoment ended_at;
	int64 waited;		 /* the time that counts towards its timeout */
	bool has_progressed; /* since that was last added to */
	bool is_resting;
	SwrMoment rested_at; /* nothing had come for it since then when it was put to rest */
	bool is_held_back;	 /* libcurl has bytes of its body that it was not able to deliver */
	bool customized;	 /* options are set that the next request must not inherit */
	int sends;
	bool was_refused; /* an address was not allowed */
	bool has_socket;
	CURLcode result;
	bool too_large;
	bool is_encoded;   /* it has a Content-Encoding */
	SwrMoment overran; /* the end of the last slice that it has been expanded past */

	size_t header_bytes;
	int header_lines;
	SwrSpool head; /* the lines of its headers */
	SwrSpool body;
	char error[CURL_ERROR_SIZE];
};

#endif
