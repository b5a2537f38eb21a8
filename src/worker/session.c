/*
 * session.c
 *	  Setting up the session of the worker or of a helper.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "base/catch.h"
#include "base/interrupt.h"
#include "base/settings.h"
#include "worker/session.h"

/*
 * Bodies are converted from UTF-8.  PostgreSQL keeps the conversion for the client's encoding at
 * hand, so a sandbox, which can read no catalog, can then use it.
 */
static void
load_conversions([[maybe_unused]] void *arg)
{
	SetConfigOption("client_encoding", "UTF8", PGC_USERSET, PGC_S_OVERRIDE);
}

/* The database's and the role's own settings are meant for its users. */
void
swr_session_configure(const char *name)
{
	const char *const settings[][2] = {{"default_transaction_isolation", "read committed"},
									   {"default_transaction_read_only", "off"},
									   {"search_path", "pg_catalog, pg_temp"},
									   {"role", "none"},
									   {"session_replication_role", "origin"},
									   {"transaction_timeout", "0"},
									   {"check_function_bodies", "on"},
									   {"exit_on_error", "off"},
									   {"application_name", name}};

	for (size_t i = 0; i < lengthof(settings); i++)
		if (GetConfigOption(settings[i][0], true, false) != NULL)
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	swr_catch_transaction(load_conversions, NULL);
	swr_interrupt_init();
	swr_is_own_process = true;
}
