/*
 * mirror.c
 *	  Keeping mirrors in step with the snapshots.
 *
 * A writer collects the records that it changes, and writes them to the mirrors together when it
 * ends, or has collected enough. It holds the locks on their snapshots meanwhile, so two writers
 * cannot reach a mirror in the other order.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "mirror/merge.h"
#include "mirror/mirror.h"
#include "mirror/owner.h"
#include "mirror/rows.h"

constexpr int MAX_RECORDS = 500;
constexpr Size MAX_BYTES = 256 * 1024;

/* Records of one source that its mirrors do not show yet. */
typedef struct Pending
{
	const SwrSource *source;
	List *mirrors;
	MemoryContext context; /* of the records' keys and payloads */
	Size bytes;
	bool has_removal;
	int count;
	SwrRecord records[MAX_RECORDS];
} Pending;

/* A step that concerns some mirrors with one owner, and what an error in it is to be blamed on. */
typedef struct Work
{
	void (*write)(struct Work *work, SwrMirror *mirror);
	List *mirrors;
	Oid owner;
	const Pending *pending;
	const SwrSource *source;
	Tuplestorestate *kept;

	const char *tables; /* the name of the one being written, or of all while their triggers fire */
	const char *column; /* these two are NULL unless they are known */
	const SwrKey *key;
	bool has_payloads; /* an error may quote one */
} Work;

