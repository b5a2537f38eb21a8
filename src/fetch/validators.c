/*
 * validators.c
 *	  Conditional requests: which validators to send, to keep and to believe.
 *
 * A validator tells apart the versions of one resource, as one account sees it, and means nothing
 * for another. So it is stored with a stamp of the URL that gave it and of the secrets that were
 * used, and is sent only with a request that has the same.
 *
 * Many APIs have no validators. A hash of the response is then one of swr's own, which saves no
 * bytes, but all of the parsing.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "fetch/redact.h"
#include "fetch/validators.h"
#include "source/secret.h"
#include "store/snapshot.h"

/* A smaller body is parsed in no time, and hashing a larger one would hold up the worker. */
constexpr int LEAST_HASHED = 1024;
constexpr int64 MOST_HASHED = 2 * 1024 * 1024;

constexpr int64 RETENTION_MARGIN = USECS_PER_MINUTE;

static bool
can_be_conditional(const SwrJob *job)
{
	const SwrSource *source = job->source;

	return strcmp(source->method, "GET") == 0 && source->batch_items == 0 &&
		   source->max_pages <= 1 && job->completion->is_queued && !job->exchange.was_diverted &&
		   !job->exchange.overrides.cross_origin;
}

/* The template's own URL counts as 0, since a change of the template expires the payload anyway. */
static int64
stamp_of(const SwrJob *job)
{
	const char *url = job->exchange.overrides.url;
	uint64 place =
		url != NULL ? swr_key_from_string(swr_redact(url, job->bindings.secrets)).hash : 0;

	return swr_secret_extend_stamp(place, job->source->secrets, &job->ids[0]) | 1;
}

static char *
copy_text(const SwrJob *job, Datum value)
{
	return value != 0 ? MemoryContextStrdup(job->exchange.context, TextDatumGetCString(value))
					  : NULL;
}

/*
 * Whether the payload may be renewed unseen.  A final one may not, so that final_when sees its body
 * again.
 */
static bool
can_be_renewed(const SwrJob *job, const SwrSnapshot *snapshot, TimestampTz at)
{
	const SwrAges *ages = &job->source->ages;

	return !snapshot->facts.final && swr_freshness_has_payload(ages, &snapshot->facts, at) &&
		   !swr_freshness_is_outdated(ages, &snapshot->facts);
}

/* Sets the validators for the request that is being prepared, if the stored ones are its own. */
void
swr_validators_add(SwrJob *job)
{
	SwrExchange *exchange = &job->exchange;
	SwrSnapshot snapshot;
	const SwrValidators *stored = &snapshot.validators;

	exchange->overrides.etag = NULL;
	exchange->overrides.last_modified = NULL;
	if (!can_be_conditional(job))
		return;
	exchange->validator_stamp = stamp_of(job);
	swr_snapshot_find(job->source, &job->outcomes[0].key, SWR_LATEST, &snapshot);
	/* 1.0 stored no stamp. */
	if ((stored->etag == 0 && stored->last_modified == 0) || exchange->is_unconditional ||
		(stored->stamp != 0 ? stored->stamp != exchange->validator_stamp
							: exchange->overrides.url != NULL) ||
		!can_be_renewed(job, &snapshot, snapshot.found_at))
		return;
	/*
	 * Some servers would answer by the date alone, which can stay the same when the ETag does not.
	 */
	exchange->stored_last_modified = copy_text(job, stored->last_modified);
	exchange->overrides.etag = copy_text(job, stored->etag);
	if (stored->etag == 0)
		exchange->overrides.last_modified = exchange->stored_last_modified;
}

/*
 * In a transaction, for a response whose payload depends on nothing but its body and its type:
 * notes its hash, and returns whether the stored payload was made from the same.  That must outlast
 * the storing of the outcome.
 */
bool
swr_validators_is_same_body(SwrJob *job)
{
	SwrExchange *exchange = &job->exchange;
	const SwrBlob *body = &exchange->response.body;
	const char *type = swr_response_header(&exchange->response, "Content-Type");
	SwrSnapshot snapshot;

	if (body->len < LEAST_HASHED || body->len > MOST_HASHED || !job->completion->is_queued)
		return false;
	exchange->body_hash =
		(int64) swr_file_hash(body,
							  hash_combine64(swr_key_from_string(type != NULL ? type : "").hash,
											 job->source->version)) |
		1;
	swr_snapshot_find(job->source, &job->outcomes[0].key, SWR_LATEST, &snapshot);
	exchange->is_same_body =
		snapshot.validators.body_hash == exchange->body_hash &&
		can_be_renewed(job, &snapshot, swr_clock_add(snapshot.found_at, RETENTION_MARGIN));
	return exchange->is_same_body;
}

static const char *
usable(const SwrResponse *response, const char *name)
{
	const char *value = swr_response_header(response, name);

	return value != NULL && swr_fields_is_validator(value) ? value : NULL;
}

/*
 * A resource that was modified within the second of the response may be again within that second.
 */
static bool
is_just_modified(const SwrResponse *response, const char *last_modified)
{
	const char *date = swr_response_header(response, "Date");

	return date != NULL && swr_response_parse_date(date) != SWR_NO_TIME &&
		   swr_response_parse_date(last_modified) >= swr_response_parse_date(date);
}

/* Puts the validators of a response with a payload into the job's outcome. */
void
swr_validators_keep(SwrJob *job)
{
	const SwrResponse *response = &job->exchange.response;
	SwrOutcome *outcome = &job->outcomes[0];

	outcome->body_hash = job->exchange.body_hash;
	if (!can_be_conditional(job))
		return;
	outcome->etag = swr_job_keep_string(job, usable(response, "ETag"));
	outcome->last_modified = swr_job_keep_string(job, usable(response, "Last-Modified"));
	if (outcome->etag == NULL && outcome->last_modified != NULL &&
		is_just_modified(response, outcome->last_modified))
		outcome->last_modified = NULL;
	if (outcome->etag != NULL || outcome->last_modified != NULL)
		outcome->validator_stamp = job->exchange.validator_stamp;
}

static bool
is_same_date(const char *one, const char *other)
{
	return strcmp(one, other) == 0 ||
		   (swr_response_parse_date(one) != SWR_NO_TIME &&
			swr_response_parse_date(one) == swr_response_parse_date(other));
}

/* Whether a 304 is about the stored payload, and names no other validator than that has. */
bool
swr_validators_are_confirmed(const SwrJob *job)
{
	const SwrExchange *exchange = &job->exchange;
	const char *etag = swr_response_header(&exchange->response, "ETag");
	const char *last_modified = usable(&exchange->response, "Last-Modified");

	if (etag != NULL && exchange->overrides.etag != NULL)
		return swr_fields_same_etag(etag, exchange->overrides.etag);
	if (last_modified != NULL && exchange->stored_last_modified != NULL)
		return is_same_date(last_modified, exchange->stored_last_modified);
	return etag == NULL;
}
