/*
 * token.c
 *	  The worker's OAuth2 access tokens.
 *
 * There is one entry for each client and each value of the id parts that it or the host uses. The
 * first job to need a token requests it, and the others wait.
 *
 * The response may rotate the refresh token, and losing the new one would make its user authorize
 * again. So such a request goes on long after its keys have timed out. Nor is the access token used
 * before the new refresh token is on disk, and on any synchronous standby, since some providers end
 * the old one's life only then.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "fetch/token.h"
#include "store/flush.h"
#include "store/transaction.h"

/* Past this, the tokens that were used longest ago are dropped. */
constexpr Size MAX_BYTES = 12 * 1024 * 1024;
constexpr int64 ADVANCE_INTERVAL = SWR_MILLISECONDS(50);
constexpr int64 STANDBY_INTERVAL = SWR_MILLISECONDS(2);
constexpr int64 ROTATION_TIMEOUT = 2 * USECS_PER_MINUTE;

/* Jobs that have waited this long for one user's token go back to the queue, for a while. */
constexpr int64 PATIENCE = SWR_MILLISECONDS(500);
constexpr int64 SHORTEST_REQUEUE_DELAY = SWR_SECONDS(1);
constexpr int64 LONGEST_REQUEUE_DELAY = SWR_SECONDS(30);

typedef struct SwrToken
{
	char *identity;
	uint64 stamp; /* of the client and secrets that it was asked for with */
	char *value;  /* or NULL */
	uint64 serial;
	SwrMoment usable_until;
	dlist_node use_node;

	SwrJob *owner; /* which is requesting it or, until the rotation is on disk, has done so */
	SwrMoment patience_ends;
	SwrSecret refresh;	  /* the one that was sent, in the owner's memory */
	char *rotated;		  /* its successor, until that is on disk */
	XLogRecPtr stored_at; /* where the successor is in the WAL, until a standby has it */
} SwrToken;

static HTAB *tokens = NULL;
static dlist_head by_use = DLIST_STATIC_INIT(by_use);
static List *pending = NIL; /* those with an owner */
static Size bytes = 0;
static uint64 last_serial = 0;

static uint32
hash_identity(const void *key, [[maybe_unused]] Size size)
{
	const char *identity = *(char *const *) key;

	return hash_bytes((const unsigned char *) identity, (int) strlen(identity));
}

static int
compare_identity(const void *a, const void *b, [[maybe_unused]] Size size)
{
	return strcmp(*(char *const *) a, *(char *const *) b);
}

/* Replaces one of an entry's strings. */
static void
set_string(char **field, const char *value)
{
	if (*field != NULL)
	{
		bytes -= GetMemoryChunkSpace(*field);
		pfree(*field);
	}
	*field = value != NULL ? MemoryContextStrdup(TopMemoryContext, value) : NULL;
	bytes += value != NULL ? GetMemoryChunkSpace(*field) : 0;
}

static void
evict(void)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &by_use)
	{
		SwrToken *token = dlist_container(SwrToken, use_node, iter.cur);
		char *identity = token->identity;

		if (bytes + hash_get_num_entries(tokens) * sizeof(SwrToken) <= MAX_BYTES)
			break;
		if (token->owner != NULL)
			continue;
		dlist_delete(iter.cur);
		set_string(&token->value, NULL);
		hash_search(tokens, &identity, HASH_REMOVE, NULL);
		set_string(&identity, NULL);
	}
}

/*
 * Appends the identity of the job's credentials, and returns their stamp.  Sources may share a
 * client.
 */
