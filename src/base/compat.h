/*
 * compat.h
 *	  Differences between PostgreSQL 15 and later versions.  No other file tests PG_VERSION_NUM.
 */
#ifndef SWR_COMPAT_H
#define SWR_COMPAT_H

#include "access/genam.h"
#include "access/transam.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#if PG_VERSION_NUM < 150001
#error "swr needs PostgreSQL 15.1 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
/* Version 15 declares its callbacks with empty parentheses, which in C23 mean no arguments. */
#define swr_compat_callback(result, function) ((result (*)(void))(void (*)(void))(function))
#define expression_tree_walker(node, walker, arg)                                                  \
	expression_tree_walker(node, swr_compat_callback(bool, walker), arg)
#define expression_tree_mutator(node, mutator, arg)                                                \
	expression_tree_mutator(node, swr_compat_callback(Node *, mutator), arg)
#define query_tree_walker(query, walker, arg, flags)                                               \
	query_tree_walker(query, swr_compat_callback(bool, walker), arg, flags)
#endif

#if PG_VERSION_NUM >= 170000
#define swr_compat_json_lexer(json, len, encoding)                                                 \
	makeJsonLexContextCstringLen(NULL, json, len, encoding, false)
#define swr_compat_completed_xacts() (*(volatile uint64 *) &TransamVariables->xactCompletionCount)
#define swr_compat_wait_event(name) WaitEventExtensionNew(name)
#define swr_compat_wait_set(size) CreateWaitEventSet(NULL, size)
#define swr_compat_has_lock(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define swr_compat_json_lexer(json, len, encoding)                                                 \
	makeJsonLexContextCstringLen(json, len, encoding, false)
#define swr_compat_completed_xacts() (*(volatile uint64 *) &ShmemVariableCache->xactCompletionCount)
#define swr_compat_wait_event(name) PG_WAIT_EXTENSION
#define swr_compat_wait_set(size) CreateWaitEventSet(TopMemoryContext, size)
#define swr_compat_has_lock(tag, mode) LockHeldByMe(tag, mode)
#endif

#if PG_VERSION_NUM >= 160000
#define swr_compat_set_nulling_joins(placeholder, joins) ((placeholder)->phnullingrels = (joins))
#define swr_compat_owns_table(table, role) object_ownercheck(RelationRelationId, table, role)
#else
#define swr_compat_set_nulling_joins(placeholder, joins) ((void) (joins))
#define swr_compat_owns_table(table, role) pg_class_ownercheck(table, role)
#endif

#if PG_VERSION_NUM >= 180000
#define swr_compat_index_scan(heap, index, snapshot, nkeys)                                        \
	index_beginscan(heap, index, snapshot, NULL, nkeys, 0)
#define swr_compat_primary_key(rel) RelationGetPrimaryKeyIndex(rel, false)
#else
#define swr_compat_index_scan(heap, index, snapshot, nkeys)                                        \
	index_beginscan(heap, index, snapshot, nkeys, 0)
#define swr_compat_primary_key(rel) RelationGetPrimaryKeyIndex(rel)
#endif

/*
 * After its first call, jsonb_path_query has a list of its other matches, and would move all of
 * that along for each one that it returns. This takes the list from it, in the versions that are
 * known.
 */
#if PG_VERSION_NUM < 190000
static inline List *
swr_compat_take_matches(const FmgrInfo *function)
{
	FuncCallContext *state = function->fn_extra;
	List *matches = state->user_fctx;

	state->user_fctx = NIL;
	return matches;
}
#else
#define swr_compat_take_matches(function) NIL
#endif

#endif
