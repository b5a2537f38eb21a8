/*
 * response.c
 *	  A response, and what its headers say.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/catch.h"
#include "http/curl.h"
#include "http/response.h"

static void
parse_iso_date(void *arg)
{
	Datum *datum = arg;

	*datum = DirectFunctionCall3(timestamptz_in, *datum, ObjectIdGetDatum(InvalidOid),
								 Int32GetDatum(-1));
}

/*
 * Reads an HTTP date, or an ISO 8601 one, which is in UTC unless it says.  SWR_NO_TIME if neither.
 */
TimestampTz
swr_response_parse_date(const char *text)
{
	pg_tz *zone = session_timezone;
	Datum datum = CStringGetDatum(text);
	ErrorData *error;

	if (strspn(text, "0123456789") != 4 || text[4] != '-')
	{
		time_t at = swr_curl()->getdate(text, NULL);

		return at < 0 ? SWR_NO_TIME
					  : time_t_to_timestamptz(Min((int64) at, (int64) PG_UINT32_MAX * 64));
	}
	session_timezone = pg_tzset("GMT");
	error = swr_catch_any(parse_iso_date, &datum);
	session_timezone = zone;
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error == NULL ? DatumGetTimestampTz(datum) : SWR_NO_TIME;
}

/* Returns the target of the Link with relation "next", or NULL. */
char *
swr_response_next_link(const SwrResponse *response)
{
	for (int i = 0; i < response->headers.count; i++)
	{
		const SwrField *header = &response->headers.items[i];
		SwrSpan target =
			swr_fields_next_link(pg_strcasecmp(header->name, "Link") == 0 ? header->value : "");

		if (target.len > 0)
			return pnstrdup(target.bytes, target.len);
	}
	return NULL;
}
