/*
 * mirror.h
 *	  Keeping mirrors in step with the snapshots.
 */
#ifndef SWR_MIRROR_MIRROR_H
#define SWR_MIRROR_MIRROR_H

#include "utils/tuplestore.h"

#include "source/mirrors.h"
#include "table/write.h"

/* The message of an error that a mirror has caused starts with this, its table and a colon. */
#define SWR_MIRROR_BLAME "mirror "

extern void swr_mirror_check(SwrMirror *mirror, const SwrSource *source);
[[nodiscard]] extern bool swr_mirror_try_lock(const SwrSource *source);
extern void swr_mirror_follow(SwrWriter *writer, const SwrSource *source, List *mirrors,
							  const SwrKey *key, Datum payload, TimestampTz fetched_at);
extern void swr_mirror_remove_or_mark(const SwrSource *source, const SwrKey *key, bool tries);
extern void swr_mirror_keep_only(SwrMirror *mirror, Tuplestorestate *keys);
extern void swr_mirror_empty_and_end(const char *source);
extern int swr_mirror_blame_length(const char *message);

#endif
