/*
 * parse.c
 *	  Parsing a row of swr.sources.
 *
 * The same code validates a row when it is written and loads it later.  Ranges and combinations of
 * options are the table's CHECK constraints.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "source/audience.h"
#include "source/budget.h"
#include "source/hosts.h"
#include "source/options.h"
#include "source/parse.h"
#include "source/parse_request.h"

/* Small blocks, as a connection may cache a thousand sources. */
constexpr int BLOCK_BYTES = 1024;

/* Sets "*result" to the elements of an array option that are not null, and returns how many. */
static int
elements(Datum stored, Datum **result)
{
	ArrayType *array;
	ArrayIterator iterator;
	bool null;
	int count = 0;

	*result = NULL;
	if (stored == 0)
		return 0;
	array = DatumGetArrayTypeP(stored);
	*result = palloc(sizeof(Datum) * (ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) + 1));
	iterator = array_create_iterator(array, 0, NULL);
	while (array_iterate(iterator, &(*result)[count], &null))
		count += null ? 0 : 1;
	array_free_iterator(iterator);
	return count;
}

static void
parse_lists(SwrSource *source)
{
	Datum *values;
	int count = elements(source->raw.expired_at, &values);
	TimestampTz *expiries = palloc(sizeof(TimestampTz) * count);

	for (int i = 0; i < count; i++)
		expiries[i] = DatumGetTimestampTz(values[i]);
	source->ages.expiries = expiries;
	source->ages.nexpiries = count;

	count = elements(source->raw.final_statuses, &values);
	for (int i = 0; i < count; i++)
		source->final_statuses = lappend_int(source->final_statuses, DatumGetInt32(values[i]));

	count = elements(source->raw.redirect_hosts, &values);
	for (int i = 0; i < count; i++)
		source->redirect_hosts = lappend(source->redirect_hosts, TextDatumGetCString(values[i]));
}

static void
parse_hosts(SwrSource *source)
{
	const char *error = swr_hosts_parse(source->raw.hosts, &source->hosts);

	if (error != NULL)
		swr_options_refuse(source, "hosts", error);
}

/*
 * This follows the parsing of the request, which finds the accounts.  Without any, the source is
 * one.
 */
static void
resolve_rates(SwrSource *source)
{
	SwrRate *own = &source->account_rate;

	if (source->rate.burst == 0)
		source->rate.burst = swr_limiter_default_burst(source->rate.per_second);
	own->burst = swr_limiter_default_burst(own->per_second);
	if (source->account_parts == 0 && own->per_second > 0)
		source->rate = (SwrRate){Min(source->rate.per_second, own->per_second),
								 Min(source->rate.burst, own->burst)};
}

/* The source is in a memory context of its own, under the current one.  Its state is not set. */
SwrSource *
swr_parse_source(Relation rel, HeapTuple tuple)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "swr source", 0, BLOCK_BYTES, BLOCK_BYTES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SwrSource *source = palloc0(sizeof(SwrSource));

	source->context = context;
	swr_options_read(rel, tuple, source);
	source->name_len = (int) strlen(source->name);
	source->is_text = source->raw.format != NULL && strcmp(source->raw.format, "text") == 0;
	source->backoff = swr_backoff_resolve(source->backoff, source->raw.ttl);
	if (source->budget != NULL)
		source->budgets = swr_budget_load(source->budget);
	parse_lists(source);
	swr_audience_parse_all(source);
	if (source->raw.hosts != 0)
		parse_hosts(source);
	swr_parse_request(source);
	resolve_rates(source);
	MemoryContextSwitchTo(caller);
	return source;
}