static uint64
credentials_of(const SwrJob *job, StringInfo identity)
{
	const SwrClient *client = job->source->client;
	const SwrIdFormat *format = &job->source->id_format;
	const SwrTemplate *url = &job->source->url;
	const SwrId *id = &job->bindings.ids[0];

	appendStringInfo(identity, "%zu:%s", strlen(client->name), client->name);
	for (int i = 0; i < format->nparts; i++)
		if ((client->parts | url->host_parts) & (1U << i))
			appendStringInfo(identity, " %.*s=%d:%.*s", format->names[i].len,
							 format->names[i].bytes, id->parts[i].len, id->parts[i].len,
							 id->parts[i].bytes);
	for (const SwrPiece *piece = url->pieces; piece < url->pieces + url->npieces; piece++)
		if (piece->in_host && piece->name != NULL)
			appendStringInfo(identity, " " INT64_FORMAT,
							 swr_secret_read(piece->name, id).changed_at);
	return swr_secret_extend_stamp(client->changed_at, client->secrets, id);
}

/* The entry for the job's credentials, without a token that was issued for earlier ones. */
static SwrToken *
find_token(const SwrJob *job)
{
	uint64 stamp;
	StringInfoData identity;
	SwrToken *token;
	bool found;

	if (tokens == NULL)
	{
		HASHCTL shape = {.keysize = sizeof(char *),
						 .entrysize = sizeof(SwrToken),
						 .hash = hash_identity,
						 .match = compare_identity};

		tokens = hash_create("swr tokens", 16, &shape, HASH_ELEM | HASH_FUNCTION | HASH_COMPARE);
	}
	initStringInfo(&identity);
	stamp = credentials_of(job, &identity);

	evict();
	token = hash_search(tokens, &identity.data, HASH_ENTER, &found);
	if (found)
		dlist_delete(&token->use_node);
	else
	{
		*token = (SwrToken){};
		set_string(&token->identity, identity.data);
	}
	dlist_push_tail(&by_use, &token->use_node);
	if (token->stamp != stamp && token->owner == NULL)
	{
		set_string(&token->value, NULL);
		token->stamp = stamp;
	}
	return token;
}

static void
await(SwrJob *job, SwrToken *token)
{
	job->token.awaited = token;
	job->token.is_behind_rival = false;
	job->token.awaited_since = swr_clock_now();
}

/*
 * Returns the token for which the job's refresh token is being spent, as for another scope; or
 * NULL.
 */
static SwrToken *
find_rival(const SwrJob *job)
{
	const SwrTemplate *template = job->source->client->refresh_token;
	const char *name = template != NULL ? swr_template_name(template, &job->bindings.ids[0]) : NULL;
	ListCell *cell;

	foreach(cell, name != NULL ? pending : NIL)
	{
		SwrToken *token = lfirst(cell);

		if (token->refresh.name != NULL && strcmp(token->refresh.name, name) == 0)
			return token;
	}
	return NULL;
}

/* In a transaction, and in the memory of the job's exchange. */
SwrTokenNeed
swr_token_acquire(SwrJob *job)
{
	SwrToken *token = find_token(job);
	int64 timeout = job->source->timeout - job->exchange.time_used;
	SwrSecret refresh = {};
	SwrToken *rival;
	MemoryContext caller;

	if (token->owner != NULL)
	{
		await(job, token);
		return SWR_TOKEN_AWAITED;
	}
	/* However short its life, a token serves the jobs that waited for it once. */
	if (token->value != NULL &&
		(swr_clock_now() < token->usable_until ||
		 (job->token.serial == token->serial && job->bindings.token == NULL)))
	{
		job->token.serial = token->serial;
		job->bindings.token = swr_render_note_secret(&job->bindings, token->value);
		return SWR_TOKEN_AT_HAND;
	}

	rival = find_rival(job);
	if (rival != NULL)
	{
		await(job, rival);
		job->token.is_behind_rival = true;
		return SWR_TOKEN_AWAITED;
	}
	job->exchange.request = swr_oauth2_request(job->source, &job->bindings, &refresh);
	job->exchange.request.connect_timeout = timeout;
	job->exchange.request.timeout = refresh.name != NULL ? Max(timeout, ROTATION_TIMEOUT) : timeout;
	set_string(&token->value, NULL);

	token->refresh = refresh;
	token->owner = job;
	token->patience_ends = job->source->secret_parts != 0 ? swr_clock_now() + PATIENCE : SWR_NEVER;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	pending = lappend(pending, token);
	MemoryContextSwitchTo(caller);
	job->token.requested = token;
	return SWR_TOKEN_TO_REQUEST;
}

