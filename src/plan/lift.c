/*
 * lift.c
 *	  Handing a subquery's reads to the query that cuts a page from it.
 *
 * The planner keeps a subquery or a view apart if it has an ORDER BY, a security barrier or a read
 * in its select list, for example.  It plans that before the parent has any paths.  So the subquery
 * can still give the parent its keys as hidden columns, and put its reads in the parent's select
 * list.  The parent sees no row that it would not have seen anyway.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "base/compat.h"
#include "plan/lift.h"
#include "plan/query.h"

typedef struct Lift
{
	const PlannerInfo *root;
	PlannerInfo *parent;
	RelOptInfo *rel; /* the subquery, as the parent sees it */
	List *columns;	 /* of TargetEntry: the subquery's that read, in the parent's terms */
} Lift;

/* The parent sizes its entries in order.  Returns NULL for a branch of a UNION ALL. */
static RelOptInfo *
subquery_being_planned(const PlannerInfo *parent)
{
	for (int index = 1; index < parent->simple_rel_array_size; index++)
	{
		RelOptInfo *rel = parent->simple_rel_array[index];

		if (rel != NULL && rel->reloptkind == RELOPT_BASEREL && rel->rtekind == RTE_SUBQUERY &&
			rel->rows == 0 && !IS_DUMMY_REL(rel))
			return parent->simple_rte_array[index]->inh ? NULL : rel;
	}
	return NULL;
}

static bool
is_nullable(const Lift *lift)
{
	const ListCell *cell;

	foreach(cell, lift->parent->join_info_list)
	{
		const SpecialJoinInfo *join = lfirst(cell);

		if (bms_overlap(lift->rel->relids, join->syn_righthand) ||
			(join->jointype == JOIN_FULL && bms_overlap(lift->rel->relids, join->syn_lefthand)))
			return true;
	}
	return false;
}

/* Returns all that the parent computes before it knows which rows it returns. */
static List *
early_expressions(const Lift *lift)
{
	List *early = list_make1(lift->parent->parse->jointree);
	const ListCell *cell;

	foreach(cell, lift->rel->baserestrictinfo)
		early = lappend(early, lfirst_node(RestrictInfo, cell)->clause);
	foreach(cell, lift->parent->placeholder_list)
		early = lappend(early, lfirst_node(PlaceHolderInfo, cell)->ph_var);
	foreach(cell, lift->parent->processed_tlist)
		if (!swr_query_can_postpone(lfirst(cell)))
			early = lappend(early, lfirst(cell));
	foreach(cell, swr_query_inputs(lift->parent->processed_tlist))
		if (!IsA(lfirst(cell), Var))
			early = lappend(early, lfirst(cell));
	return early;
}

static Relids *
needed_by(const RelOptInfo *rel, AttrNumber number)
{
	return &rel->attr_needed[number - rel->min_attr];
}

/* In attr_needed, 0 stands for the select list. */
static bool
parent_decides(const Lift *lift, const List *columns)
{
	Bitmapset *early = NULL;
	const ListCell *cell;

	pull_varattnos((Node *) early_expressions(lift), lift->rel->relid, &early);
	if (swr_query_has_column(early, InvalidAttrNumber) ||
		!bms_is_empty(*needed_by(lift->rel, InvalidAttrNumber)))
		return true;
	foreach(cell, columns)
	{
		const TargetEntry *column = lfirst(cell);

		if (!column->resjunk && (swr_query_has_column(early, column->resno) ||
								 bms_next_member(*needed_by(lift->rel, column->resno), 0) > 0))
			return true;
	}
	return false;
}

