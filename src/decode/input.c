/*
 * input.c
 *	  What decoding takes and what it gives: how heavy it is, and passing it to a helper.
 */
#include "postgres.h"

#include "base/settings.h"
#include "decode/input.h"
#include "decode/path.h"

/* Parsing the worst body of this size takes about 40 ms. */
constexpr int64 LIGHT_BYTES = 128 * 1024;
/* It can take up to this many times its size in memory. */
constexpr int WORST_GROWTH = 256;

static const size_t path_offsets[] = {
	offsetof(SwrSource, extract),		 offsetof(SwrSource, throttled_when),
	offsetof(SwrSource, not_found_when), offsetof(SwrSource, ok_when),
	offsetof(SwrSource, final_when),	 offsetof(SwrSource, batch_items),
	offsetof(SwrSource, batch_id),		 offsetof(SwrSource, next_page)};

static Datum
path_at(const SwrSource *source, size_t index)
{
	return *(const Datum *) ((const char *) source + path_offsets[index]);
}

bool
swr_input_has_paths(const SwrDecodeInput *input)
{
	for (size_t i = 0; i < lengthof(path_offsets); i++)
		if (path_at(input->source, i) != 0)
			return true;
	return false;
}

/* Whether decoding is sure to be quick and small, or else to heed an interrupt in good time. */
bool
swr_input_is_light(const SwrDecodeInput *input)
{
	int64 limit = Min(LIGHT_BYTES, (int64) swr_max_body_memory * 1024 / WORST_GROWTH);
	int64 bytes = input->body.len;
	const ListCell *cell;

	foreach(cell, input->pages)
		bytes += ((const SwrBlob *) lfirst(cell))->len;
	for (size_t i = 0; i < lengthof(path_offsets); i++)
		if (path_at(input->source, i) != 0)
			limit = Min(limit, swr_path_safe_bytes(path_at(input->source, i)));
	return bytes <= limit;
}

static const SwrSource *
serialize_options(SwrCodec *codec, const SwrSource *written)
{
	SwrSource *source = codec->is_reading
							? palloc0(sizeof(SwrSource))
							: memcpy(palloc(sizeof(SwrSource)), written, sizeof(SwrSource));

	swr_codec_value(codec, source->kinds);
	swr_codec_value(codec, source->max_bytes);
	swr_codec_value(codec, source->max_pages);
	swr_codec_value(codec, source->is_text);
	swr_codec_value(codec, source->accepts_html);
	source->charset = swr_codec_string(codec, source->charset);
	for (size_t i = 0; i < lengthof(path_offsets); i++)
	{
		const struct varlena *path = (const struct varlena *) DatumGetPointer(path_at(source, i));
		int size = path != NULL ? (int) VARSIZE_ANY(path) : 0;

		swr_codec_value(codec, size);
		if (size > 0)
			*(Datum *) ((char *) source + path_offsets[i]) =
				PointerGetDatum(swr_codec_array(codec, path, size, 1));
	}
	return source;
}

static void
serialize_headers(SwrCodec *codec, SwrFields *headers)
{
	SwrField *items = swr_codec_array(codec, headers->items, headers->count, sizeof(SwrField));

	for (int i = 0; i < headers->count; i++)
	{
		items[i].name = swr_codec_string(codec, items[i].name);
		items[i].value = swr_codec_string(codec, items[i].value);
	}
	headers->items = items;
}

static void
serialize_page(SwrCodec *codec, void **page)
{
	if (codec->is_reading)
		*page = palloc0(sizeof(SwrBlob));
	swr_codec_blob(codec, *page);
}

void
swr_input_serialize(SwrCodec *codec, SwrDecodeInput *input)
{
	SwrId *ids;

	swr_codec_value(codec, *input);
	input->source = serialize_options(codec, input->source);
	serialize_headers(codec, &input->headers);
	swr_codec_blob(codec, &input->body);
	input->next_link = swr_codec_string(codec, input->next_link);
	input->page.text = swr_codec_string(codec, input->page.text);
	input->pages = swr_codec_list(codec, input->pages, serialize_page);
	ids =
		codec->is_reading ? palloc0(sizeof(SwrId) * input->nids) : unconstify(SwrId *, input->ids);
	for (int i = 0; i < input->nids; i++)
		swr_codec_span(codec, &ids[i].own);
	input->ids = ids;
}

void
swr_input_serialize_result(SwrCodec *codec, SwrDecoded *decoded, int nids)
{
	swr_codec_value(codec, *decoded);
	decoded->error = swr_codec_string(codec, decoded->error);
	decoded->next_page.text = swr_codec_string(codec, decoded->next_page.text);
	if (decoded->answers == NULL)
		return;
	decoded->answers = swr_codec_array(codec, decoded->answers, nids, sizeof(SwrAnswer));
	for (SwrAnswer *answer = decoded->answers; answer < decoded->answers + nids; answer++)
	{
		swr_codec_blob(codec, &answer->payload);
		answer->error = swr_codec_string(codec, answer->error);
	}
}
