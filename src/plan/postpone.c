/*
 * postpone.c
 *	  Computing the reads of the select list only for the rows that are returned.
 *
 * Before the planner arranges to compute the select list, each column that reads is replaced by a
 * NULL, and what it is computed from is added as hidden columns. Once the query has its paths, with
 * their sorts and their Limit, a projection on top of each puts the columns back.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"

#include "plan/label.h"
#include "plan/lift.h"
#include "plan/postpone.h"
#include "plan/query.h"
#include "plan/unused.h"

/* The columns of one query that are waiting to be put back. */
typedef struct Postponed
{
	const PlannerInfo *root;
	List *columns; /* of TargetEntry, as they were */
	dlist_node node;
	MemoryContextCallback forget;
} Postponed;

static dlist_head all_postponed = DLIST_STATIC_INIT(all_postponed);
static set_rel_pathlist_hook_type next_rel_hook = NULL;
static create_upper_paths_hook_type next_upper_hook = NULL;

static Postponed *
find_postponed(const PlannerInfo *root)
{
	dlist_iter iter;

	dlist_foreach(iter, &all_postponed)
		if (dlist_container(Postponed, node, iter.cur)->root == root)
			return dlist_container(Postponed, node, iter.cur);
	return NULL;
}

static void
forget(void *postponed)
{
	dlist_delete(&((Postponed *) postponed)->node);
}

/* The record lasts as long as the planner's memory, so that an error leaves none behind. */
static void
remember(const PlannerInfo *root, List *columns)
{
	Postponed *postponed = MemoryContextAlloc(root->planner_cxt, sizeof(Postponed));

	*postponed = (Postponed){root, columns, .forget = {forget, postponed, NULL}};
	dlist_push_head(&all_postponed, &postponed->node);
	MemoryContextRegisterResetCallback(root->planner_cxt, &postponed->forget);
}

/*
 * Nothing is postponed if rows may be grouped by a read, since other columns may repeat that read.
 */
static List *
columns_to_postpone(PlannerInfo *root)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, root->processed_tlist)
	{
		TargetEntry *column = lfirst(cell);

		if (!swr_query_has_read(root, (Node *) column->expr))
			continue;
		if (swr_query_can_postpone(column))
			columns = lappend(columns, flatCopyTargetEntry(column));
		else if (root->parse->groupClause != NIL)
			return NIL;
	}
	return columns;
}

/*
 * A projection finds its inputs by their expressions, and would take two calls of random() for one.
 * So each volatile column that stays is wrapped in casts that do nothing, until it is unique.
 */
static void
tell_apart(List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		TargetEntry *column = lfirst(cell);
		const Node *value = (Node *) column->expr;
		Expr *wrapped = column->expr;

		if (!swr_query_can_postpone(column) || !contain_volatile_functions((Node *) wrapped))
			continue;
		while (tlist_member(wrapped, columns) != NULL)
			wrapped = (Expr *) makeRelabelType(wrapped, exprType(value), exprTypmod(value),
											   exprCollation(value), COERCE_IMPLICIT_CAST);
		column->expr = wrapped;
	}
}

static void
set_column(PlannerInfo *root, AttrNumber number, Expr *expression)
{
	list_nth_node(TargetEntry, root->processed_tlist, number - 1)->expr = expression;
}

static void
take_out(PlannerInfo *root, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const TargetEntry *column = lfirst(cell);

		set_column(root, column->resno, swr_query_null_like(column->expr));
	}
	tell_apart(root->processed_tlist);
	foreach(cell, swr_query_inputs(columns))
		if (tlist_member(lfirst(cell), root->processed_tlist) == NULL)
			root->processed_tlist = lappend(
				root->processed_tlist,
				makeTargetEntry(lfirst(cell), (AttrNumber) (list_length(root->processed_tlist) + 1),
								NULL, true));
}

/* By now the scans provide all that the select list needs, but nothing computes it yet. */
static void
after_scan_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	List *columns;

	if (next_rel_hook != NULL)
		next_rel_hook(root, rel, index, entry);
	if (rel->reloptkind != RELOPT_BASEREL || find_postponed(root) != NULL)
		return;
	swr_unused_drop_reads(root);
	if (!swr_query_is_paged(root) || (columns = columns_to_postpone(root)) == NIL)
		return;
	take_out(root, columns);
	if (!swr_lift_reads(root, columns))
		remember(root, columns);
}

static Path *
project(PlannerInfo *root, RelOptInfo *rel, Path *path)
{
	/* create_projection_path does this too, but asserts that both are of one relation. */
	if (IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	return (Path *) create_projection_path(root, rel, path,
										   create_pathtarget(root, root->processed_tlist));
}

/*
 * The planner would merge two projections, and so repeat a read for each use of its result.  A
 * MergeAppend of one path keeps them apart, and is itself left out of the finished plan.  It cannot
 * run backwards, so a scrollable cursor still stores its rows, as it does with a read in FROM.
 */
static Path *
add_barrier(Path *below)
{
	MergeAppendPath *barrier = makeNode(MergeAppendPath);

	barrier->path = *below;
	barrier->path.type = T_MergeAppendPath;
	barrier->path.pathtype = T_MergeAppend;
	barrier->path.pathkeys = NIL;
	barrier->subpaths = list_make1(below);
	barrier->limit_tuples = -1;
	return &barrier->path;
}

/* The hidden reads come first, from the right, since the keys of others may depend on them. */
static void
put_back(PlannerInfo *root, RelOptInfo *rel, const List *columns)
{
	List *before = list_copy(rel->pathlist);
	ListCell *cell;

	for (int i = list_length(columns) - 1; i >= 0; i--)
	{
		const TargetEntry *column = list_nth(columns, i);

		set_column(root, column->resno, column->expr);
		if (swr_query_is_hoisted(column))
			foreach(cell, rel->pathlist)
				lfirst(cell) = add_barrier(project(root, rel, lfirst(cell)));
	}
	foreach(cell, rel->pathlist)
	{
		Path *top = project(root, rel, lfirst(cell));

		top->pathkeys = ((Path *) list_nth(before, foreach_current_index(cell)))->pathkeys;
		lfirst(cell) = top;
	}
}

static Path *
materialize(RelOptInfo *rel, Path *below)
{
	Path *path = (Path *) create_material_path(rel, below);

	path->pathtarget = below->pathtarget;
	return path;
}

/*
 * Under a projection a Limit may be given a table's own columns, and leave the rest to be computed
 * above it.  But WITH TIES finds its columns by their places, and volatile ones must stay below.
 */
static void
keep_columns(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (root->parse->rowMarks != NIL)
		swr_label_paths(rel);
	else if (root->parse->limitOption == LIMIT_OPTION_WITH_TIES ||
			 contain_volatile_functions((Node *) root->processed_tlist))
		foreach(cell, rel->pathlist)
			if (((Path *) lfirst(cell))->parent == rel)
				lfirst(cell) = materialize(rel, lfirst(cell));
}

static void
after_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				  void *extra)
{
	const Postponed *postponed = stage == UPPERREL_FINAL ? find_postponed(root) : NULL;

	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);
	if (postponed == NULL)
		return;
	keep_columns(root, output);
	put_back(root, output, postponed->columns);
	output->partial_pathlist = NIL;
	output->consider_parallel = false;
}

/* These hooks come late enough for the query during whose planning the library is loaded. */
void
swr_postpone_init(void)
{
	swr_label_init();
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = after_scan_paths;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = after_upper_paths;
}
