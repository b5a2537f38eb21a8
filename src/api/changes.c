/*
 * changes.c
 *	  The triggers that record when a source, a secret or an OAuth2 client has changed, and by whom.
 *
 * Stored answers and responses under way carry the times that they were requested under, so a
 * change has to update no other row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "api/trigger.h"
#include "source/delegation.h"
#include "source/options.h"
#include "source/secret.h"

PG_FUNCTION_INFO_V1(swr_version_source);
PG_FUNCTION_INFO_V1(swr_touch);
PG_FUNCTION_INFO_V1(swr_client_changed);
PG_FUNCTION_INFO_V1(swr_delegation_changed);
PG_FUNCTION_INFO_V1(swr_sign);

/* So many changes that expired a source's payloads are remembered. */
constexpr int MAX_EXPIRIES = 32;

static const SwrColumn created_at = {"created_at", TIMESTAMPTZOID};
static const SwrColumn changed_at = {"changed_at", TIMESTAMPTZOID};
static const SwrColumn expired_at = {"expired_at", TIMESTAMPTZARRAYOID};
static const SwrColumn written_by = {"written_by", OIDOID};

/* While swr itself updates sources because of another row: what that row's change does to them. */
static SwrEffect imposed = SWR_EFFECT_NONE;

static TriggerData *
update_trigger(FunctionCallInfo fcinfo)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		!TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function must be a row trigger on UPDATE")));
	return trigger;
}

/* A change is dated now, but always later than the one before, whatever the clock says. */
static TimestampTz
time_after(TimestampTz before)
{
	TimestampTz now = GetCurrentTimestamp();

	return Max(now, swr_clock_add(before, 1));
}

