/*
 * secrecy.c
 *	  Keeping a refused write of a secret out of error reports.
 *
 * The server logs an error with its statement, its context and often the failing row. A statement
 * is known to write a secret if it has reached the table or planned a call that does. If it is
 * refused before that, only its text can tell.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/supportnodes.h"
#include "tcop/tcopprot.h"

#include "api/secrecy.h"
#include "rules/sqltext.h"

PG_FUNCTION_INFO_V1(swr_guard_secrets);
PG_FUNCTION_INFO_V1(swr_load_library);

static emit_log_hook_type next_hook = NULL;
static TimestampTz guarded_statement = 0;

static bool
writes_secret(void)
{
	if (guarded_statement != 0 && guarded_statement == GetCurrentStatementStartTimestamp())
		return true;
	return debug_query_string != NULL &&
		   swr_sqltext_writes_secret(debug_query_string,
									 strstr(namespace_search_path, "swr") != NULL);
}

static void
hide_secrets(ErrorData *error)
{
	if (error->elevel >= ERROR && writes_secret())
	{
		error->hide_stmt = true;
		error->context = NULL;
		error->internalquery = NULL;
		/* The details of a duplicate show only the name; those of other errors may show the row. */
		if (error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION)
		{
			error->detail = NULL;
			error->detail_log = NULL;
		}
	}
	if (next_hook != NULL)
		next_hook(error);
}

void
swr_secrecy_init(void)
{
	next_hook = emit_log_hook;
	emit_log_hook = hide_secrets;
}

Datum
swr_guard_secrets([[maybe_unused]] FunctionCallInfo fcinfo)
{
	guarded_statement = GetCurrentStatementStartTimestamp();
	return PointerGetDatum(NULL);
}

/*
 * A planner support function that exists so that the planner loads this library.  For swr.never(),
 * which any query on swr.secrets plans, it gives the constant false.  Its other functions are
 * planned only by a write.
 */
Datum
swr_load_library(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);
	if (((SupportRequestSimplify *) request)->fcall->funcresulttype == BOOLOID)
		PG_RETURN_POINTER(makeBoolConst(false, false));
	return swr_guard_secrets(fcinfo);
}
