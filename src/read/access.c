/*
 * access.c
 *	  From a caller's key and audience to a source that it may use.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "tcop/utility.h"
#include "utils/array.h"

#include "base/settings.h"
#include "read/access.h"
#include "shmem/registry.h"
#include "source/delegation.h"
#include "source/grant.h"

constexpr int MAX_LISTED = 50;
constexpr int MAX_QUOTED_BYTES = 100;

static int
quoted_len(const char *bytes, int len)
{
	return pg_mbcliplen(bytes, len, MAX_QUOTED_BYTES);
}

static const char *
sources_hint(void)
{
	StringInfoData hint;
	int listed = 0;
	ListCell *cell;

	initStringInfo(&hint);
	foreach(cell, swr_cache_names())
	{
		SwrSource *source = swr_cache_find(swr_span_of(lfirst(cell)));

		if (source == NULL || !swr_grant_allows(source, SWR_PRIVILEGE_PEEK))
			continue;
		appendStringInfo(&hint, "%s%s", listed == 0 ? "Sources: " : ", ",
						 listed < MAX_LISTED ? source->name : "..");
		if (listed++ == MAX_LISTED)
			break;
	}
	return listed > 0 ? psprintf("%s.", hint.data)
		   : superuser() || swr_delegation_covers(GetUserId())
			   ? "There is no source yet: insert one into swr.sources."
			   : "You have not been granted any source.";
}

void
swr_access_refuse(const char *source, SwrPrivilege needed)
{
	/* Those who ask for peek are nearly always about to read. */
	SwrPrivilege advised = Max(needed, SWR_PRIVILEGE_READ);

	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied for source \"%s\"", source),
					errhint("A superuser can run: SELECT swr_grant(%s, %s, '%s');",
							quote_literal_cstr(source),
							quote_literal_cstr(GetUserNameFromId(GetUserId(), false)),
							swr_grant_name(advised))));
}

SwrSource *
swr_access_source(SwrSpan name, SwrPrivilege needed)
{
	SwrSource *source = swr_cache_find(name);

	if (unlikely(source == NULL))
	{
		const char *hint = sources_hint();

		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("source \"%.*s\" does not exist", quoted_len(name.bytes, name.len),
							   name.bytes),
						errhint("%s", hint)));
	}
	if (unlikely(!swr_grant_allows(source, needed)))
		swr_access_refuse(source->name, needed);
	return source;
}

SwrSource *
swr_access_key(const SwrKey *key, SwrPrivilege needed)
{
	SwrSpan name = swr_source_name_in(key);

	if (unlikely(name.len == key->len))
	{
		const char *hint = sources_hint();

		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("key \"%.*s\" names no source", quoted_len(key->bytes, key->len),
							   key->bytes),
						errdetail("A key has the form source:id."), errhint("%s", hint)));
	}
	return swr_access_source(name, needed);
}

/* "name" may be NULL, which is no audience's. */
const SwrAudience *
swr_access_audience(const SwrSource *source, const text *name)
{
	SwrSpan span = name != NULL ? (SwrSpan){VARDATA_ANY(name), (int) VARSIZE_ANY_EXHDR(name)}
								: (SwrSpan){"", 0};
	const SwrAudience *audience = swr_source_audience(source, span);
	StringInfoData known;

	if (likely(audience != NULL))
		return audience;
	initStringInfo(&known);
	for (int i = 0; i < source->naudiences; i++)
		appendStringInfo(&known, "%s%s", i > 0 ? ", " : "", source->audiences[i].name.bytes);
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 name == NULL ? errmsg("audience must not be null")
						  : errmsg("audience \"%.*s\" does not exist for source \"%s\"",
								   quoted_len(span.bytes, span.len), span.bytes, source->name),
			 errhint("Audiences: %s.", known.data)));
}

void
swr_access_check_id(const SwrSource *source, const SwrKey *key)
{
	const char *invalid = swr_source_check_id(source, key);

	if (invalid != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid id in key \"%.*s\": %s", quoted_len(key->bytes, key->len),
							   key->bytes, invalid)));
}

/* Queues, pins and retention resume at the first call after a restart. */
void
swr_access_resume_worker(void)
{
	if (unlikely(swr_registry_is_overdue()) && !swr_offline && !RecoveryInProgress() &&
		!IsBinaryUpgrade)
		swr_registry_wake(swr_my_database, SWR_NO_TIME);
}

/* For a function that writes, whose name is given. */
void
swr_access_begin_write(const char *function)
{
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	swr_access_resume_worker();
}

/* The elements of a text array of any shape; returns their number. */
int
swr_access_texts(Datum array, Datum **elements, bool **nulls)
{
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, elements, nulls,
					  &count);
	return count;
}
