/*
 * area.h
 *	  Creating and finding swr's shared memory.
 */
#ifndef SWR_AREA_H
#define SWR_AREA_H

#include "miscadmin.h"

#include "base/catch.h"
#include "shmem/layout.h"

/*
 * The first two are set by swr_area_attach, and the others by swr_area_database if there is room.
 */
extern SwrRoot *swr_root;
extern dsa_area *swr_area;
extern pg_atomic_uint64 *swr_hints;
extern SwrDatabase *swr_my_database;

extern void swr_area_reserve(void);
extern void swr_area_attach(void);
extern bool swr_area_has_other_version(void);
extern SwrDatabase *swr_area_open_database(void);
extern bool swr_area_try(SwrAction allocate, void *arg);
extern void swr_area_go_private(void);
extern bool swr_area_is_private(void);
extern bool swr_area_is_exhausted(void);
extern bool swr_area_try_again(void);
extern SwrDatabase *swr_area_find_database(Oid oid);
extern bool swr_area_count_start(Oid oid, bool failed);
extern void swr_area_drop_databases(void);

static inline SwrDatabase *
swr_area_database(void)
{
	if (unlikely(swr_my_database == NULL))
		swr_my_database = swr_area_open_database();
	return swr_my_database;
}

static inline void *
swr_area_address(dsa_pointer pointer)
{
	return dsa_get_address(swr_area, pointer);
}

/* Returns a number that has not been returned before, even before a restart. */
static inline int64
swr_area_next_id(void)
{
	return (int64) pg_atomic_fetch_add_u64(&swr_root->next_id, 1);
}

#endif
