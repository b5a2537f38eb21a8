/*
 * forward.c
 *	  On a standby: passing the mailbox on to the primary.
 *
 * The primary checks each key again, so a standby that lags causes no second call.  An entry stays
 * in the mailbox a little after it has been passed on, to stand in for the queue row until that is
 * replayed.  The worker has nothing else to do here, so it may block.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "mb/pg_wchar.h"
#include "postmaster/interrupt.h"
#include "utils/memutils.h"

#include "base/catch.h"
#include "base/pq.h"
#include "base/settings.h"
#include "shmem/mailbox.h"
#include "shmem/registry.h"
#include "worker/forward.h"

constexpr int DEMANDS_PER_CALL = 1000;
constexpr int64 KEPT_FOR = SWR_MILLISECONDS(500);
constexpr int64 RETRY = SWR_SECONDS(1);
constexpr int64 TIMEOUT = SWR_SECONDS(5);
constexpr int64 LOG_INTERVAL = SWR_SECONDS(60);

typedef struct Forwarded
{
	SwrDemand demand;
	SwrMoment until;
} Forwarded;

static PGconn *primary = NULL;
static char *call = NULL;
static List *kept = NIL; /* oldest first */
static SwrMoment retry_at = SWR_NO_TIME;
static SwrMoment logged_at = SWR_NO_TIME;

void
swr_forward_disconnect(void)
{
	if (primary != NULL)
		swr_pq()->finish(primary);
	primary = NULL;
	retry_at = SWR_NO_TIME;
}

static void
report_failure(const char *cause)
{
	SwrMoment now = swr_clock_now();

	swr_registry_set_error(
		"refreshes cannot be forwarded to the primary through swr.primary_conninfo: see the server log");
	if (swr_clock_since(logged_at, now) < LOG_INTERVAL)
		return;
	logged_at = now;
	ereport(LOG, (errcode(ERRCODE_CONNECTION_FAILURE),
				  errmsg("swr could not forward refreshes to the primary"),
				  errdetail_internal("%s", cause[0] != '\0' ? pchomp(cause)
															: "The primary did not answer.")));
}

