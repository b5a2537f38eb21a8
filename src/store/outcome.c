/*
 * outcome.c
 *	  Storing how an attempt to refresh a key ended, and notifying of it.
 *
 * An outcome is stored only if the key's queue row is still that of its claim, and the source still
 * has the version under which the request was made. Otherwise it is fenced off, and dropped.
 * Nothing here waits for a lock.
 */
#include "postgres.h"

#include "commands/async.h"
#include "common/pg_prng.h"
#include "utils/json.h"

#include "mirror/mirror.h"
#include "rules/backoff.h"
#include "store/edit.h"
#include "store/outcome.h"

static Datum
text_or_null(const char *string)
{
	return string != NULL ? CStringGetTextDatum(string) : 0;
}

static void
send_notification(const SwrEdit *edit, SwrStoreResult stored, bool changed)
{
	SwrStatus status = stored == SWR_STORED_PAYLOAD		? SWR_STATUS_FRESH
					   : stored == SWR_STORED_NOT_FOUND ? SWR_STATUS_NOT_FOUND
														: SWR_STATUS_ERROR;
	StringInfoData message;

	initStringInfo(&message);
	appendStringInfoString(&message, "{\"key\": ");
	escape_json(&message, pnstrdup(edit->key->bytes, edit->key->len));
	appendStringInfoString(&message, ", \"status\": \"");
	appendStringInfoString(&message, swr_freshness_status_name(status));
	appendStringInfoString(&message,
						   changed ? "\", \"changed\": true}" : "\", \"changed\": false}");
	Async_Notify(edit->source->channel, message.data);
}

/* These three return whether what a read would serve has changed. */
static bool
apply_payload(SwrEdit *edit, const SwrOutcome *outcome)
{
	SwrSnapshot *snapshot = &edit->snapshot;
	bool renewed = outcome->kind == SWR_OUTCOME_NOT_MODIFIED;

	bool changed = !swr_freshness_has_payload(&edit->source->ages, &snapshot->facts, edit->now);

	if (!renewed)
		changed |=
			swr_snapshot_set_payload(snapshot, PointerGetDatum(swr_file_load(&outcome->payload)));
	if (!renewed || outcome->body_hash != 0)
		snapshot->validators =
			(SwrValidators){text_or_null(outcome->etag), text_or_null(outcome->last_modified),
							outcome->validator_stamp, outcome->body_hash};
	swr_snapshot_reset_state(snapshot);
	snapshot->facts.final = outcome->final;
	snapshot->facts.fetched_at = outcome->sent_at;
	snapshot->facts.source_version = outcome->source_version;
	return changed;
}

static bool
apply_not_found(SwrEdit *edit, const SwrOutcome *outcome)
{
	SwrSnapshot *snapshot = &edit->snapshot;
	bool changed = snapshot->facts.not_found_at == SWR_NO_TIME;
	/* An answer that 1.0 stored has no count, and is taken for a later one. */
	int earlier = !changed && snapshot->facts.not_founds == 0
					  ? 2
					  : Min(snapshot->facts.not_founds, PG_INT32_MAX - 1);

	if (outcome->gone)
		swr_snapshot_drop_payload(snapshot);
	snapshot->validators = (SwrValidators){};
	swr_snapshot_reset_state(snapshot);
	snapshot->facts.final = outcome->final;
	snapshot->facts.not_found_at = outcome->sent_at;
	snapshot->facts.not_founds = earlier + 1;
	return changed;
}

/* Returns when one of the audiences first has nothing to be served. */
static TimestampTz
first_unserved_at(const SwrEdit *edit)
{
	TimestampTz first = SWR_NEVER;

	for (int i = 0; i < edit->source->naudiences; i++)
	{
		const SwrAudience *audience = &edit->source->audiences[i];
		TimestampTz until = swr_freshness_served_until(&audience->ages, &edit->snapshot.facts,
													   audience->ttl, edit->now);

		first = Min(first, until);
	}
	return first;
}

static bool
apply_failure(SwrEdit *edit, const SwrOutcome *outcome)
{
	SwrSnapshotFacts *facts = &edit->snapshot.facts;
	int earlier =
		edit->snapshot.request_changed ? 0 : Min(Max(facts->failures, 0), PG_INT32_MAX - 1);
	const SwrSource *source = edit->source;
	TimestampTz needed_at = outcome->passing ? first_unserved_at(edit) : SWR_NEVER;

	facts->failures = earlier + 1;
	facts->retry_flags =
		(facts->retry_flags & ~SWR_RETRY_PASSING) | (outcome->passing ? SWR_RETRY_PASSING : 0);
	facts->next_attempt_at = swr_backoff_end(source->backoff, facts->failures, needed_at,
											 pg_prng_double(&pg_global_prng_state), edit->now);
	/* A manual refresh that fails gives its cooldown back. */
	if (edit->queued.row.tuple != NULL && facts->last_manual_at >= edit->queued.queued_at)
		facts->last_manual_at = SWR_NO_TIME;
	Assert(outcome->error != NULL);
	edit->snapshot.error = CStringGetTextDatum(outcome->error);
	return false;
}

