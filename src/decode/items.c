/*
 * items.c
 *	  Giving each key of a batch its item of the response.
 *
 * An id that the response leaves out is not found only if nothing suggests another reason: the
 * response is whole, and all of its items have ids that were asked for.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/catch.h"
#include "base/failure.h"
#include "decode/items.h"
#include "decode/json.h"
#include "decode/more.h"

typedef struct BatchItem
{
	SwrSpan id;
	Jsonb *json;
	bool is_ambiguous; /* a different item has the same id */
	bool was_asked_for;
} BatchItem;

typedef struct Items
{
	BatchItem *items; /* sorted by id, one for each */
	int count;
	int nulls;
} Items;

static int
compare_ids(const void *a, const void *b)
{
	SwrSpan one = ((const BatchItem *) a)->id;
	SwrSpan other = ((const BatchItem *) b)->id;

	return one.len != other.len ? one.len - other.len : memcmp(one.bytes, other.bytes, one.len);
}

static void
merge_duplicates(Items *found)
{
	int kept = 0;

	for (const BatchItem *item = found->items; item < found->items + found->count; item++)
		if (kept == 0 || compare_ids(item, &found->items[kept - 1]) != 0)
			found->items[kept++] = *item;
		else if (compareJsonbContainers(&item->json->root, &found->items[kept - 1].json->root) != 0)
			found->items[kept - 1].is_ambiguous = true;
	found->count = kept;
}

static Items
find_items(const SwrSource *source, Jsonb *json)
{
	List *matches = swr_json_items("batch_items", source->batch_items, json, NULL);
	Items found = {palloc(sizeof(BatchItem) * list_length(matches)), 0, 0};
	ListCell *cell;

	foreach(cell, matches)
	{
		List *ids;
		const char *id;

		if (swr_json_scalar(lfirst(cell)).type == jbvNull)
		{
			found.nulls++;
			continue;
		}
		ids = swr_json_matches("batch_id", source->batch_id, lfirst(cell), NULL);
		id = list_length(ids) == 1 ? swr_json_as_text(linitial(ids)) : NULL;
		if (id == NULL)
			swr_failure_raise("batch_id finds no id in an item of the answer");
		found.items[found.count++] = (BatchItem){.id = swr_span_of(id), .json = lfirst(cell)};
	}
	qsort(found.items, found.count, sizeof(BatchItem), compare_ids);
	merge_duplicates(&found);
	return found;
}

static BatchItem *
item_for(const Items *found, const SwrId *id)
{
	BatchItem wanted = {.id = id->own};

	return bsearch(&wanted, found->items, found->count, sizeof(BatchItem), compare_ids);
}

static SwrAnswer
failure(const char *error)
{
	return (SwrAnswer){.kind = SWR_ANSWER_NONE, .error = error};
}

typedef struct Extraction
{
	Datum path;
	Jsonb *json;
} Extraction;

static void
extract(void *arg)
{
	Extraction *extraction = arg;

	extraction->json = swr_json_extract(extraction->path, extraction->json);
}

/* What is wrong with one item is the failure of its key alone. */
static SwrAnswer
answer_from(const SwrSource *source, const BatchItem *item)
{
	Extraction extraction = {source->extract, item->json};

	if (item->is_ambiguous)
		return failure(
			"the answer has different items with the key's id: make batch_id or batch_items tell them apart");
	if (swr_json_is_true(source->not_found_when, item->json))
		return (SwrAnswer){.kind = SWR_ANSWER_NOT_FOUND};
	if (swr_catch_computation(extract, &extraction) != NULL || extraction.json == NULL)
		return failure("extract does not match exactly one value in the key's item");
	return (SwrAnswer){.kind = SWR_ANSWER_PAYLOAD,
					   .payload = swr_json_blob(extraction.json),
					   .final = swr_json_is_true(source->final_when, item->json)};
}

static SwrSpan
without_leading_zeros(SwrSpan id)
{
	while (id.len > 1 && id.bytes[0] == '0')
		id = (SwrSpan){id.bytes + 1, id.len - 1};
	return id;
}

/*
 * Whether an item has this id in another spelling, which another key of the batch may have asked
 * for.
 */
static bool
has_respelt(const Items *found, SwrSpan id)
{
	SwrSpan wanted = without_leading_zeros(id);

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < found->count; i++)
	{
		SwrSpan other = without_leading_zeros(found->items[i].id);

		if (other.len == wanted.len && pg_strncasecmp(other.bytes, wanted.bytes, wanted.len) == 0)
			return true;
	}
	return false;
}

/* Returns the answer for the ids that have no item. */
static SwrAnswer
answer_for_the_rest(const SwrDecodeInput *input, const Items *found, Jsonb *json)
{
	const SwrSource *source = input->source;

	if (swr_more_sign(input, json) != NULL)
		return failure(
			"the answer to the batch is partial, and leaves out the key: lower batch_size, or ask for a larger page");
	for (int i = 0; i < found->count; i++)
		if (!found->items[i].was_asked_for)
			return failure(
				"the answer has no items with the key's id, but has some that were not asked for: the API may spell the id differently, so check the key and batch_id");
	/* An error object would otherwise hide every payload of the batch. */
	if (found->count == 0 && source->ok_when == 0 &&
		(found->nulls == 0 || !swr_json_reaches_array(source->batch_items, json)))
		return failure("the answer has no items: if that means not found, set ok_when");
	return (SwrAnswer){.kind = SWR_ANSWER_NOT_FOUND};
}

/* "json" has passed ok_when, if that is set. */
void
swr_items_distribute(const SwrDecodeInput *input, Jsonb *json, SwrAnswer *answers)
{
	Items found = find_items(input->source, json);
	SwrAnswer rest;

	for (int i = 0; i < input->nids; i++)
	{
		BatchItem *item = item_for(&found, &input->ids[i]);

		if (item != NULL)
			item->was_asked_for = true;
	}
	rest = answer_for_the_rest(input, &found, json);
	for (int i = 0; i < input->nids; i++)
	{
		const BatchItem *item = item_for(&found, &input->ids[i]);

		answers[i] = item != NULL ? answer_from(input->source, item) : rest;
		if (item == NULL && rest.kind == SWR_ANSWER_NOT_FOUND &&
			has_respelt(&found, input->ids[i].own))
			answers[i] = failure(
				"the answer has no item with the key's id, but has one like it: the API may spell the id differently, so check the key");
	}
}
