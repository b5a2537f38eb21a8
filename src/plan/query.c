/*
 * query.c
 *	  What kind of query is being planned, and where it reads.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "plan/query.h"

/* The name of a hidden column that a read has been moved to. */
#define HOISTED "swr read"

static Oid support = InvalidOid;

/* A read is a call of a function that has this support function. */
void
swr_query_set_support(Oid function)
{
	support = function;
}

bool
swr_query_is_read(const Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid;

	return function >= FirstNormalObjectId && get_func_support(function) == support;
}

static bool
find_read(Node *node, void *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_read, root, 0);
	if (IsA(node, SubPlan))
	{
		const PlannerInfo *inner =
			list_nth(((PlannerInfo *) root)->glob->subroots, ((SubPlan *) node)->plan_id - 1);

		if (find_read((Node *) inner->parse, root))
			return true;
	}
	return swr_query_is_read(node) || expression_tree_walker(node, find_read, root);
}

/* Whether an expression reads, even in a subquery. */
bool
swr_query_has_read(PlannerInfo *root, Node *node)
{
	return OidIsValid(support) && find_read(node, root);
}

static bool
is_volatile(Oid function, [[maybe_unused]] void *arg)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE;
}

static bool
find_side_effect(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, NextValueExpr) ||
		(!swr_query_is_read(node) && check_functions_in_node(node, is_volatile, NULL)))
		return true;
	return expression_tree_walker(node, find_side_effect, arg);
}

/* Whether an expression calls a volatile function that is not a read. */
bool
swr_query_has_side_effect(Node *node)
{
	return find_side_effect(node, NULL);
}

/*
 * Returns the query in whose FROM or set operation this one stands, or NULL.  Other subqueries are
 * planned before their parent has got as far as its equivalence classes.
 */
PlannerInfo *
swr_query_enclosing(const PlannerInfo *root)
{
	PlannerInfo *parent = root->parent_root;

	return parent != NULL && parent->ec_merging_done ? parent : NULL;
}

/* Whether a LIMIT or an OFFSET may leave some of the query's rows out. */
bool
swr_query_is_paged(const PlannerInfo *root)
{
	for (; root != NULL; root = swr_query_enclosing(root))
	{
		Query *query = root->parse;

		if (query->commandType != CMD_SELECT || query->groupingSets != NIL ||
			(query->groupClause == NIL && (query->hasAggs || root->hasHavingQual)))
			return false;
		if (limit_needed(query))
			return true;
	}
	return false;
}

static bool
find_count(Node *node, void *has_other)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, find_count, has_other);
	if (((Aggref *) node)->aggfnoid == F_COUNT_ || ((Aggref *) node)->aggfnoid == F_COUNT_ANY)
		return true;
	*(bool *) has_other = true;
	return false;
}

/* The planner may have dropped a count that nothing uses. */
static bool
counts(const Query *query)
{
	bool has_other = false;

	return query->hasAggs && (find_count((Node *) query->targetList, &has_other) ||
							  find_count(query->havingQual, &has_other) || !has_other);
}

/* Finds a query that has a WITH query of this name in its FROM, and does not count. */
static bool
find_uncounted_use(Node *node, void *name)
{
	const ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, find_uncounted_use, name);
	foreach(cell, ((Query *) node)->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_CTE && strcmp(entry->ctename, name) == 0 &&
			!counts((Query *) node))
			return true;
	}
	return query_tree_walker((Query *) node, find_uncounted_use, name, 0);
}

/* A query's WITH list is planned first and in order, so ours is the first that has no plan yet. */
static bool
is_counted_with_query(const PlannerInfo *root)
{
	const PlannerInfo *parent = root->parent_root;
	const CommonTableExpr *with;

	if (parent == NULL || root->parse->commandType != CMD_SELECT ||
		list_length(parent->cte_plan_ids) >= list_length(parent->parse->cteList))
		return false;
	with = list_nth(parent->parse->cteList, list_length(parent->cte_plan_ids));
	return !find_uncounted_use((Node *) parent->parse, with->ctename);
}

/* Whether the query's rows are counted. */
bool
swr_query_is_counted(const PlannerInfo *root)
{
	for (; root != NULL; root = swr_query_enclosing(root))
		if (counts(root->parse) || is_counted_with_query(root))
			return true;
	return false;
}

/* Whether a column of the select list has no say in which rows there are, or in their order. */
bool
swr_query_can_postpone(const TargetEntry *column)
{
	return column->ressortgroupref == 0 && !expression_returns_set((Node *) column->expr);
}

/* Whether reads can move to the select list.  A row that stands for many has no key of its own. */
bool
swr_query_can_take_reads(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return swr_query_is_paged(root) && query->groupClause == NIL &&
		   (query->distinctClause == NIL || query->hasDistinctOn);
}

/* Appends a hidden column, which is computed once for each row and before those to its left. */
List *
swr_query_add_hoisted(List *columns, Expr *read)
{
	return lappend(columns,
				   makeTargetEntry(read, (AttrNumber) (list_length(columns) + 1), HOISTED, true));
}

bool
swr_query_is_hoisted(const TargetEntry *column)
{
	return column->resjunk && column->resname != NULL && strcmp(column->resname, HOISTED) == 0;
}

/* Returns what the columns are computed from. */
List *
swr_query_inputs(List *columns)
{
	return pull_var_clause((Node *) columns, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_WINDOWFUNCS |
												 PVC_INCLUDE_PLACEHOLDERS);
}

/* The set is one that pull_varattnos has made. */
bool
swr_query_has_column(const Bitmapset *columns, AttrNumber number)
{
	return bms_is_member(number - FirstLowInvalidHeapAttributeNumber, columns);
}

Expr *
swr_query_null_like(const Expr *expression)
{
	const Node *value = (const Node *) expression;

	return (Expr *) makeNullConst(exprType(value), exprTypmod(value), exprCollation(value));
}
