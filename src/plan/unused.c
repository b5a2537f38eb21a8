/*
 * unused.c
 *	  Dropping the reads in the select list of a subquery whose rows are only counted.
 *
 * The planner drops a subquery's unused columns itself, but not the volatile ones.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "base/compat.h"
#include "plan/query.h"
#include "plan/unused.h"

/* Ours is one of the subqueries that have no plan yet, and a use of any of them counts. */
static bool
is_used(const PlannerInfo *parent, AttrNumber number)
{
	Bitmapset *used = NULL;
	const ListCell *cell;

	for (int index = 1; index < parent->simple_rel_array_size; index++)
	{
		const RelOptInfo *rel = parent->simple_rel_array[index];

		if (rel == NULL || rel->rtekind != RTE_SUBQUERY || rel->subroot != NULL)
			continue;
		pull_varattnos((Node *) rel->reltarget->exprs, index, &used);
		foreach(cell, rel->baserestrictinfo)
			pull_varattnos((Node *) lfirst_node(RestrictInfo, cell)->clause, index, &used);
	}
	return swr_query_has_column(used, number) || swr_query_has_column(used, InvalidAttrNumber);
}

/* The planner has already numbered the aggregates, and a subquery may have any effect. */
static bool
find_fixture(Node *node, void *arg)
{
	return node != NULL && (IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, SubPlan) ||
							expression_tree_walker(node, find_fixture, arg));
}

void
swr_unused_drop_reads(PlannerInfo *root)
{
	const PlannerInfo *parent = swr_query_enclosing(root);
	ListCell *cell;

	if (parent == NULL || parent->parse->setOperations != NULL || !swr_query_is_counted(parent))
		return;
	foreach(cell, root->processed_tlist)
	{
		TargetEntry *column = lfirst(cell);
		Node *value = (Node *) column->expr;

		if (!column->resjunk && swr_query_can_postpone(column) && swr_query_has_read(root, value) &&
			!swr_query_has_side_effect(value) && !find_fixture(value, NULL) &&
			!is_used(parent, column->resno))
			column->expr = swr_query_null_like(column->expr);
	}
}
