/*
 * access.h
 *	  From a caller's key and audience to a source that it may use.
 */
#ifndef SWR_ACCESS_H
#define SWR_ACCESS_H

#include "source/cache.h"

[[noreturn]] extern void swr_access_refuse(const char *source, SwrPrivilege needed);
extern SwrSource *swr_access_source(SwrSpan name, SwrPrivilege needed);
extern SwrSource *swr_access_key(const SwrKey *key, SwrPrivilege needed);
extern const SwrAudience *swr_access_audience(const SwrSource *source, const text *name);
extern void swr_access_check_id(const SwrSource *source, const SwrKey *key);
extern void swr_access_resume_worker(void);
extern void swr_access_begin_write(const char *function);
extern int swr_access_texts(Datum array, Datum **elements, bool **nulls);

#endif
