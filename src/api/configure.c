/*
 * configure.c
 *	  The triggers on the configuration tables.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "api/delegate.h"
#include "api/trigger.h"
#include "fetch/request.h"
#include "shmem/signals.h"
#include "source/client.h"
#include "source/hold.h"
#include "source/options.h"
#include "source/parse.h"
#include "store/edit.h"

PG_FUNCTION_INFO_V1(swr_configuration_changed);
PG_FUNCTION_INFO_V1(swr_finish_update);
PG_FUNCTION_INFO_V1(swr_end_write);
PG_FUNCTION_INFO_V1(swr_check_source);
PG_FUNCTION_INFO_V1(swr_clear_source);
PG_FUNCTION_INFO_V1(swr_check_oauth2_client);

Datum
swr_configuration_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function must be a trigger")));
	CacheInvalidateRelcacheByRelid(swr_schema_oid(SWR_SOURCES));
	swr_signals_flag(SWR_SIGNAL_CONFIGURATION);
	return PointerGetDatum(NULL);
}

/* The update script calls this, so that the worker resumes what was left waiting. */
Datum
swr_finish_update([[maybe_unused]] FunctionCallInfo fcinfo)
{
	CacheInvalidateRelcacheByRelid(swr_schema_oid(SWR_SOURCES));
	swr_signals_flag(SWR_SIGNAL_CONFIGURATION | SWR_SIGNAL_RECOUNT);
	PG_RETURN_VOID();
}

/* The functions that are written in SQL call this after their write, as a writer's end would. */
Datum
swr_end_write(PG_FUNCTION_ARGS)
{
	Relation rel = table_open(PG_GETARG_OID(0), AccessShareLock);

	swr_write_fire_deferred_triggers(rel);
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}

static SwrSpan
stray_in_headers(const SwrSource *source)
{
	SwrSpan stray = {NULL, 0};

	for (int i = 0; i < list_length(source->headers) && stray.len == 0; i++)
		stray = swr_template_stray(&((SwrHeader *) list_nth(source->headers, i))->value);
	return stray;
}

/* A placeholder in the fragment is never sent. */
static SwrSpan
stray_in_url(const SwrSource *source)
{
	const char *fragment = strchr(source->raw.url, '#');

	for (const SwrPiece *piece = source->url.pieces;
		 piece < source->url.pieces + source->url.npieces; piece++)
		if (piece->kind != SWR_PIECE_LITERAL && fragment != NULL && piece->text.bytes > fragment)
			return (SwrSpan){fragment, (int) (piece->text.bytes - fragment) + piece->text.len};
	return swr_template_stray(&source->url);
}

[[noreturn]] static void
refuse_stray(const SwrSource *source, const char *option, SwrSpan stray)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		 errmsg("invalid %s for source \"%s\": %.*s is not a placeholder", option, source->name,
				stray.len, stray.bytes),
		 errhint(
			 "Write a part of id_format as {name}.  {page} needs next_page, and {token} needs oauth2.  In a URL, a literal brace is %%7B or %%7D.")));
}

/* What was stored before this check existed stays literal, until the option itself is changed. */
static void
check_strays(const SwrSource *source, const SwrSource *before)
{
	SwrSpan in_url = stray_in_url(source);
	SwrSpan in_headers = stray_in_headers(source);

	if (in_url.len > 0 && (before == NULL || strcmp(before->raw.url, source->raw.url) != 0 ||
						   !swr_span_equal(stray_in_url(before), in_url)))
		refuse_stray(source, "url", in_url);
	if (in_headers.len > 0 &&
		(before == NULL || !swr_span_equal(stray_in_headers(before), in_headers) ||
		 !datum_image_eq(before->raw.headers, source->raw.headers, false, -1)))
		refuse_stray(source, "headers", in_headers);
}

/* What a source names may be written after it, as by a restore. */
static void
warn_of_missing(const SwrSource *source)
{
	const char *missing = swr_hold_missing(source);

	if (missing != NULL)
		ereport(WARNING,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("source \"%s\" cannot send requests yet: %s", source->name, missing)));
}

/*
 * An API that gets such a part twice would not know the ids, and might say that they are not found.
 */
static void
warn_of_parts_in_ids(const SwrSource *source)
{
	if (source->batch_size > 1 && source->raw.account == NULL &&
		(source->parts & ~source->account_parts) != 0)
		ereport(
			WARNING,
			(errmsg(
				 "{ids} of source \"%s\" includes a part of the id that the request also has elsewhere",
				 source->name),
			 errhint("Set account to the parts that {ids} should leave out.")));
}

Datum
swr_check_source(PG_FUNCTION_ARGS)
{
	Relation rel;
	HeapTuple row = swr_trigger_row(fcinfo, SWR_SOURCES, &rel);
	SwrSource *source = swr_parse_source(rel, row);
	const char *option;
	const char *error = swr_request_check(source, &option);

	if (error != NULL)
		swr_options_refuse(source, option, error);
	swr_delegate_check_source(source);
	if (source->charset != NULL && !swr_body_knows_charset(source->charset))
		swr_options_refuse(source, "charset", "iconv does not know it");
	if (!swr_trigger_is_restoring())
	{
		TriggerData *trigger = (TriggerData *) fcinfo->context;

		check_strays(source, TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)
								 ? swr_parse_source(rel, trigger->tg_trigtuple)
								 : NULL);
		warn_of_missing(source);
		warn_of_parts_in_ids(source);
	}
	MemoryContextDelete(source->context);
	return PointerGetDatum(NULL);
}

Datum
swr_clear_source(PG_FUNCTION_ARGS)
{
	Relation rel;
	HeapTuple row = swr_trigger_row(fcinfo, SWR_SOURCES, &rel);

	SwrRow source;

	if (swr_schema_read(SWR_SOURCES, rel, row, &source))
		swr_edit_delete_source(swr_row_get_string(&source.values, SWR_KEY_COLUMN));
	return PointerGetDatum(NULL);
}

/* The parts in its templates are checked against each source that uses the client. */
Datum
swr_check_oauth2_client(PG_FUNCTION_ARGS)
{
	Relation rel;
	HeapTuple tuple = swr_trigger_row(fcinfo, SWR_OAUTH2_CLIENTS, &rel);
	SwrIdFormat any_format = {.is_open = true};
	SwrTemplates all = {.format = &any_format};
	SwrHosts no_hosts = {};
	const SwrClient *client;
	SwrRow row;

	swr_schema_read(SWR_OAUTH2_CLIENTS, rel, tuple, &row);
	client = swr_client_parse(&row, &all);
	swr_templates_check_host(&all, "token_url", &client->token_url, &no_hosts);
	swr_templates_refuse(&all, "token_url", swr_request_check_url(&client->token_url));
	if (all.error != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid %s for OAuth2 client \"%s\": %s", all.option, client->name,
							   all.error)));
	swr_delegate_check_client(client);
	return PointerGetDatum(NULL);
}
