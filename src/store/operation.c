/*
 * operation.c
 *	  The writes that the worker makes for one key, in a form that a helper can make instead.
 *
 * Each may be repeated without harm, since it decides again under the key's locks. So one whose
 * helper is lost is simply run again.
 */
#include "postgres.h"

#include "source/mirrors.h"
#include "source/secret.h"
#include "store/claim.h"
#include "store/operation.h"
#include "store/pin.h"
#include "store/sweep.h"
#include "store/transaction.h"

/* A helper reports back after this long, so that more urgent writes can go first. */
constexpr int64 TASK_TIME = SWR_MILLISECONDS(50);

/* Once NOTIFY has failed, the rest of a run does without it. */
static bool notify_has_failed = false;

static void
write_rejected_claim(SwrWriter *writer, SwrOperation *operation, bool notify)
{
	SwrSource *source = swr_cache_find(swr_source_name_in(&operation->key));
	SwrId id;

	if (source == NULL || swr_source_split_id(source, &operation->key, &id) != NULL)
		return;
	operation->outcome.source_version = source->version;
	operation->outcome.stamp = swr_secret_stamp(source, &id);
	operation->stored = swr_outcome_store(writer, &operation->outcome, notify);
}

static void
write_operation(SwrWriter *writer, void *item)
{
	SwrOperation *operation = item;
	bool notify = !operation->is_silent && !notify_has_failed;

	operation->outcome.key = operation->key;
	operation->stored = SWR_STORED_NOTHING;
	switch (operation->kind)
	{
		case SWR_OPERATION_CLAIM:
			operation->demand.key = operation->key;
			swr_claim_demand(writer, &operation->demand);
			break;
		case SWR_OPERATION_PIN:
			swr_pin_serve(writer, &operation->key, !operation->as_replica);
			break;
		case SWR_OPERATION_SWEEP:
			swr_sweep_clear(writer, &operation->key, operation->rejections);
			break;
		case SWR_OPERATION_OUTCOME:
			operation->stored = swr_outcome_store(writer, &operation->outcome, notify);
			break;
		case SWR_OPERATION_REJECTED_CLAIM:
			write_rejected_claim(writer, operation, notify);
			break;
	}
}

/* A demand leaves the mailbox at once, since its refresh may be about to end. */
static void
committed(void *item)
{
	SwrOperation *operation = item;

	operation->end = SWR_OPERATION_COMMITTED;
	if (operation->kind == SWR_OPERATION_CLAIM && operation->demand.settled)
		swr_mailbox_settle(&operation->demand);
}

static void
failed(void *item, const ErrorData *error)
{
	SwrOperation *operation = item;
	bool transient = swr_transaction_is_transient(error);

	operation->error = swr_transaction_describe(error);
	if (swr_transaction_is_notify_error(error) && !operation->is_silent && !notify_has_failed)
	{
		notify_has_failed = true;
		operation->end = transient ? SWR_OPERATION_NOTIFY_BLOCKED : SWR_OPERATION_NOTIFY_FAILED;
	}
	else if (swr_transaction_is_overrun(error))
	{
		operation->end = SWR_OPERATION_OVERRAN;
		operation->duration = operation->limit;
		operation->error = psprintf("%s of %d seconds", operation->error,
									(int) (operation->limit / USECS_PER_SEC));
	}
	else
		operation->end = transient ? SWR_OPERATION_BLOCKED : SWR_OPERATION_REJECTED;
}

static int64
limit_of(const void *item)
{
	return ((const SwrOperation *) item)->limit;
}

static int
group_size_of(const List *items, int first)
{
	const SwrOperation *operation = list_nth(items, first);
	SwrSpan name = swr_source_name_in(&operation->key);
	const SwrSource *source = swr_cache_find(name);
	int count = 1;

	if (source == NULL || swr_mirrors_of(source) == NIL)
		return 0;
	while (count < operation->max_group && first + count < list_length(items) &&
		   swr_span_equal(
			   swr_source_name_in(&((SwrOperation *) list_nth(items, first + count))->key), name))
		count++;
	return count;
}

static void
timed(void *item, int64 duration)
{
	((SwrOperation *) item)->duration = duration;
}

/* Runs operations until "until", but at least one, unless DDL has the tables locked. */
void
swr_operation_run(List *operations, SwrMoment until)
{
	SwrWriteMethod method = {0, write_operation, committed, failed, limit_of, timed, group_size_of};
	List *as_replica = NIL;
	List *ordinary = NIL;
	ListCell *cell;

	notify_has_failed = false;
	foreach(cell, operations)
	{
		SwrOperation *operation = lfirst(cell);
		List **list = operation->as_replica ? &as_replica : &ordinary;

		operation->end = SWR_OPERATION_UNTRIED;
		operation->error = NULL;
		operation->duration = 0;
		*list = lappend(*list, operation);
	}
	swr_transaction_write_all(&method, ordinary, until);
	method.flags = SWR_WRITE_AS_REPLICA;
	swr_transaction_write_all(&method, as_replica, until);
}

static void
serialize_operation(SwrCodec *codec, void **item)
{
	SwrOperation *operation = codec->is_reading ? palloc(sizeof(SwrOperation)) : *item;

	swr_codec_value(codec, *operation);
	operation->key.bytes = swr_codec_array(codec, operation->key.bytes, operation->key.len, 1);
	swr_outcome_serialize(codec, &operation->outcome);
	*item = operation;
}

static void
serialize_task(SwrCodec *codec, void *operations)
{
	*(List **) operations = swr_codec_list(codec, *(List **) operations, serialize_operation);
}

static void
serialize_result(SwrCodec *codec, void *operations)
{
	ListCell *cell;

	foreach(cell, (List *) operations)
	{
		SwrOperation *operation = lfirst(cell);

		swr_codec_value(codec, operation->end);
		swr_codec_value(codec, operation->stored);
		swr_codec_value(codec, operation->duration);
		swr_codec_value(codec, operation->demand.settled);
		operation->error = swr_codec_string(codec, operation->error);
	}
}

void
swr_operation_write_task(List *operations, SwrFile task)
{
	swr_codec_write(task, serialize_task, &operations);
}

static void
run_task(void *arg)
{
	const SwrFile *files = arg;
	List *operations = NIL;

	swr_codec_read(files[0], serialize_task, &operations);
	swr_operation_run(operations, swr_clock_now() + TASK_TIME);

	swr_codec_write(files[1], serialize_result, operations);
}

/* This is the helper's part.  It may leave some of the operations untried. */
SwrSandboxEnd
swr_operation_run_task(SwrFile task, SwrFile result)
{
	SwrFile files[] = {task, result};

	return swr_catch_any(run_task, files) == NULL ? SWR_SANDBOX_DONE : SWR_SANDBOX_FAILED;
}

/* Sets in the operations what the helper's run has set in its copies. */
void
swr_operation_take_result(List *operations, SwrFile result)
{
	swr_codec_read(result, serialize_result, operations);
}
