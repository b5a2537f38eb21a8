/*
 * spool.h
 *	  Collecting a body, or the headers before it, in memory or, once it is large, in a file.
 */
#ifndef SWR_SPOOL_H
#define SWR_SPOOL_H

#include "base/file.h"

/* No larger body is kept in memory. */
constexpr int64 SWR_SMALL_BODY = 128 * 1024;

typedef struct SwrSpool
{
	char *buffer;
	int64 size; /* of the buffer */
	int64 len;
	SwrFile file; /* 0 while the bytes are in the buffer */
	int fd;
	int failure; /* the errno that has stopped it, or 0 */
} SwrSpool;

[[nodiscard]] extern bool swr_spool_append(SwrSpool *spool, const char *bytes, size_t count);
extern SwrBlob swr_spool_blob(const SwrSpool *spool);
extern void swr_spool_clear(SwrSpool *spool);

#endif
