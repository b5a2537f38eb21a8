/*
 * settings.c
 *	  The swr.* configuration parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/guc.h"

#include "base/catch.h"
#include "base/pq.h"
#include "base/settings.h"

int swr_max_refreshes_per_statement = 1000;
int swr_max_in_flight = 256;
int swr_max_body_memory = 1024 * 1024;
char *swr_primary_conninfo = NULL;
bool swr_offline = false;
bool swr_server_is_offline = false;
bool swr_preloaded = false;
bool swr_is_own_process = false;

static void
load_libpq([[maybe_unused]] void *arg)
{
	swr_pq();
}

/* Refuses a password, because until the library is loaded anyone can SHOW the setting. */
static bool
check_conninfo(char **value, [[maybe_unused]] void **extra, [[maybe_unused]] GucSource source)
{
	PQconninfoOption *options;
	const ErrorData *error;
	bool has_password = false;

	if (**value == '\0')
		return true;
	/* The postmaster checks the value at a reload, and an error would end it. */
	error = swr_catch_any(load_libpq, NULL);
	if (error != NULL)
	{
		GUC_check_errmsg("swr.primary_conninfo cannot be used: %s", error->message);
		return false;
	}
	options = swr_pq()->conninfoParse(*value, NULL);

	if (options == NULL)
	{
		/* The default message would quote the value. */
		GUC_check_errmsg("swr.primary_conninfo is not a valid connection string");
		return false;
	}
	for (const PQconninfoOption *option = options; option->keyword != NULL; option++)
		has_password |= option->val != NULL && option->dispchar[0] == '*';
	swr_pq()->conninfoFree(options);

	if (has_password)
	{
		GUC_check_errmsg("swr.primary_conninfo must not contain a password");
		GUC_check_errhint("Put the password in a file, and name that with passfile.");
	}
	return !has_password;
}

/* PostgreSQL checks the server's own value even where a role's or a database's overrides it. */
static bool
check_offline(bool *value, [[maybe_unused]] void **extra, GucSource source)
{
	if (source <= PGC_S_ARGV)
		swr_server_is_offline = *value;
	return true;
}

void
swr_settings_define(void)
{
	swr_preloaded = process_shared_preload_libraries_in_progress;

	DefineCustomIntVariable("swr.max_refreshes_per_statement",
							"Most refreshes that the reads of one statement ask for.", NULL,
							&swr_max_refreshes_per_statement, swr_max_refreshes_per_statement, 0,
							PG_INT32_MAX, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"swr.max_in_flight", "Most requests that all sources of a database have open together.",
		NULL, &swr_max_in_flight, swr_max_in_flight, 1, 10000, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("swr.max_body_memory",
							"Most memory that decoding one response may take.", NULL,
							&swr_max_body_memory, swr_max_body_memory, 1024, MAX_KILOBYTES,
							PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomBoolVariable("swr.offline",
							 "Whether nothing that this connection does causes a request.", NULL,
							 &swr_offline, false, PGC_USERSET, 0, check_offline, NULL, NULL);
	DefineCustomStringVariable(
		"swr.primary_conninfo", "Connection string with which a standby forwards refreshes.", NULL,
		&swr_primary_conninfo, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY, check_conninfo, NULL, NULL);
	MarkGUCPrefixReserved("swr");
}
