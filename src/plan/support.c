/*
 * support.c
 *	  The planner support function of swr_read and swr_get.
 *
 * Reads must leave FROM after views have been pulled up, and before the joins are planned.
 * PostgreSQL has no hook there, and planner_hook would come too late for a connection's first
 * query, whose planning is what loads the library.
 *
 * But at that point the planner simplifies the lateral calls in the range table a second time, in
 * order. So the first time, this adds an entry at the end that no join refers to: a marker, whose
 * call brings the planner back here when all the others are done.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "parser/parsetree.h"

#include "base/compat.h"
#include "plan/hoist.h"
#include "plan/query.h"

PG_FUNCTION_INFO_V1(swr_plan_read);

/* A marker is a read whose key is a constant with this location. */
constexpr int MARKER_LOCATION = -2;

static bool
is_marker(const FuncExpr *call)
{
	const Node *key = linitial(call->args);

	return IsA(key, Const) && ((const Const *) key)->location == MARKER_LOCATION;
}

/* Returns the call if the entry is a read or a marker, and else NULL. */
static const FuncExpr *
read_of(const RangeTblEntry *entry)
{
	const Node *call = entry->rtekind == RTE_FUNCTION
						   ? linitial_node(RangeTblFunction, entry->functions)->funcexpr
						   : NULL;

	return call != NULL && swr_query_is_read(call) ? (const FuncExpr *) call : NULL;
}

/* Returns its index in the range table, or 0. */
static int
first_marker(const Query *query)
{
	const ListCell *cell;

	foreach(cell, query->rtable)
		if (read_of(lfirst(cell)) != NULL && is_marker(read_of(lfirst(cell))))
			return foreach_current_index(cell) + 1;
	return 0;
}

/* This looks for a column of any query level, and assumes that a subquery has one. */
static bool
find_column(Node *node, void *arg)
{
	return node != NULL &&
		   (IsA(node, Var) || IsA(node, SubLink) || expression_tree_walker(node, find_column, arg));
}

/* The plain read of one key, which is the most common query of all, has nothing to move. */
static bool
needs_marker(const Query *query)
{
	bool is_plain = list_length(query->rtable) == 1 && !query->hasAggs;
	const ListCell *cell;

	foreach(cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_FUNCTION &&
			(!is_plain || find_column((Node *) entry->functions, NULL)) && read_of(entry) != NULL)
			return first_marker(query) == 0;
	}
	return false;
}

static RangeTblEntry *
add_entry(Query *query, RTEKind kind)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = kind;
	entry->eref = makeAlias("swr marker", NIL);
	query->rtable = lappend(query->rtable, entry);
	return entry;
}

/*
 * Between its two passes the planner surveys the range table.  The marker is lateral, which gets it
 * a second pass, and sets hasLateralRTEs so that the passes can be told apart.  An empty entry
 * makes the planner later take what is left of reads out of the joins.
 */
static void
add_marker(Query *query, const FuncExpr *read)
{
	RangeTblFunction *function = makeNode(RangeTblFunction);
	RangeTblEntry *marker;
	Const *key = makeNullConst(TEXTOID, -1, InvalidOid);

	key->location = MARKER_LOCATION;
	function->funcexpr = (Node *) makeFuncExpr(read->funcid, read->funcresulttype, list_make1(key),
											   InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	add_entry(query, RTE_RESULT);
	marker = add_entry(query, RTE_FUNCTION);
	marker->functions = list_make1(function);
	marker->lateral = true;
}

/* Each view that has been pulled up has brought its own marker, and the last one counts. */
static void
pass_marker(PlannerInfo *root)
{
	int index = first_marker(root->parse);

	if (index == 0)
		return;
	rt_fetch(index, root->parse->rtable)->rtekind = RTE_RESULT;
	if (first_marker(root->parse) == 0)
		swr_hoist_reads(root, index);
}

Datum
swr_plan_read(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	PlannerInfo *root = IsA(request, SupportRequestSimplify) ? request->root : NULL;

	swr_query_set_support(fcinfo->flinfo->fn_oid);
	if (root == NULL || root->parse == NULL || root->simple_rel_array != NULL)
		PG_RETURN_POINTER(NULL);
	if (root->hasLateralRTEs && is_marker(request->fcall))
		pass_marker(root);
	else if (!root->hasLateralRTEs && needs_marker(root->parse))
		add_marker(root->parse, request->fcall);
	PG_RETURN_POINTER(NULL);
}
