/*
 * options.c
 *	  The options of a source: their types, their meaning when NULL, and what changing them does.
 *
 * To add an option, add its column to swr.sources, its field to SwrSource and a line to the table
 * here. Its default and its range belong to the column.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/timestamp.h"

#include "source/options.h"
#include "table/mapping.h"

typedef struct Option
{
	SwrColumn column;
	SwrEffect effect;
	size_t offset; /* of its field in SwrSource, whose C type follows from the column's */
	int64 if_null; /* for a number or a duration; a pointer is NULL */
} Option;

#define OPTION(name, type, effect, field, if_null)                                                 \
	{{name, type##OID}, SWR_EFFECT_##effect, offsetof(SwrSource, field), if_null}

static const Option options[] = {
	OPTION("name", TEXT, NONE, name, 0),
	OPTION("url", TEXT, EXPIRES, raw.url, 0),
	OPTION("id_format", TEXT, EXPIRES, raw.id_format, 0),
	OPTION("id_pattern", TEXT, RESETS, raw.id_pattern, 0),
	OPTION("method", TEXT, EXPIRES, raw.method, 0),
	OPTION("headers", JSONB, EXPIRES, raw.headers, 0),
	OPTION("body", TEXT, EXPIRES, raw.body, 0),
	OPTION("oauth2", TEXT, EXPIRES, raw.oauth2, 0),

	/* A batch asks for its ids without the account's parts. */
	OPTION("account", TEXT, EXPIRES_BATCHED, raw.account, 0),
	OPTION("hosts", TEXTARRAY, RESETS, raw.hosts, 0),

	OPTION("ttl", INTERVAL, NONE, raw.ttl, 0),
	OPTION("audiences", JSONB, NONE, raw.audiences, 0),
	OPTION("stale_for", INTERVAL, NONE, ages.stale_for, SWR_NEVER),
	OPTION("stale_if_error", INTERVAL, NONE, ages.stale_if_error, 0),
	OPTION("wait", INTERVAL, NONE, wait, 0),
	OPTION("refresh_ahead", FLOAT8, NONE, ages.refresh_ahead, 1),
	OPTION("not_found_ttl", INTERVAL, NONE, ages.not_found_ttl, SWR_RISING_TTL),
	OPTION("final_statuses", INT4ARRAY, EXPIRES, raw.final_statuses, 0),
	OPTION("retention", INTERVAL, NONE, ages.retention, SWR_NEVER),
	OPTION("manual_cooldown", INTERVAL, NONE, ages.manual_cooldown, 0),
	OPTION("channel", TEXT, NONE, channel, 0),

	OPTION("rate", FLOAT8, NONE, rate.per_second, 1),
	OPTION("burst", INT4, NONE, rate.burst, 0),
	OPTION("account_rate", FLOAT8, NONE, account_rate.per_second, 0),
	OPTION("concurrency", INT4, NONE, concurrency, 1),
	OPTION("budget", TEXT, NONE, budget, 0),
	OPTION("max_queued", INT4, NONE, max_queued, 0),
	OPTION("timeout", INTERVAL, RESETS, timeout, 0),
	OPTION("max_bytes", INT8, RESETS, max_bytes, 0),
	OPTION("backoff_base", INTERVAL, NONE, backoff.base, SWR_BACKOFF_BY_TTL),
	OPTION("backoff_max", INTERVAL, NONE, backoff.max, SWR_BACKOFF_BY_TTL),
	OPTION("breaker_failures", INT4, NONE, breaker_failures, 0),
	OPTION("breaker_pause", INTERVAL, NONE, breaker_pause, 0),
	OPTION("lease", INTERVAL, NONE, lease, 0),
	OPTION("paused", BOOL, NONE, paused, 0),

	OPTION("format", TEXT, EXPIRES, raw.format, 0),
	OPTION("charset", TEXT, EXPIRES, charset, 0),
	OPTION("throttled_when", JSONPATH, EXPIRES, throttled_when, 0),
	OPTION("not_found_when", JSONPATH, EXPIRES, not_found_when, 0),
	OPTION("ok_when", JSONPATH, EXPIRES, ok_when, 0),
	OPTION("final_when", JSONPATH, EXPIRES, final_when, 0),
	OPTION("extract", JSONPATH, EXPIRES, extract, 0),

	OPTION("batch_size", INT4, NONE, batch_size, 1),
	OPTION("batch_items", JSONPATH, EXPIRES, batch_items, 0),
	OPTION("batch_id", JSONPATH, EXPIRES, batch_id, 0),
	OPTION("batch_item", TEXT, EXPIRES, raw.batch_item, 0),
	OPTION("max_pages", INT4, RESETS, max_pages, 0),
	OPTION("next_page", JSONPATH, EXPIRES, next_page, 0),
	OPTION("first_page", TEXT, EXPIRES, first_page, 0),

	OPTION("ca_file", TEXT, RESETS, ca_file, 0),
	OPTION("client_cert", TEXT, RESETS, client_cert, 0),
	OPTION("client_key", TEXT, RESETS, client_key, 0),
	OPTION("proxy", TEXT, RESETS, proxy, 0),
	OPTION("redirect_hosts", TEXTARRAY, RESETS, raw.redirect_hosts, 0),

	OPTION("created_at", TIMESTAMPTZ, NONE, created_at, 0),
	OPTION("changed_at", TIMESTAMPTZ, NONE, version, 0),
	OPTION("expired_at", TIMESTAMPTZARRAY, NONE, raw.expired_at, 0),
	OPTION("written_by", OID, NONE, written_by, 0),
};

static NullableDatum
get_value(const Option *option, Relation rel, HeapTuple tuple)
{
	AttrNumber attribute = swr_mapping_find(RelationGetDescr(rel), &option->column);
	NullableDatum value = {0, true};

	if (attribute != InvalidAttrNumber)
		value.value = heap_getattr(tuple, attribute, RelationGetDescr(rel), &value.isnull);
	return value;
}

static void
set_field(const Option *option, NullableDatum value, void *field)
{
	Datum datum = value.value;

	switch (option->column.type)
	{
		case BOOLOID:
			*(bool *) field = !value.isnull && DatumGetBool(datum);
			break;
		case OIDOID:
		case INT4OID:
			*(int *) field = value.isnull ? (int) option->if_null : DatumGetInt32(datum);
			break;
		case INT8OID:
		case TIMESTAMPTZOID:
			*(int64 *) field = value.isnull ? option->if_null : DatumGetInt64(datum);
			break;
		case FLOAT8OID:
			*(double *) field = value.isnull ? (double) option->if_null : DatumGetFloat8(datum);
			break;
		case INTERVALOID:
			*(int64 *) field =
				value.isnull ? option->if_null : swr_clock_duration(DatumGetIntervalP(datum));
			break;
		case TEXTOID:
			*(char **) field = value.isnull ? NULL : TextDatumGetCString(datum);
			break;
		default:
			*(Datum *) field = value.isnull ? 0 : PointerGetDatum(PG_DETOAST_DATUM_COPY(datum));
	}
}

/*
 * Copies the options of a row of swr.sources into their fields.  A missing column counts as NULL.
 */
void
swr_options_read(Relation rel, HeapTuple tuple, SwrSource *source)
{
	for (const Option *option = options; option < options + lengthof(options); option++)
		set_field(option, get_value(option, rel, tuple), (char *) source + option->offset);
}

static bool
differs(const Option *option, Relation rel, HeapTuple before, HeapTuple after)
{
	NullableDatum one = get_value(option, rel, before);
	NullableDatum other = get_value(option, rel, after);
	Form_pg_attribute attribute;

	if (one.isnull || other.isnull)
		return one.isnull != other.isnull;
	attribute = TupleDescAttr(RelationGetDescr(rel),
							  swr_mapping_find(RelationGetDescr(rel), &option->column) - 1);
	return !datum_image_eq(one.value, other.value, attribute->attbyval, attribute->attlen);
}

/* Returns the strongest effect among the options that an update changes. */
SwrEffect
swr_options_compare(Relation rel, HeapTuple before, HeapTuple after)
{
	SwrEffect effect = SWR_EFFECT_NONE;

	for (const Option *option = options; option < options + lengthof(options); option++)
		if (option->effect > effect && differs(option, rel, before, after))
			effect = option->effect;
	return effect;
}

/* Returns the name of an option that swr.sources has no column for, or NULL. */
const char *
swr_options_missing_column(Relation rel)
{
	for (const Option *option = options; option < options + lengthof(options); option++)
		if (swr_mapping_find(RelationGetDescr(rel), &option->column) == InvalidAttrNumber)
			return option->column.name;
	return NULL;
}

void
swr_options_refuse(const SwrSource *source, const char *option, const char *cause)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid %s for source \"%s\": %s", option, source->name, cause)));
}

/* Runs one of PostgreSQL's parsers, and turns its complaint into one that names the option. */
void
swr_options_convert(const SwrSource *source, const char *option, SwrAction convert, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		convert(arg);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		swr_options_refuse(source, option, error->message);
	}
	PG_END_TRY();
}