/* False once it is time to give up. */
static bool
await_socket(int event, SwrMoment deadline)
{
	int happened = 0;

	while (!(happened & (event | WL_TIMEOUT)) && !ShutdownRequestPending &&
		   swr_pq()->socket(primary) >= 0)
	{
		happened =
			WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | event,
							  swr_pq()->socket(primary),
							  swr_clock_timeout(swr_clock_now(), deadline), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return (happened & event) != 0;
}

/* NULL if the connection has failed. */
static PGresult *
query(const char *sql, int nparameters, const char *const *parameters)
{
	SwrMoment deadline = swr_clock_now() + TIMEOUT;
	PGresult *result = NULL;
	bool alive =
		swr_pq()->sendQueryParams(primary, sql, nparameters, NULL, parameters, NULL, NULL, 0);

	while (alive && swr_pq()->flush(primary) == 1)
		alive = await_socket(WL_SOCKET_WRITEABLE, deadline);
	while (alive)
	{
		PGresult *next;

		if (swr_pq()->isBusy(primary))
			alive = await_socket(WL_SOCKET_READABLE, deadline) && swr_pq()->consumeInput(primary);
		else if ((next = swr_pq()->getResult(primary)) == NULL)
			break;
		else
		{
			swr_pq()->clear(result);
			result = next;
		}
	}
	if (alive && swr_pq()->status(primary) == CONNECTION_OK)
		return result;
	swr_pq()->clear(result);
	return NULL;
}

static void
find_database_name(void *arg)
{
	*(char **) arg = get_database_name(MyDatabaseId);
}

static bool
open_connection(void)
{
	/* The first dbname is expanded, and the second fills in only what it leaves out. */
	const char *keywords[] = {"fallback_application_name", "dbname", "dbname", "client_encoding",
							  NULL};
	const char *values[] = {"swr standby", swr_primary_conninfo, NULL, GetDatabaseEncodingName(),
							NULL};
	PQconninfoOption *options = swr_pq()->conninfoParse(swr_primary_conninfo, NULL);
	PostgresPollingStatusType state = PGRES_POLLING_WRITING;
	SwrMoment deadline = swr_clock_now() + TIMEOUT;

	swr_catch_transaction(find_database_name, &values[2]);
	for (const PQconninfoOption *option = options; option != NULL && option->keyword != NULL;
		 option++)
		if (strcmp(option->keyword, "dbname") == 0 && option->val != NULL)
			values[2] = NULL;
	swr_pq()->conninfoFree(options);

	primary = swr_pq()->connectStartParams(keywords, values, true);
	while ((state == PGRES_POLLING_READING || state == PGRES_POLLING_WRITING) &&
		   await_socket(state == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE,
						deadline))
		state = swr_pq()->connectPoll(primary);
	return state == PGRES_POLLING_OK && swr_pq()->setnonblocking(primary, true) == 0;
}

static bool
connect_to_primary(void)
{
	PGresult *result =
		!open_connection()
			? NULL
			: query("SELECT extnamespace::pg_catalog.regnamespace FROM pg_catalog.pg_extension "
					"WHERE extname OPERATOR(pg_catalog.=) 'swr'",
					0, NULL);
	bool found = swr_pq()->ntuples(result) == 1;

	if (found && call != NULL)
		pfree(call);
	if (found)
		call = MemoryContextStrdup(
			TopMemoryContext,
			psprintf("SELECT %s.swr_forward($1::pg_catalog.text[], $2::pg_catalog.text[], "
					 "$3::pg_catalog.bool[])",
					 swr_pq()->getvalue(result, 0, 0)));
	swr_pq()->clear(result);
	return found;
}

static void
append_element(StringInfo array, const char *element)
{
	appendStringInfoString(array, array->len == 0 ? "{\"" : ",\"");
	for (const char *c = element; *c != '\0'; c++)
	{
		if (*c == '"' || *c == '\\')
			appendStringInfoChar(array, '\\');
		appendStringInfoChar(array, *c);
	}
	appendStringInfoChar(array, '"');
}

/* False if the primary has not answered.  A demand that it refuses is not sent again. */
static bool
send_demands(const List *demands)
{
	StringInfoData arrays[3];
	const char *parameters[lengthof(arrays)];
	const ListCell *cell;
	PGresult *result;

	for (size_t i = 0; i < lengthof(arrays); i++)
		initStringInfo(&arrays[i]);
	foreach(cell, demands)
	{
		const SwrDemand *demand = lfirst(cell);

		append_element(&arrays[0], demand->key.bytes);
		append_element(&arrays[1], NameStr(demand->audience));
		append_element(&arrays[2], demand->priority == SWR_PRIORITY_WAITING ? "t" : "f");
	}
	for (size_t i = 0; i < lengthof(arrays); i++)
		parameters[i] = psprintf("%s}", arrays[i].data);

	result = query(call, lengthof(parameters), parameters);
	if (result == NULL)
		return false;
	if (swr_pq()->ntuples(result) != 1)
		report_failure(swr_pq()->resultErrorMessage(result));
	else if (!swr_pq()->getisnull(result, 0, 0))
		report_failure(psprintf("Its role lacks the read privilege on source \"%s\".",
								swr_pq()->getvalue(result, 0, 0)));
	else
		swr_registry_set_error("");
	swr_pq()->clear(result);
	return true;
}

/* A connection that has been idle may have been closed, so it gets a second chance. */
static bool
deliver(const List *demands, SwrMoment now)
{
	if (now < retry_at)
		return false;
	if (primary != NULL && send_demands(demands))
		return true;
	swr_forward_disconnect();
	if (connect_to_primary() && send_demands(demands))
		return true;
	report_failure(swr_pq()->errorMessage(primary));
	swr_forward_disconnect();
	retry_at = swr_clock_now() + RETRY;
	return false;
}

static void
keep_in_mailbox(const SwrDemand *demand, SwrMoment until)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Forwarded *forwarded = palloc(sizeof(Forwarded));

	*forwarded = (Forwarded){*demand, until};
	forwarded->demand.key = swr_key_copy(&demand->key);
	kept = lappend(kept, forwarded);
	MemoryContextSwitchTo(caller);
}

/* Returns when to call again. */
SwrMoment
swr_forward_demands(SwrMoment now)
{
	List *demands = swr_mailbox_due(now, DEMANDS_PER_CALL);
	bool unwanted = swr_primary_conninfo[0] == '\0';
	bool done = demands != NIL && (unwanted || deliver(demands, now));
	int expired = 0;
	ListCell *cell;

	foreach(cell, demands)
	{
		swr_mailbox_defer(lfirst(cell), now + RETRY);
		if (done)
			keep_in_mailbox(lfirst(cell), now + KEPT_FOR);
	}
	for (; expired < list_length(kept); expired++)
	{
		Forwarded *forwarded = list_nth(kept, expired);

		if (forwarded->until > now)
			break;
		swr_mailbox_settle(&forwarded->demand);
		pfree(unconstify(char *, forwarded->demand.key.bytes));
		pfree(forwarded);
	}
	kept = list_delete_first_n(kept, expired);
	return kept != NIL ? ((Forwarded *) linitial(kept))->until : SWR_NEVER;
}
