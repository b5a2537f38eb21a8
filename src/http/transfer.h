/*
 * transfer.h
 *	  Sending a request, and collecting its response.
 */
#ifndef SWR_TRANSFER_H
#define SWR_TRANSFER_H

#include "http/message.h"
#include "http/response.h"

extern void swr_transfer_init(void);
extern int swr_transfer_capacity(void);
extern SwrTransfer *swr_transfer_send(const SwrRequest *request, void *owner);
extern int64 swr_transfer_waited(const SwrTransfer *transfer);
extern SwrResponse swr_transfer_response(SwrTransfer *transfer);
extern void swr_transfer_release(SwrTransfer *transfer);

#endif