static Datum
append_expiry(Datum expiries, TimestampTz at)
{
	Datum *times;
	int count;
	int dropped;

	deconstruct_array(DatumGetArrayTypeP(expiries), TIMESTAMPTZOID, sizeof(TimestampTz),
					  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &times, NULL, &count);
	times = repalloc(times, sizeof(Datum) * (count + 1));
	times[count++] = TimestampTzGetDatum(at);
	dropped = Max(count - MAX_EXPIRIES, 0);
	return PointerGetDatum(construct_array(times + dropped, count - dropped, TIMESTAMPTZOID,
										   sizeof(TimestampTz), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

/* Keeps created_at, changed_at and expired_at of a source, whatever the UPDATE says of them. */
Datum
swr_version_source(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = update_trigger(fcinfo);
	Relation rel = trigger->tg_relation;
	HeapTuple tuple = trigger->tg_newtuple;
	SwrEffect effect = swr_options_compare(rel, trigger->tg_trigtuple, tuple);
	SwrSource before;
	SwrSource after;
	TimestampTz version;

	swr_options_read(rel, trigger->tg_trigtuple, &before);
	swr_options_read(rel, tuple, &after);
	if (after.name != NULL && strcmp(before.name, after.name) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("source \"%s\" cannot be renamed", before.name),
						errdetail("Its keys contain its name.")));
	/* A row that arrives by logical replication has been versioned where it was written. */
	if (after.version > before.version &&
		SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
		return PointerGetDatum(tuple);

	/* Above 1, max_pages is only a limit.  Otherwise it says what a payload is. */
	if (before.max_pages != after.max_pages && Min(before.max_pages, after.max_pages) <= 1)
		effect = SWR_EFFECT_EXPIRES;
	if (effect == SWR_EFFECT_EXPIRES_BATCHED && after.batch_items != 0)
		effect = SWR_EFFECT_EXPIRES;
	effect = Max(effect, imposed);
	version = effect >= SWR_EFFECT_RESETS ? time_after(before.version) : before.version;
	tuple = swr_trigger_set(rel, tuple, &created_at, TimestampTzGetDatum(before.created_at));
	tuple = swr_trigger_set(rel, tuple, &changed_at, TimestampTzGetDatum(version));
	if (before.raw.expired_at != 0)
		tuple = swr_trigger_set(rel, tuple, &expired_at,
								effect == SWR_EFFECT_EXPIRES
									? append_expiry(before.raw.expired_at, version)
									: before.raw.expired_at);
	return PointerGetDatum(tuple);
}

static SwrTable
table_of(const TriggerData *trigger)
{
	return RelationGetRelid(trigger->tg_relation) == swr_schema_oid(SWR_SECRETS)
			   ? SWR_SECRETS
			   : SWR_OAUTH2_CLIENTS;
}

/* Whether an update changes one of swr's columns, rather than only a user's. */
static bool
changes_row(const TriggerData *trigger, SwrRow *before)
{
	SwrTable table = table_of(trigger);
	const SwrColumn *columns = swr_schema_columns(table);
	SwrRow after;

	if (!swr_schema_read(table, trigger->tg_relation, trigger->tg_trigtuple, before) ||
		!swr_schema_read(table, trigger->tg_relation, trigger->tg_newtuple, &after))
		return false;
	for (int i = 0; columns[i].name != NULL; i++)
		if (strcmp(columns[i].name, written_by.name) != 0 &&
			(before->values.nulls[i] != after.values.nulls[i] ||
			 (!after.values.nulls[i] &&
			  !datum_image_eq(before->values.datums[i], after.values.datums[i],
							  get_typbyval(columns[i].type), get_typlen(columns[i].type)))))
			return true;
	return false;
}

/* Advances changed_at of a secret or an OAuth2 client. */
Datum
swr_touch(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = update_trigger(fcinfo);
	int column = table_of(trigger) == SWR_SECRETS ? SWR_SECRET_CHANGED_AT : SWR_CLIENT_CHANGED_AT;
	SwrRow before;

	if (swr_secret_is_rotating() || !changes_row(trigger, &before))
		return PointerGetDatum(trigger->tg_newtuple);
	return PointerGetDatum(
		swr_trigger_set(trigger->tg_relation, trigger->tg_newtuple, &changed_at,
						TimestampTzGetDatum(time_after(swr_row_get_time(&before.values, column)))));
}

/* Gives the sources that meet a condition, which may use one text, a new version. */
static void
impose(SwrEffect effect, const char *condition, Datum value)
{
	Oid type = TEXTOID;

	SPI_connect();
	imposed = effect;
	PG_TRY();
	{
		SPI_execute_with_args(
			psprintf("UPDATE ONLY swr.sources SET oauth2 = oauth2 WHERE %s", condition), 1, &type,
			&value, NULL, false, 0);
	}
	PG_FINALLY();
	{
		imposed = SWR_EFFECT_NONE;
	}
	PG_END_TRY();
	SPI_finish();
}

/* Another client may stand for another account, so its sources' payloads expire. */
Datum
swr_client_changed(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	bool is_deleted = CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_FOR_ROW(trigger->tg_event) &&
					  TRIGGER_FIRED_BY_DELETE(trigger->tg_event);
	SwrRow before;

	if (!(is_deleted ? swr_schema_read(SWR_OAUTH2_CLIENTS, trigger->tg_relation,
									   trigger->tg_trigtuple, &before)
					 : changes_row(update_trigger(fcinfo), &before)))
		return PointerGetDatum(NULL);

	impose(SWR_EFFECT_EXPIRES, "oauth2 = $1", before.values.datums[SWR_CLIENT_NAME]);
	return PointerGetDatum(NULL);
}

/* The keys that have failed for lack of a host may succeed now. */
Datum
swr_delegation_changed([[maybe_unused]] FunctionCallInfo fcinfo)
{
	impose(
		SWR_EFFECT_RESETS,
		"written_by IS NOT NULL OR oauth2 IN (SELECT name FROM ONLY swr.oauth2_clients WHERE written_by IS NOT NULL)",
		CStringGetTextDatum(""));
	return PointerGetDatum(NULL);
}

/*
 * Keeps written_by of a source or a client, whatever the statement says of it.  A role that is no
 * delegate must have been granted the table itself.  That is checked again here, since it may write
 * through a delegate's view, or its delegation may have ended since the statement began.
 */
Datum
swr_sign(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	Relation rel;
	HeapTuple tuple =
		swr_trigger_row(fcinfo,
						CALLED_AS_TRIGGER(fcinfo) && RelationGetRelid(trigger->tg_relation) ==
														 swr_schema_oid(SWR_SOURCES)
							? SWR_SOURCES
							: SWR_OAUTH2_CLIENTS,
						&rel);
	AclMode mode = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? ACL_UPDATE : ACL_INSERT;
	Oid writer = !superuser() && swr_delegation_covers(GetUserId()) ? GetUserId() : InvalidOid;

	if (imposed != SWR_EFFECT_NONE && superuser())
		return PointerGetDatum(tuple);
	if (!OidIsValid(writer) &&
		pg_class_aclcheck(RelationGetRelid(rel), GetUserId(), mode) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(RelationGetRelid(rel), GetUserId(), mode, ACLMASK_ANY) !=
			ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(rel));
	return PointerGetDatum(swr_trigger_set(rel, tuple, &written_by, ObjectIdGetDatum(writer)));
}