/* Returns the jobs that wait for a token, with the one that has requested it first. */
static List *
jobs_awaiting(const SwrToken *token)
{
	List *awaiting = NIL;
	ListCell *cell;

	foreach(cell, swr_job_list(SWR_JOB_AWAITING_TOKEN))
		if (((SwrJob *) lfirst(cell))->token.awaited == token)
			awaiting = lfirst(cell) == token->owner ? lcons(lfirst(cell), awaiting)
													: lappend(awaiting, lfirst(cell));
	return awaiting;
}

/* The step for jobs in state SWR_JOB_AWAITING_TOKEN. */
static void
wake_awaiting(SwrToken *token)
{
	ListCell *cell;

	foreach(cell, jobs_awaiting(token))
	{
		SwrJob *job = lfirst(cell);

		job->token.serial = token->serial;
		job->bindings.token = NULL;
		swr_job_enter(job, SWR_JOB_READY);
	}
	pending = list_delete_ptr(pending, token);
	token->owner = NULL;
	token->stored_at = InvalidXLogRecPtr;
}

/* The job's request has brought an access token, a refresh token or both.  It now awaits that. */
void
swr_token_issued(SwrJob *job, const SwrTokenResponse *response)
{
	SwrToken *token = job->token.requested;

	job->token.requested = NULL;
	await(job, token);
	swr_job_enter(job, SWR_JOB_AWAITING_TOKEN);
	set_string(&token->value, response->access_token);
	token->serial = ++last_serial;
	token->usable_until = swr_clock_add(job->exchange.sent_at, response->lifetime);

	if (token->refresh.name != NULL && response->refresh_token != NULL &&
		strcmp(response->refresh_token, token->refresh.value) != 0)
		set_string(&token->rotated, response->refresh_token);
	else
		wake_awaiting(token);
}

/* The token was refused for one user, whose other keys would fare no better. */
void
swr_token_fail_awaiting(SwrJob *job, const char *error, bool passing)
{
	SwrToken *token = job->token.requested;
	ListCell *cell;

	/* They might, if the user has stored a new secret meanwhile. */
	if (credentials_of(job, makeStringInfo()) != token->stamp)
		return;
	foreach(cell, jobs_awaiting(token))
	{
		if (((SwrJob *) lfirst(cell))->token.is_behind_rival)
			continue;
		swr_job_set_passing(lfirst(cell), passing);
		swr_job_end(lfirst(cell), SWR_OUTCOME_FAILURE, error);
	}
}

/*
 * If the job was to request a token, it gives that up, and one of the jobs that await it will
 * instead.
 */
void
swr_token_abandon(SwrJob *job)
{
	if (job->token.requested != NULL)
		wake_awaiting(job->token.requested);
	job->token.requested = NULL;
}

/* In a transaction: the source has refused the job's token, which may have been replaced since. */
void
swr_token_reject(SwrJob *job)
{
	SwrToken *token = find_token(job);

	if (token->serial == job->token.serial && token->owner == NULL)
		set_string(&token->value, NULL);
}

static void
store_rotated(SwrWriter *writer, void *arg)
{
	List **rotated = arg;
	ListCell *cell;

	foreach(cell, *rotated)
	{
		SwrToken *token = lfirst(cell);

		if (!swr_secret_rotate(writer, &token->refresh, token->rotated))
			*rotated = foreach_delete_current(*rotated, cell);
	}
}

