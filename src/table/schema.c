/*
 * schema.c
 *	  Finding and opening the extension's tables.
 *
 * A table's OID and the positions of its columns are remembered until its relcache entry is
 * invalidated, and its lock until the transaction or a subtransaction ends. So opening a table for
 * every key costs one hash lookup.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "table/schema.h"

#define COLUMNS(list) ((const SwrColumn[]){list(SWR_COLUMN_DESCRIPTION){}})

/* Of the tables that the worker writes, only swr.secrets has triggers and checks of its own. */
constexpr int SECRETS_TRIGGERS = 2;
constexpr int SECRETS_CHECKS = 2;

typedef struct Table
{
	const char *name;
	const SwrColumn *columns;
	int required; /* so many of them, from the first, are needed for a write; 0 for all */
	const char *order_index; /* gives a source's rows in the order in which they are due */

	Oid oid;
	Oid order_index_oid;
	bool locked;
	bool mapped;
	SwrMapping mapping;
} Table;

static Table tables[SWR_TABLES] = {
	[SWR_SOURCES] = {.name = "sources", .columns = (const SwrColumn[]){{"name", TEXTOID}, {}}},
	[SWR_GRANTS] = {.name = "grants", .columns = COLUMNS(SWR_GRANT_COLUMNS)},
	[SWR_BUDGETS] = {.name = "budgets", .columns = COLUMNS(SWR_BUDGET_COLUMNS)},
	[SWR_OAUTH2_CLIENTS] = {.name = "oauth2_clients", .columns = COLUMNS(SWR_CLIENT_COLUMNS)},
	[SWR_MIRRORS] = {.name = "mirrors", .columns = COLUMNS(SWR_MIRROR_COLUMNS)},
	[SWR_DELEGATIONS] = {.name = "delegations", .columns = COLUMNS(SWR_DELEGATION_COLUMNS)},
	[SWR_SECRETS] = {.name = "secrets", .columns = COLUMNS(SWR_SECRET_COLUMNS)},
	[SWR_BUDGET_USAGE] = {.name = "budget_usage", .columns = COLUMNS(SWR_USAGE_COLUMNS)},
	[SWR_DAILY_USAGE] = {.name = "usage", .columns = COLUMNS(SWR_DAILY_COLUMNS)},
	[SWR_SNAPSHOTS] = {.name = "snapshots",
					   .columns = COLUMNS(SWR_SNAPSHOT_COLUMNS),
					   .required = SWR_SNAPSHOT_FETCHED_AT + 1},
	[SWR_QUEUE] = {.name = "refresh_queue",
				   .columns = COLUMNS(SWR_QUEUE_COLUMNS),
				   .required = SWR_QUEUE_TAKEN_BY + 1,
				   .order_index = "refresh_queue_order"},
	[SWR_PINS] = {.name = "pins", .columns = COLUMNS(SWR_PIN_COLUMNS), .order_index = "pins_order"},
	[SWR_THROTTLES] = {.name = "throttles", .columns = COLUMNS(SWR_THROTTLE_COLUMNS)}};

static uint64 generation = 1;
static uint64 layout_generation = 1;

static void
invalidate([[maybe_unused]] Datum arg, Oid oid)
{
	for (Table *table = tables; table < tables + SWR_TABLES; table++)
		if (!OidIsValid(oid) || oid == table->oid)
		{
			table->oid = InvalidOid;
			table->order_index_oid = InvalidOid;
			table->mapped = false;
			layout_generation++;
			table->locked = false;
			generation += table == &tables[SWR_SOURCES];
		}
}

void
swr_schema_init(void)
{
	CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
}

void
swr_schema_forget_locks(void)
{
	for (int i = 0; i < SWR_TABLES; i++)
		tables[i].locked = false;
}

/* The worker must ask this first: without the extension, anybody may own a schema named swr. */
bool
swr_schema_is_installed(void)
{
	return OidIsValid(tables[SWR_SOURCES].oid) || OidIsValid(get_extension_oid("swr", true));
}

static Oid
find_relation(const char *name)
{
	Oid oid = get_relname_relid(name, get_namespace_oid("swr", false));

	if (!OidIsValid(oid))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation \"swr.%s\" does not exist", name)));
	return oid;
}

/*
 * Returns the table's OID, or InvalidOid if it would have to wait and may not.  Taking a lock
 * accepts invalidations, which may reveal that the table has been dropped or replaced.
 */