/* The message of a data exception quotes the value, so that goes into the detail. */
static void
run_blaming(SwrAction action, Work *work)
{
	ErrorData *error = swr_catch_any(action, work);

	if (error == NULL)
		return;
	if (work->has_payloads && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
	{
		error->detail = error->message;
		error->message =
			psprintf("a value does not fit (SQLSTATE %s)", unpack_sql_state(error->sqlerrcode));
	}
	error->message = work->column != NULL
						 ? psprintf(SWR_MIRROR_BLAME "%s, column \"%s\": %s", work->tables,
									work->column, error->message)
						 : psprintf(SWR_MIRROR_BLAME "%s: %s", work->tables, error->message);
	if (work->key != NULL && error->hint == NULL)
		error->hint =
			psprintf("The payload is that of key \"%.*s\".", work->key->len, work->key->bytes);
	ReThrowError(error);
}

/* Returns how much of a message names the mirror that has caused the error; 0 if none has. */
int
swr_mirror_blame_length(const char *message)
{
	const char *colon = strncmp(message, SWR_MIRROR_BLAME, strlen(SWR_MIRROR_BLAME)) == 0
							? strstr(message, ": ")
							: NULL;

	return colon != NULL ? (int) (colon - message) + 2 : 0;
}

static void
check_mapping(void *arg)
{
	const Work *work = arg;

	swr_rows_check_variables(swr_layout_of(linitial(work->mirrors)), work->source);
}

/* Raises an error unless the mapping suits the table, which is locked, and the source. */
void
swr_mirror_check(SwrMirror *mirror, const SwrSource *source)
{
	Work work = {.mirrors = list_make1(mirror),
				 .source = source,
				 .tables = swr_layout_table_name(mirror->target)};

	run_blaming(check_mapping, &work);
}

static Datum
keys_of(const Pending *pending)
{
	Datum *keys = palloc(sizeof(Datum) * pending->count);

	for (int i = 0; i < pending->count; i++)
		keys[i] = swr_key_datum(&pending->records[i].key);
	return PointerGetDatum(construct_array(keys, pending->count, TEXTOID, -1, false, TYPALIGN_INT));
}

static void
write_table(Work *work, SwrMirror *mirror)
{
	SwrLayout *layout = swr_layout_of(mirror);
	const Pending *pending = work->pending;
	Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_record = AllocSetContextCreate(caller, "swr record", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(per_record);
	for (const SwrRecord *record = pending->records; record < pending->records + pending->count;
		 record++)
	{
		work->key = &record->key;
		if (record->payload != NULL)
			swr_rows_add(rows, layout, pending->source, record, &work->column);
		MemoryContextReset(per_record);
	}
	MemoryContextSwitchTo(caller);
	work->key = pending->count == 1 ? work->key : NULL;
	swr_merge_rows(layout, keys_of(pending), rows, pending->has_removal || mirror->items != 0);
	tuplestore_end(rows);
}

static void
remove_from_table(Work *work, SwrMirror *mirror)
{
	swr_merge_remove(mirror->target, keys_of(work->pending));
}

static void
prune_table(Work *work, SwrMirror *mirror)
{
	swr_merge_keep_only(mirror->target, work->kept);
}

static void
write_tables(void *arg)
{
	Work *work = arg;
	const char *all = NULL;
	ListCell *cell;

	foreach(cell, work->mirrors)
	{
		work->tables = swr_layout_table_name(((SwrMirror *) lfirst(cell))->target);
		work->key = NULL;
		work->write(work, lfirst(cell));
		all = all == NULL ? work->tables : psprintf("%s or %s", all, work->tables);
	}
	work->tables = all;
}

static void
write_as_owner(void *arg)
{
	Work *work = arg;
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, work->mirrors)
		tables = lappend_oid(tables, ((SwrMirror *) lfirst(cell))->target);
	swr_owner_write(work->owner, tables, write_tables, work);
}

/* The tables of one owner are written together, since foreign keys may lie between them. */
static void
write_by_owner(Work plan, List *left)
{
	while (left != NIL)
	{
		Oid first = ((SwrMirror *) linitial(left))->target;
		Work work = plan;
		ListCell *cell;

		work.owner = swr_mirrors_owner(first);
		work.tables = swr_layout_table_name(first);
		foreach(cell, left)
			if (swr_mirrors_owner(((SwrMirror *) lfirst(cell))->target) == work.owner)
			{
				work.mirrors = lappend(work.mirrors, lfirst(cell));
				left = foreach_delete_current(left, cell);
			}
		run_blaming(write_as_owner, &work);
	}
}

/* Locks the tables, and returns the mirrors that still stand.  The others end here. */
static List *
lock_standing(const List *mirrors)
{
	List *standing = NIL;
	const ListCell *cell;

	foreach(cell, mirrors)
	{
		SwrMirror *mirror = lfirst(cell);

		LockRelationOid(mirror->target, RowExclusiveLock);
		if (swr_mirrors_is_granted(mirror))
			standing = lappend(standing, mirror);
		else
			swr_mirrors_delete(mirror->target);
	}
	return standing;
}

static void
write_pending(void *arg)
{
	const Pending *pending = arg;
	MemoryContext caller = MemoryContextSwitchTo(pending->context);
	bool has_payloads = pending->bytes > 0;

	write_by_owner((Work){has_payloads ? write_table : remove_from_table, .pending = pending,
						  .has_payloads = has_payloads},
				   lock_standing(pending->mirrors));
	MemoryContextSwitchTo(caller);
}

static Pending *
create_pending(MemoryContext parent, const SwrSource *source, List *mirrors)
{
	MemoryContext context = AllocSetContextCreate(parent, "swr pending", ALLOCSET_DEFAULT_SIZES);
	Pending *pending = MemoryContextAlloc(context, sizeof(Pending));

	memset(pending, 0, offsetof(Pending, records));
	pending->source = source;
	pending->mirrors = mirrors;
	pending->context = context;
	return pending;
}

static void
flush(SwrWriter *writer)
{
	Pending *pending = writer->pending;

	writer->pending = NULL;
	writer->finish = NULL;
	write_pending(pending);
	MemoryContextDelete(pending->context);
}

static bool
can_take(const Pending *pending, const List *mirrors, const SwrKey *key)
{
	for (int i = 0; i < pending->count; i++)
		if (pending->records[i].key.hash == key->hash)
			return false;
	return pending->mirrors == mirrors;
}

static void
add_record(Pending *pending, const SwrKey *key, Datum payload, TimestampTz fetched_at)
{
	MemoryContext caller = MemoryContextSwitchTo(pending->context);
	SwrRecord record = {swr_key_copy(key), payload != 0 ? DatumGetJsonbPCopy(payload) : NULL,
						fetched_at};

	MemoryContextSwitchTo(caller);
	pending->records[pending->count++] = record;
	pending->bytes += payload != 0 ? VARSIZE(record.payload) : 0;
	pending->has_removal |= payload == 0;
}

/*
 * Has these mirrors of the source show a payload, or nothing for 0, by the time that the writer
 * ends.
 */
void
swr_mirror_follow(SwrWriter *writer, const SwrSource *source, List *mirrors, const SwrKey *key,
				  Datum payload, TimestampTz fetched_at)
{
	Pending *pending;

	if (mirrors == NIL)
		return;
	if (writer->pending != NULL && !can_take(writer->pending, mirrors, key))
		flush(writer);
	if (writer->pending == NULL)
		writer->pending = create_pending(writer->estate->es_query_cxt, source, mirrors);
	writer->finish = flush;
	pending = writer->pending;
	add_record(pending, key, payload, fetched_at);
	if (pending->count == MAX_RECORDS || pending->bytes >= MAX_BYTES)
		flush(writer);
}

/* For a writer that may not wait.  Returns false if someone has one of the tables locked. */
bool
swr_mirror_try_lock(const SwrSource *source)
{
	const ListCell *cell;

	foreach(cell, swr_mirrors_of(source))
		if (!ConditionalLockRelationOid(((SwrMirror *) lfirst(cell))->target, RowExclusiveLock))
			return false;
	return true;
}

/* Returns false if the table refuses.  What may succeed later is raised. */
static bool
try_removal(const SwrSource *source, SwrMirror *mirror, const SwrKey *key)
{
	Pending *pending = create_pending(CurrentMemoryContext, source, list_make1(mirror));
	ErrorData *error;

	add_record(pending, key, 0, SWR_NO_TIME);
	error = swr_catch_subtransaction(write_pending, pending);
	if (error != NULL &&
		(swr_catch_is_contention(error) || error->sqlerrcode == ERRCODE_QUERY_CANCELED))
		ReThrowError(error);
	return error == NULL;
}

/* Returns the mirrors that refuse.  One may refuse only while another has rows that refer to it. */
static List *
try_removals(const SwrSource *source, List *left, const SwrKey *key)
{
	int before;

	do
	{
		ListCell *cell;

		before = list_length(left);
		foreach(cell, left)
			if (try_removal(source, lfirst(cell), key))
				left = foreach_delete_current(left, cell);
	} while (list_length(left) < before);
	return left;
}

/*
 * For retention, which no table may stop: removes a key from the mirrors that allow it, and marks
 * the others for swr_health().  Without "tries", all are taken to refuse.
 */
void
swr_mirror_remove_or_mark(const SwrSource *source, const SwrKey *key, bool tries)
{
	List *refusing = swr_mirrors_of(source);
	ListCell *cell;

	if (tries)
		refusing = try_removals(source, list_copy(refusing), key);
	foreach(cell, refusing)
	{
		SwrMirror *marked = swr_mirrors_find(((SwrMirror *) lfirst(cell))->target);

		if (marked == NULL || marked->refused_at != SWR_NO_TIME)
			continue;
		marked->refused_at = GetCurrentTimestamp();
		swr_mirrors_save(marked);
	}
}

/* Deletes the rows of all but these keys.  The table must be locked. */
void
swr_mirror_keep_only(SwrMirror *mirror, Tuplestorestate *keys)
{
	write_by_owner((Work){prune_table, .kept = keys}, list_make1(mirror));
}

/* For the deletion of the source with this name, or of all sources for NULL. */
void
swr_mirror_empty_and_end(const char *source)
{
	List *mirrors = swr_mirrors_read(source);
	ListCell *cell;

	write_by_owner((Work){.write = prune_table}, lock_standing(mirrors));
	foreach(cell, mirrors)
		swr_mirrors_delete(((SwrMirror *) lfirst(cell))->target);
}
