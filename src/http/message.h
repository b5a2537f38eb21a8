/*
 * message.h
 *	  A request, as it is to be sent.
 */
#ifndef SWR_MESSAGE_H
#define SWR_MESSAGE_H

#include "nodes/pg_list.h"

#include "base/fair.h"
#include "rules/host.h"

/* How to reach a server.  Each is NULL if it is not set. */
typedef struct SwrRoute
{
	const char *proxy;
	const char *ca_file;
	const char *client_cert;
	const char *client_key;
	List *hosts; /* of SwrHosts: an address must be public, or listed in each */
} SwrRoute;

/* A request that is complete, with any secrets in it. */
typedef struct SwrRequest
{
	const char *method;
	char *url;
	List *headers; /* of lines, as libcurl takes them */
	char *body;	   /* NULL for a GET */
	SwrRoute route;
	bool new_connection;
	bool skips_decoding; /* the body is taken as it is, whatever its Content-Encoding */
	int64 timeout;
	int64 connect_timeout; /* 0 for the same */
	int64 max_bytes;
	int64 *sent;				  /* a count that rises when a connection takes the request */
	SwrVirtualTime *virtual_time; /* its source's, which must last for ever */
} SwrRequest;

/* One request on the wire, and its response. */
typedef struct SwrTransfer SwrTransfer;

#endif