static Oid
lock_table(Table *table, bool wait)
{
	while (!table->locked)
	{
		Oid oid = OidIsValid(table->oid) ? table->oid : find_relation(table->name);

		table->oid = oid;
		if (wait)
			LockRelationOid(oid, AccessShareLock);
		else if (!ConditionalLockRelationOid(oid, AccessShareLock))
			return InvalidOid;
		if (!OidIsValid(table->oid))
			table->oid = find_relation(table->name);
		table->locked = table->oid == oid;
	}
	return table->oid;
}

/* Returns false if DDL, even CREATE INDEX, has one of the tables locked or is waiting to. */
bool
swr_schema_try_lock_all(void)
{
	for (int i = 0; i < SWR_TABLES; i++)
	{
		Oid oid = lock_table(&tables[i], false);

		if (!OidIsValid(oid) ||
			(i >= SWR_SECRETS && !ConditionalLockRelationOid(oid, RowExclusiveLock)))
			return false;
	}
	return true;
}

Oid
swr_schema_oid(SwrTable table)
{
	return lock_table(&tables[table], true);
}

/* Rows are read from the heap, through the primary key, and their keys from the first attribute. */
static void
map_table(Table *table, Relation rel)
{
	table->mapping = swr_mapping_build(RelationGetDescr(rel), table->columns);
	if (rel->rd_tableam != GetHeapamTableAmRoutine() || !OidIsValid(swr_compat_primary_key(rel)) ||
		table->mapping.attributes[SWR_KEY_COLUMN] != 1)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("table \"swr.%s\" has been altered, and swr cannot use it", table->name),
				 errdetail("It must be a heap table with its original primary key.")));

	/* An invalidation that has come since the table was locked also forgot its OID. */
	table->mapped = table->locked;
}

/* Returns where swr's columns are in a table that is open. */
const SwrMapping *
swr_schema_mapping(SwrTable table, Relation rel)
{
	if (unlikely(!tables[table].mapped))
		map_table(&tables[table], rel);
	return &tables[table].mapping;
}

/* A row can be read with any column missing, but writing it without these would lose data. */
void
swr_schema_check_writable(SwrTable table, Relation rel)
{
	const SwrMapping *mapping = swr_schema_mapping(table, rel);
	int required = tables[table].required != 0 ? tables[table].required : mapping->count;

	for (int i = 0; i < required && mapping->missing != NULL; i++)
		if (mapping->attributes[i] == InvalidAttrNumber)
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("table \"swr.%s\" has been altered, and swr cannot write it",
							tables[table].name),
					 errdetail("Its column \"%s\" has been dropped, renamed or given another type.",
							   tables[table].columns[i].name)));
}

Relation
swr_schema_open(SwrTable table)
{
	Relation rel = table_open(swr_schema_oid(table), NoLock);

	swr_schema_mapping(table, rel);
	return rel;
}

Oid
swr_schema_order_index(SwrTable table)
{
	Oid oid = tables[table].order_index_oid;

	/* REINDEX CONCURRENTLY gives the index another OID, and invalidates its table. */
	if (!OidIsValid(oid))
	{
		oid = find_relation(tables[table].order_index);
		tables[table].order_index_oid = oid;
	}
	return oid;
}

const SwrColumn *
swr_schema_columns(SwrTable table)
{
	return tables[table].columns;
}

const char *
swr_schema_name(SwrTable table)
{
	return tables[table].name;
}

/* Changes whenever the relcache entry of swr.sources is invalidated, once that has been opened. */
uint64
swr_schema_generation(void)
{
	return generation;
}

/* The same for any of the tables. */
uint64
swr_schema_layout_generation(void)
{
	return layout_generation;
}

bool
swr_schema_has_user_triggers(SwrTable table)
{
	Relation rel = swr_schema_open(table);
	int own = table == SWR_SECRETS ? SECRETS_TRIGGERS : 0;
	bool has_triggers = rel->trigdesc != NULL && rel->trigdesc->numtriggers > own;

	Assert(table >= SWR_SECRETS);
	swr_schema_close(rel);
	return has_triggers;
}

/*
 * Whether a write may run a user's code: a trigger, a constraint, a default or an index's
 * expression.
 */
bool
swr_schema_has_user_code(SwrTable table)
{
	Relation rel = swr_schema_open(table);
	int own_checks = table == SWR_SECRETS ? SECRETS_CHECKS : 0;
	int own_indexes = table == SWR_SECRETS || tables[table].order_index != NULL ? 2 : 1;
	bool has_code = swr_schema_mapping(table, rel)->extra != InvalidAttrNumber ||
					rel->rd_rel->relchecks > own_checks ||
					list_length(RelationGetIndexList(rel)) > own_indexes;

	swr_schema_close(rel);
	return has_code || swr_schema_has_user_triggers(table);
}
