/*
 * codec.h
 *	  Passing structs to another process through a file.
 */
#ifndef SWR_CODEC_H
#define SWR_CODEC_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "base/file.h"
#include "base/span.h"

typedef struct SwrCodec
{
	bool is_reading;
	SwrFile file;
	int fd;
	int64 written;
	StringInfoData message;
} SwrCodec;

/* Lists the fields of something to the functions below, which write or read each in turn. */
typedef void (*SwrSerializer)(SwrCodec *codec, void *thing);

extern void swr_codec_write(SwrFile file, SwrSerializer serializer, void *thing);
extern void swr_codec_read(SwrFile file, SwrSerializer serializer, void *thing);

extern void swr_codec_bytes(SwrCodec *codec, void *bytes, Size len);
extern void *swr_codec_array(SwrCodec *codec, const void *items, int count, Size item_size);
extern char *swr_codec_string(SwrCodec *codec, const char *string);
extern List *swr_codec_list(SwrCodec *codec, List *list,
							void (*serialize_item)(SwrCodec *codec, void **item));
extern void swr_codec_span(SwrCodec *codec, SwrSpan *span);
extern void swr_codec_blob(SwrCodec *codec, SwrBlob *blob);

/* For a struct, this covers all but what its pointers lead to, which must be listed after it. */
#define swr_codec_value(codec, value) swr_codec_bytes(codec, &(value), sizeof(value))

#endif
