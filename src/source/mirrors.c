/*
 * mirrors.c
 *	  Rows of swr.mirrors.
 *
 * They are few, and are changed only under the exclusive lock on their source's name, or to end or
 * mark a mirror.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/syscache.h"

#include "source/extension.h"
#include "source/grant.h"
#include "source/mirrors.h"
#include "table/write.h"

SwrMirror *
swr_mirrors_decode(const SwrRow *row)
{
	const SwrValues *values = &row->values;
	SwrMirror *mirror = palloc(sizeof(SwrMirror));

	*mirror = (SwrMirror){swr_row_get_string(values, SWR_MIRROR_SOURCE),
						  (Oid) swr_row_get_int(values, SWR_MIRROR_TARGET),
						  swr_row_get_copy(values, SWR_MIRROR_PATHS),
						  swr_row_get_copy(values, SWR_MIRROR_ITEMS),
						  (Oid) swr_row_get_int(values, SWR_MIRROR_GRANTED_TO),
						  swr_row_get_time(values, SWR_MIRROR_REFUSED_AT),
						  NULL};
	return mirror;
}

/* Returns the mirrors of the source with this name, or all of them for NULL. */
List *
swr_mirrors_read(const char *source)
{
	List *mirrors = NIL;
	SwrScan scan;
	SwrRow row;

	if (!swr_extension_has_version())
		return NIL;
	swr_scan_begin_configuration(&scan, SWR_MIRRORS, source);
	while (swr_scan_next_row(&scan, &row))
		mirrors = lappend(mirrors, swr_mirrors_decode(&row));
	swr_scan_end(&scan);
	return mirrors;
}

/* The same, from the cache.  A read has no need of them, so they are not loaded with the source. */
List *
swr_mirrors_of(const SwrSource *source)
{
	if (unlikely(!source->has_loaded_mirrors))
	{
		SwrSource *cached = unconstify(SwrSource *, source);
		MemoryContext caller = MemoryContextSwitchTo(source->context);

		cached->mirrors = swr_mirrors_read(source->name);
		cached->has_loaded_mirrors = true;
		MemoryContextSwitchTo(caller);
	}
	return source->mirrors;
}

static bool
find_row(Oid target, SwrRow *row)
{
	SwrScan scan;

	swr_scan_begin_configuration(&scan, SWR_MIRRORS, NULL);
	while (swr_scan_next_row(&scan, row) &&
		   (Oid) swr_row_get_int(&row->values, SWR_MIRROR_TARGET) != target)
		continue;
	swr_scan_end(&scan);
	return row->tuple != NULL;
}

/* Returns NULL if the table is no mirror. */
SwrMirror *
swr_mirrors_find(Oid target)
{
	SwrRow row;

	return find_row(target, &row) ? swr_mirrors_decode(&row) : NULL;
}

static void
begin_write(SwrWriter *writer, Oid target, SwrRow *row)
{
	swr_write_begin(writer, SWR_WRITE_WAIT);
	while (find_row(target, row) && swr_write_lock(writer, SWR_MIRRORS, NULL, row) != SWR_LOCKED)
		CHECK_FOR_INTERRUPTS();
}

void
swr_mirrors_save(const SwrMirror *mirror)
{
	SwrKey source = swr_key_from_string(mirror->source);
	SwrWriter writer;
	SwrValues values;
	SwrRow row;

	begin_write(&writer, mirror->target, &row);
	values = swr_row_draft(&row);
	swr_row_set_string(&values, SWR_MIRROR_SOURCE, mirror->source);
	swr_row_set(&values, SWR_MIRROR_TARGET, ObjectIdGetDatum(mirror->target));
	swr_row_set_pointer(&values, SWR_MIRROR_PATHS, mirror->paths);
	swr_row_set_pointer(&values, SWR_MIRROR_ITEMS, mirror->items);
	swr_row_set(&values, SWR_MIRROR_GRANTED_TO, ObjectIdGetDatum(mirror->granted_to));
	swr_row_set_time(&values, SWR_MIRROR_REFUSED_AT, mirror->refused_at);
	swr_write_save(&writer, SWR_MIRRORS, &source, &row, &values);
	swr_write_end(&writer);
}

void
swr_mirrors_delete(Oid target)
{
	SwrWriter writer;
	SwrRow row;

	begin_write(&writer, target, &row);
	if (row.tuple != NULL)
	{
		SwrKey source = swr_key_from_datum(row.values.datums[SWR_MIRROR_SOURCE]);

		swr_write_delete(&writer, SWR_MIRRORS, &source, &row);
	}
	swr_write_end(&writer);
}

/* Returns the owner of a table, or InvalidOid if there is no such table. */
Oid
swr_mirrors_owner(Oid target)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(target));
	Oid owner;

	if (tuple == NULL)
		return InvalidOid;
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

/*
 * A mirror lasts while its table does, and its creator or the table's owner may write the source.
 */
bool
swr_mirrors_is_granted(const SwrMirror *mirror)
{
	Oid owner = swr_mirrors_owner(mirror->target);

	return OidIsValid(owner) &&
		   (swr_grant_held_by(mirror->source, mirror->granted_to) == SWR_PRIVILEGE_WRITE ||
			swr_grant_held_by(mirror->source, owner) == SWR_PRIVILEGE_WRITE);
}
