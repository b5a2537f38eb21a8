/*
 * spool.c
 *	  Collecting a body, or the headers before it, in memory or, once it is large, in a file.
 *
 * Pausing downloads for lack of memory would not do, since libcurl then buffers those that share a
 * connection, and a slow one would hold up the rest. Nothing here raises an error, because
 * libcurl's callbacks use it.
 */
#include "postgres.h"

#include <unistd.h>

#include "http/spool.h"

/* While all buffers together take more than this, only the smallest bodies stay in memory. */
constexpr int64 ALL_BUFFERS = 64 * 1024 * 1024;
constexpr int64 KEPT_BUFFER = 16 * 1024;

static int64 all_buffers = 0;

static void
free_buffer(SwrSpool *spool)
{
	free(spool->buffer);
	all_buffers -= spool->size;
	spool->buffer = NULL;
	spool->size = 0;
}

/* Returns whether the buffer now has room for so many bytes, and a terminator. */
static bool
make_room(SwrSpool *spool, int64 len)
{
	int64 size = Min(Max(len + 1, spool->size * 2), SWR_SMALL_BODY + 1);
	char *moved;

	if (len < spool->size)
		return true;
	if (len > SWR_SMALL_BODY || (size > KEPT_BUFFER && all_buffers > ALL_BUFFERS))
		return false;
	moved = realloc(spool->buffer, size);
	if (moved == NULL)
		return false;
	all_buffers += size - spool->size;
	spool->buffer = moved;
	spool->size = size;
	return true;
}

static bool
move_to_file(SwrSpool *spool)
{
	spool->fd = swr_file_create(&spool->file);
	if (spool->fd < 0 || !swr_file_write(spool->fd, spool->buffer, spool->len))
		return false;
	free_buffer(spool);
	return true;
}

bool
swr_spool_append(SwrSpool *spool, const char *bytes, size_t count)
{
	if (spool->file == 0 && make_room(spool, spool->len + (int64) count))
	{
		memcpy(spool->buffer + spool->len, bytes, count);
		spool->buffer[spool->len + count] = '\0';
	}
	else if ((spool->file == 0 && !move_to_file(spool)) || !swr_file_write(spool->fd, bytes, count))
	{
		spool->failure = errno;
		return false;
	}
	spool->len += (int64) count;
	return true;
}

/* Bytes in memory are terminated.  They, or the file, last until the spool is cleared. */
SwrBlob
swr_spool_blob(const SwrSpool *spool)
{
	if (spool->file != 0)
		return (SwrBlob){.file = spool->file, .len = spool->len};
	return swr_file_blob(spool->len > 0 ? spool->buffer : "", spool->len);
}

void
swr_spool_clear(SwrSpool *spool)
{
	if (spool->file != 0)
		close(spool->fd);
	swr_file_remove(spool->file);
	if (spool->size > KEPT_BUFFER)
		free_buffer(spool);
	*spool = (SwrSpool){.buffer = spool->buffer, .size = spool->size};
}