/* The keys of one user must not take up all of a source's concurrency with waiting. */
static void
requeue_awaiting(SwrToken *token, SwrMoment now)
{
	ListCell *cell;

	foreach(cell, jobs_awaiting(token))
	{
		SwrJob *job = lfirst(cell);

		if (job == token->owner || job->requests > 0 || !job->completion->is_queued)
			continue;
		swr_job_delay(
			job,
			Min(Max(now - token->patience_ends, SHORTEST_REQUEUE_DELAY), LONGEST_REQUEUE_DELAY),
			true);
		swr_job_give_back(job, NULL);
	}
}

/*
 * Fails the keys that have waited longer than their timeout for a rotation, which itself goes on.
 */
static void
time_out_awaiting(SwrToken *token, SwrMoment now)
{
	SwrJob *owner = token->owner;
	bool is_stored = !XLogRecPtrIsInvalid(token->stored_at);
	const char *error =
		is_stored
			? "the OAuth2 token cannot be used until a synchronous standby has the rotated refresh token: check synchronous_standby_names"
			: "the OAuth2 token request failed: it timed out, although its response is still awaited: raise timeout";
	int64 waited;
	ListCell *cell;

	if (token->refresh.name == NULL || (!is_stored && owner->state != SWR_JOB_SENT))
		return;
	waited = is_stored ? now - owner->token.awaited_since
					   : swr_transfer_waited(owner->exchange.transfer);
	foreach(cell, jobs_awaiting(token))
	{
		SwrJob *job = lfirst(cell);

		if (job != owner && Min(now - job->token.awaited_since, waited) > job->source->timeout)
		{
			swr_job_set_passing(job, true);
			swr_job_end(job, SWR_OUTCOME_FAILURE, error);
		}
	}
	if (waited > owner->source->timeout)
		swr_job_fail_early(owner, error);
}

static void
store_all_rotated(void)
{
	static SwrBookkeeping bookkeeping = {
		.name = "a rotated refresh token", .table = SWR_SECRETS, .write = store_rotated};
	List *rotated = NIL;
	XLogRecPtr end;
	ListCell *cell;

	foreach(cell, pending)
		if (((SwrToken *) lfirst(cell))->rotated != NULL)
			rotated = lappend(rotated, lfirst(cell));
	if (rotated == NIL || !swr_transaction_write_bookkeeping(&bookkeeping, &rotated) ||
		rotated == NIL)
		return;
	/* If nothing had to be written, there may be no commit to wait for. */
	end = Max(swr_flush(), (XLogRecPtr) 1);
	foreach(cell, rotated)
	{
		set_string(&((SwrToken *) lfirst(cell))->rotated, NULL);
		((SwrToken *) lfirst(cell))->stored_at = end;
	}
}

/* Stores rotated refresh tokens, and moves on the jobs that wait.  Returns when to call again. */
SwrMoment
swr_token_advance(SwrMoment now)
{
	SwrMoment next = SWR_NEVER;
	ListCell *cell;

	store_all_rotated();
	foreach(cell, list_copy(pending))
	{
		SwrToken *token = lfirst(cell);
		bool is_stored = !XLogRecPtrIsInvalid(token->stored_at);

		if (is_stored && swr_flush_is_replicated(token->stored_at))
		{
			wake_awaiting(token);
			continue;
		}
		if (now >= token->patience_ends)
			requeue_awaiting(token, now);
		time_out_awaiting(token, now);
		/* A standby that is up answers at once. */
		next =
			Min(next, now + (is_stored && now - token->owner->token.awaited_since < ADVANCE_INTERVAL
								 ? STANDBY_INTERVAL
								 : ADVANCE_INTERVAL));
	}
	return next;
}

/* The name of a refresh token that exiting now could lose; NULL if there is none. */
const char *
swr_token_at_risk(void)
{
	ListCell *cell;

	foreach(cell, pending)
		if (((SwrToken *) lfirst(cell))->refresh.name != NULL &&
			XLogRecPtrIsInvalid(((SwrToken *) lfirst(cell))->stored_at))
			return ((SwrToken *) lfirst(cell))->refresh.name;
	return NULL;
}