static SwrStoreResult
apply(SwrEdit *edit, SwrOutcome *outcome, bool notify)
{
	SwrStoreResult stored = SWR_STORED_FAILURE;
	bool changed;

	if (outcome->kind == SWR_OUTCOME_NOT_MODIFIED && !edit->snapshot.facts.has_data)
	{
		outcome->kind = SWR_OUTCOME_FAILURE;
		outcome->error = SWR_NOTHING_TO_CONFIRM;
	}
	if (outcome->kind == SWR_OUTCOME_PAYLOAD || outcome->kind == SWR_OUTCOME_NOT_MODIFIED)
		stored = SWR_STORED_PAYLOAD;
	else if (outcome->kind == SWR_OUTCOME_NOT_FOUND)
		stored = SWR_STORED_NOT_FOUND;

	changed = stored == SWR_STORED_PAYLOAD	   ? apply_payload(edit, outcome)
			  : stored == SWR_STORED_NOT_FOUND ? apply_not_found(edit, outcome)
											   : apply_failure(edit, outcome);
	edit->snapshot.stamp = outcome->stamp;
	edit->snapshot.facts.written_at = edit->now;
	swr_edit_finish(edit);
	if (stored == SWR_STORED_PAYLOAD ||
		(stored == SWR_STORED_NOT_FOUND && !swr_freshness_is_mirrored(&edit->snapshot.facts)))
		swr_edit_mirror(edit);
	if (notify && edit->source->channel != NULL)
		send_notification(edit, stored, changed);
	return stored;
}

/* Returns the key to the queue, if that is its outcome and it has attempts left. */
static bool
requeue(SwrEdit *edit, const SwrOutcome *outcome)
{
	SwrQueued *queued = &edit->queued;

	if (outcome->kind == SWR_OUTCOME_UNSENT)
		queued->attempts--;
	else if (outcome->kind != SWR_OUTCOME_AGAIN || queued->attempts >= SWR_MAX_ATTEMPTS)
		return false;
	/* Both times are ahead if the clock has stepped back since the key was queued. */
	queued->queued_at = Min(queued->queued_at, edit->now);
	queued->due_at = Min(queued->due_at, edit->now);
	if (outcome->delay > 0)
		queued->due_at = edit->now + swr_backoff_cap(outcome->delay, USECS_PER_DAY,
													 outcome->delay_doubles ? queued->attempts : 1);
	queued->taken_by = 0;
	swr_queue_save(edit->writer, edit->source, edit->key, queued);
	return true;
}

/* For passing an outcome to a helper, but without its key. */
void
swr_outcome_serialize(SwrCodec *codec, SwrOutcome *outcome)
{
	swr_codec_value(codec, *outcome);
	swr_codec_blob(codec, &outcome->payload);
	outcome->etag = swr_codec_string(codec, outcome->etag);
	outcome->last_modified = swr_codec_string(codec, outcome->last_modified);
	outcome->error = swr_codec_string(codec, outcome->error);
}

/* With SWR_NO_CLAIM, this records the failure of a key that could not even be claimed. */
SwrStoreResult
swr_outcome_store(SwrWriter *writer, SwrOutcome *outcome, bool notify)
{
	SwrSpan name = swr_source_name_in(&outcome->key);
	const SwrSource *source;
	SwrEdit edit;

	if (!swr_cache_lock_name(name, AccessShareLock, false))
		return SWR_STORE_BUSY;
	source = swr_cache_find(name);
	if (source == NULL)
		return SWR_STORED_NOTHING;
	if ((outcome->kind < SWR_OUTCOME_FAILURE && !swr_mirror_try_lock(source)) ||
		!swr_edit_begin(&edit, writer, source, &outcome->key))
		return SWR_STORE_BUSY;
	if (outcome->claim_id !=
			(edit.queued.row.tuple != NULL ? edit.queued.claim_id : SWR_NO_CLAIM) ||
		requeue(&edit, outcome))
		return SWR_STORED_NOTHING;

	if (outcome->kind == SWR_OUTCOME_ABANDONED)
		swr_queue_delete(writer, source, &outcome->key, &edit.queued);
	else if (outcome->source_version != source->version)
		swr_edit_finish(&edit);
	else
		return apply(&edit, outcome, notify);
	return SWR_STORED_NOTHING;
}
