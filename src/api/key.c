/*
 * key.c
 *	  swr_key, which builds a key from named parts.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "read/access.h"

PG_FUNCTION_INFO_V1(swr_key);

[[noreturn]] static void
refuse(const SwrSource *source, const char *cause)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid parts for source \"%s\": %s", source->name, cause),
					errdetail("Its id_format is \"%s\".", source->raw.id_format)));
}

/* A null gives a span without bytes. */
static SwrSpan
text_of(const SwrSource *source, JsonbValue *value)
{
	if (value->type == jbvBinary)
		refuse(source, "a part must be a string, a number or a boolean");
	if (value->type == jbvNull)
		return (SwrSpan){NULL, 0};
	if (value->type == jbvString)
		return (SwrSpan){value->val.string.val, value->val.string.len};
	return swr_span_of(JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0));
}

Datum
swr_key(PG_FUNCTION_ARGS)
{
	SwrKey name = swr_key_from_datum(PG_GETARG_DATUM(0));
	const SwrSource *source =
		swr_access_source((SwrSpan){name.bytes, name.len}, SWR_PRIVILEGE_PEEK);
	const SwrIdFormat *format = &source->id_format;
	JsonbIterator *iterator = JsonbIteratorInit(&PG_GETARG_JSONB_P(1)->root);
	SwrSpan parts[SWR_MAX_PARTS] = {};
	JsonbValue key;
	JsonbValue value;

	if (JsonbIteratorNext(&iterator, &key, true) != WJB_BEGIN_OBJECT)
		refuse(source, "they must be a JSON object of names and values");
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		int part = swr_id_find_part(format, (SwrSpan){key.val.string.val, key.val.string.len});

		if (part < 0)
			refuse(source,
				   psprintf("there is no part \"%.*s\"", key.val.string.len, key.val.string.val));
		JsonbIteratorNext(&iterator, &value, true);
		parts[Max(part, 0)] = text_of(source, &value);
	}
	for (int i = 0; i < format->nparts; i++)
	{
		if (parts[i].bytes == NULL && i < format->nrequired)
			refuse(source, psprintf("part \"%.*s\" is missing", format->names[i].len,
									format->names[i].bytes));
		parts[i].bytes = parts[i].bytes != NULL ? parts[i].bytes : "";
	}
	PG_RETURN_TEXT_P(cstring_to_text(psprintf("%s:%s", source->name, swr_id_join(format, parts))));
}
