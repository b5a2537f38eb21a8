/*
 * extension.c
 *	  Whether the SQL objects in this database are those that the library expects.
 *
 * They differ from the installation of a new library until ALTER EXTENSION swr UPDATE.  Stored
 * answers are served meanwhile, but nothing is refreshed.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "shmem/area.h"
#include "source/extension.h"
#include "source/options.h"
#include "table/schema.h"

constexpr uint32 ALL_TABLES = PG_UINT32_MAX;

static char *
installed_version(void)
{
	Relation rel = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool null;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("swr"));
	scan = systable_beginscan(rel, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (tuple != NULL)
		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(rel), &null));
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return version;
}

/* Describes a column of swr's that one of these tables lacks; NULL if there is none. */
static char *
missing_column(uint32 tables)
{
	for (SwrTable table = 0; table < SWR_TABLES; table++)
		if (tables & (1U << table))
		{
			Relation rel = swr_schema_open(table);
			const char *name = table == SWR_SOURCES ? swr_options_missing_column(rel)
													: swr_schema_mapping(table, rel)->missing;

			swr_schema_close(rel);
			if (name != NULL)
				return psprintf(
					"column \"%s\" of swr.%s has been dropped or changed, so nothing is refreshed until it is restored",
					name, swr_schema_name(table));
		}
	return NULL;
}

/* Whether the extension has the library's version.  This locks none of swr's tables. */
bool
swr_extension_has_version(void)
{
	static uint64 updated_in = 0;
	uint64 generation = swr_schema_generation();

	if (updated_in != generation)
	{
		const char *version = installed_version();

		updated_in = version != NULL && strcmp(version, SWR_VERSION) == 0 ? generation : 0;
	}
	return updated_in != 0;
}

/* "complete_in" remembers a good result until one of the tables changes. */
static bool
is_complete(uint32 tables, uint64 *complete_in)
{
	uint64 generation = swr_schema_layout_generation();

	if (*complete_in != generation && swr_extension_has_version() && missing_column(tables) == NULL)
		*complete_in = generation;
	return *complete_in == generation;
}

/* Whether the extension has the library's version, and all of its columns. */
bool
swr_extension_is_complete(void)
{
	static uint64 complete_in = 0;

	return is_complete(ALL_TABLES, &complete_in);
}

/* The same, as far as a read can tell from the two tables that it has locked anyway. */
bool
swr_extension_seems_complete(void)
{
	static uint64 complete_in = 0;

	return is_complete(1U << SWR_SOURCES | 1U << SWR_SNAPSHOTS, &complete_in);
}

/* Returns what an administrator must do before refreshes resume, or NULL.  Needs a superuser. */
char *
swr_extension_next_step(void)
{
	if (swr_extension_has_version())
		return missing_column(ALL_TABLES);
	return psprintf(
		"swr " SWR_VERSION
		" is installed, but this database has %s, so nothing is refreshed until you %srun ALTER EXTENSION swr UPDATE",
		installed_version(), swr_area_has_other_version() ? "restart the server and then " : "");
}
