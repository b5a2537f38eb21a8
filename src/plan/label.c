/*
 * label.c
 *	  Keeping the names of hidden columns for FOR UPDATE, under the projections that read.
 *
 * LockRows finds the rows to lock by the names of hidden columns.  The planner names only the
 * columns of a query's top node, which LockRows normally shares, and postpone.c puts other nodes on
 * top.  So a custom scan goes between them.  It names the columns as its plan is made, and then
 * only passes rows on.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "optimizer/tlist.h"

#include "plan/label.h"

#define NAME "swr page"

static void
begin(CustomScanState *state, EState *estate, int flags)
{
	Plan *below = linitial(((CustomScan *) state->ss.ps.plan)->custom_plans);

	state->custom_ps = list_make1(ExecInitNode(below, estate, flags));
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	TupleTableSlot *row = ExecProcNode(linitial(state->custom_ps));

	return TupIsNull(row) ? NULL : ExecCopySlot(state->ss.ps.ps_ResultTupleSlot, row);
}

static void
end(CustomScanState *state)
{
	ExecEndNode(linitial(state->custom_ps));
}

static void
rescan(CustomScanState *state)
{
	PlanState *below = linitial(state->custom_ps);

	if (state->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(below, state->ss.ps.chgParam);
	if (below->chgParam == NULL)
		ExecReScan(below);
}

static const CustomExecMethods exec_methods = {.CustomName = NAME,
											   .BeginCustomScan = begin,
											   .ExecCustomScan = next_row,
											   .EndCustomScan = end,
											   .ReScanCustomScan = rescan};

static Node *
make_state([[maybe_unused]] CustomScan *scan)
{
	CustomScanState *state = makeNode(CustomScanState);

	state->methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods scan_methods = {.CustomName = NAME,
											   .CreateCustomScanState = make_state};

static Plan *
make_plan(PlannerInfo *root, [[maybe_unused]] RelOptInfo *rel, [[maybe_unused]] CustomPath *path,
		  List *columns, [[maybe_unused]] List *clauses, List *plans)
{
	CustomScan *scan = makeNode(CustomScan);

	apply_tlist_labeling(((Plan *) linitial(plans))->targetlist, root->processed_tlist);
	scan->scan.plan.targetlist = columns;
	scan->custom_scan_tlist = copyObjectImpl(columns);
	scan->custom_plans = plans;
	scan->methods = &scan_methods;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = NAME, .PlanCustomPath = make_plan};

void
swr_label_paths(RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		CustomPath *path = makeNode(CustomPath);

		path->path = *(Path *) lfirst(cell);
		path->path.type = T_CustomPath;
		path->path.pathtype = T_CustomScan;
		path->path.parent = rel;
		path->custom_paths = list_make1(lfirst(cell));
		path->methods = &path_methods;
		lfirst(cell) = path;
	}
}

void
swr_label_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
}