/* Finds what has a meaning only in the query that it was planned for. */
static bool
find_local(Node *node, void *arg)
{
	return node != NULL && (IsA(node, SubPlan) ||
							(IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
							expression_tree_walker(node, find_local, arg));
}

/* The parent has room only for the columns that the subquery was written with. */
static void
make_room(const Lift *lift, AttrNumber number)
{
	RelOptInfo *rel = lift->rel;
	RangeTblEntry *entry = lift->parent->simple_rte_array[rel->relid];

	while (rel->max_attr < number)
	{
		int last = ++rel->max_attr - rel->min_attr;

		rel->attr_needed = repalloc(rel->attr_needed, sizeof(Relids) * (last + 1));
		rel->attr_needed[last] = NULL;
		rel->attr_widths = repalloc(rel->attr_widths, sizeof(int32) * (last + 1));
		rel->attr_widths[last] = 0;
		entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup("swr input")));
	}
	/*
	 * A scan may take its columns from the parent's copy of the subquery, where only types count.
	 */
	for (int i = list_length(entry->subquery->targetList); i < number; i++)
	{
		TargetEntry *column = flatCopyTargetEntry(list_nth(lift->root->processed_tlist, i));

		column->expr = swr_query_null_like(column->expr);
		entry->subquery->targetList = lappend(entry->subquery->targetList, column);
	}
}

/* Replaces each input by the column of the subquery that provides it. */
static Node *
to_parent(Node *node, void *arg)
{
	const Lift *lift = arg;
	Var *input;
	Relids *needed;

	if (node == NULL || !(IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, Aggref) ||
						  IsA(node, GroupingFunc) || IsA(node, WindowFunc)))
		return expression_tree_mutator(node, to_parent, arg);
	input = makeVarFromTargetEntry((int) lift->rel->relid,
								   tlist_member((Expr *) node, lift->root->processed_tlist));
	make_room(lift, input->varattno);
	needed = needed_by(lift->rel, input->varattno);
	*needed = bms_add_member(*needed, 0);
	add_new_column_to_pathtarget(lift->rel->reltarget, copyObjectImpl(input));
	return (Node *) input;
}

static Node *
replace_uses(Node *node, void *arg)
{
	const Lift *lift = arg;
	const Var *var = (const Var *) node;
	const TargetEntry *column = NULL;

	if (node != NULL && IsA(node, Var) && var->varno == (int) lift->rel->relid)
		column = get_tle_by_resno(lift->columns, var->varattno);
	return column != NULL && !column->resjunk ? copyObjectImpl(column->expr)
											  : expression_tree_mutator(node, replace_uses, arg);
}

/* Finds a read that did not come from FROM. */
static bool
find_own_read(Node *node, void *columns)
{
	const ListCell *cell;

	if (node == NULL || !swr_query_is_read(node))
		return expression_tree_walker(node, find_own_read, columns);
	foreach(cell, (List *) columns)
		if (swr_query_is_hoisted(lfirst(cell)) && equal(lfirst_node(TargetEntry, cell)->expr, node))
			return false;
	return true;
}

/* Each read becomes a hidden column, so that it is made once however often the parent uses it. */
static void
hand_over(Lift *lift, List *columns)
{
	List *select_list = lift->parent->processed_tlist;
	ListCell *cell;

	lift->columns = (List *) to_parent((Node *) columns, lift);
	foreach(cell, select_list)
	{
		TargetEntry *column = lfirst(cell);

		if (swr_query_can_postpone(column))
			column->expr = (Expr *) replace_uses((Node *) column->expr, lift);
	}
	foreach(cell, lift->columns)
		if (swr_query_is_hoisted(lfirst(cell)) || find_own_read(lfirst(cell), lift->columns))
			select_list = swr_query_add_hoisted(select_list, lfirst_node(TargetEntry, cell)->expr);
	lift->parent->processed_tlist = select_list;
}

/* The columns have been taken out of the subquery.  Returns whether its parent now has them. */
bool
swr_lift_reads(const PlannerInfo *root, List *columns)
{
	Lift lift = {.root = root, .parent = swr_query_enclosing(root)};

	if (lift.parent == NULL || lift.parent->parse->setOperations != NULL ||
		!swr_query_can_take_reads(lift.parent) ||
		(lift.rel = subquery_being_planned(lift.parent)) == NULL || is_nullable(&lift) ||
		parent_decides(&lift, columns) || swr_query_has_side_effect((Node *) columns) ||
		find_local((Node *) columns, NULL))
		return false;
	hand_over(&lift, columns);
	return true;
}
