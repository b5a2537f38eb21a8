/*
 * audience.c
 *	  Parsing the audiences of a source.
 *
 * An audience is given as a TTL, as null, or as an object of its own ages. What it leaves out is
 * the source's, or the built-in audience's of its name.
 */
#include "postgres.h"

#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "source/audience.h"
#include "source/options.h"

constexpr int BUILT_IN_AUDIENCES = 3;
constexpr int64 LONGEST_OWNER_TTL = USECS_PER_DAY;

[[noreturn]] static void
refuse(const SwrSource *source, const char *cause)
{
	swr_options_refuse(source, "audiences", cause);
}

static void
to_interval(void *arg)
{
	Datum *datum = arg;

	*datum =
		DirectFunctionCall3(interval_in, *datum, ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

static int64
duration_of(const SwrSource *source, const char *what, const JsonbValue *value)
{
	int64 duration;
	Datum datum;

	if (value->type != jbvString)
		refuse(source, psprintf("%s must be a string such as \"5 minutes\"%s", what,
								strcmp(what, "wait") == 0 ? "" : ", or null"));
	datum = CStringGetDatum(pnstrdup(value->val.string.val, value->val.string.len));
	swr_options_convert(source, "audiences", to_interval, &datum);
	duration = swr_clock_duration(DatumGetIntervalP(datum));
	if (duration < 0)
		refuse(source, psprintf("%s must not be negative", what));
	return duration;
}

/* Returns the audience of this name, which starts as a visitor if it is new. */
static SwrAudience *
audience_named(SwrSource *source, SwrSpan name)
{
	const SwrAudience *known = swr_source_audience(source, name);

	if (known != NULL)
		return unconstify(SwrAudience *, known);
	if (name.len == 0 || name.len >= NAMEDATALEN)
		refuse(source, "a name must have 1 to 63 bytes");
	source->audiences[source->naudiences] =
		(SwrAudience){{pnstrdup(name.bytes, name.len), name.len},
					  source->raw.ttl,
					  true,
					  source->ages,
					  source->wait};
	return &source->audiences[source->naudiences++];
}

static void
set_ttl(const SwrSource *source, SwrAudience *audience, const JsonbValue *value)
{
	audience->refreshes = value->type != jbvNull;
	audience->ttl = audience->refreshes ? duration_of(source, "a TTL", value) : source->raw.ttl;
}

/* A null means what NULL does in the source's own option. */
static void
set_age(const SwrSource *source, SwrAudience *audience, const char *name, const JsonbValue *value)
{
	bool null = value->type == jbvNull;

	if (strcmp(name, "ttl") == 0)
		set_ttl(source, audience, value);
	else if (strcmp(name, "stale_for") == 0)
		audience->ages.stale_for = null ? SWR_NEVER : duration_of(source, name, value);
	else if (strcmp(name, "stale_if_error") == 0)
		audience->ages.stale_if_error = null ? 0 : duration_of(source, name, value);
	else if (strcmp(name, "wait") == 0)
		audience->wait = duration_of(source, name, value);
	else
		refuse(source, psprintf("\"%s\" is not ttl, stale_for, stale_if_error or wait", name));
}

static void
set_ages(const SwrSource *source, SwrAudience *audience, JsonbContainer *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(object);
	JsonbValue name;
	JsonbValue value;

	JsonbIteratorNext(&iterator, &name, true);
	while (JsonbIteratorNext(&iterator, &name, true) == WJB_KEY)
	{
		JsonbIteratorNext(&iterator, &value, true);
		set_age(source, audience, pnstrdup(name.val.string.val, name.val.string.len), &value);
	}
	if (audience->ages.stale_for == SWR_NEVER && audience->ages.stale_if_error > 0 &&
		audience->ages.stale_if_error != source->ages.stale_if_error)
		refuse(source, "stale_if_error needs stale_for");
}

/* This follows the parsing of the source's own ages. */
void
swr_audience_parse_all(SwrSource *source)
{
	Jsonb *custom = source->raw.audiences != 0 ? DatumGetJsonbP(source->raw.audiences) : NULL;
	JsonbIterator *iterator = custom != NULL ? JsonbIteratorInit(&custom->root) : NULL;
	JsonbValue name;
	JsonbValue value;

	if (custom != NULL && JsonbIteratorNext(&iterator, &name, true) != WJB_BEGIN_OBJECT)
		refuse(source, "it must be a JSON object of names and TTLs");

	source->audiences = palloc(sizeof(SwrAudience) *
							   (BUILT_IN_AUDIENCES + (custom != NULL ? JB_ROOT_COUNT(custom) : 0)));
	audience_named(source, swr_span_of("visitor"));
	audience_named(source, swr_span_of("owner"))->ttl = Min(source->raw.ttl, LONGEST_OWNER_TTL);
	audience_named(source, swr_span_of("anonymous"))->refreshes = false;
	while (JsonbIteratorNext(&iterator, &name, true) == WJB_KEY)
	{
		SwrAudience *audience =
			audience_named(source, (SwrSpan){name.val.string.val, name.val.string.len});

		JsonbIteratorNext(&iterator, &value, true);
		if (value.type == jbvBinary && JsonContainerIsObject(value.val.binary.data))
			set_ages(source, audience, value.val.binary.data);
		else
			set_ttl(source, audience, &value);
	}
	for (int i = 0; i < source->naudiences; i++)
		source->longest_ttl = Max(source->longest_ttl, source->audiences[i].ttl);
}
