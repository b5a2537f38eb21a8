/*
 * codec.c
 *	  Passing structs to another process through a file.
 *
 * One function lists a struct's fields, and serves for both writing and reading. Both processes run
 * the same library, so values are copied as they are in memory.
 *
 * A file has the bytes of the blobs, then the message, then the message's length. Reading leaves
 * the blobs in the file, so a large payload can pass through the worker without its touching the
 * bytes.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "libpq/pqformat.h"

#include "base/codec.h"

/* A message is read into memory, so it takes only short blobs, and only while it is short. */
constexpr int SHORT_BLOB = 2048;
constexpr int SHORT_MESSAGE = 2 * 1024 * 1024;

static void
write_bytes(SwrCodec *codec, const void *bytes, int64 len)
{
	if (!swr_file_write(codec->fd, bytes, len))
		swr_file_refuse("write");
	codec->written += len;
}

/*
 * The file must exist, and be empty.  Truncating it would have ext4 write it to the disk at once.
 */
void
swr_codec_write(SwrFile file, SwrSerializer serializer, void *thing)
{
	SwrCodec *codec = palloc0(sizeof(SwrCodec));

	initStringInfo(&codec->message);
	codec->file = file;
	codec->fd = swr_file_open(file, O_WRONLY);
	if (codec->fd < 0)
		swr_file_refuse("open");
	PG_TRY();
	{
		int len;

		serializer(codec, thing);
		len = codec->message.len;
		appendBinaryStringInfo(&codec->message, (char *) &len, sizeof(len));
		write_bytes(codec, codec->message.data, codec->message.len);
	}
	PG_FINALLY();
	{
		close(codec->fd);
	}
	PG_END_TRY();
}

/* What the pointers lead to is allocated in the current memory context. */
void
swr_codec_read(SwrFile file, SwrSerializer serializer, void *thing)
{
	SwrCodec codec = {.is_reading = true, .file = file};
	int fd = swr_file_open(file, O_RDONLY);
	SwrBlob part = {.file = file, .len = sizeof(int)};

	if (fd < 0)
		swr_file_refuse("open");
	part.offset = lseek(fd, 0, SEEK_END) - part.len;
	close(fd);
	part.len = *(int *) swr_file_load(&part);
	part.offset -= part.len;
	codec.message.data = swr_file_load(&part);
	codec.message.len = (int) part.len;
	serializer(&codec, thing);
	pq_getmsgend(&codec.message);
}

void
swr_codec_bytes(SwrCodec *codec, void *bytes, Size len)
{
	if (len == 0)
		return;
	if (codec->is_reading)
		pq_copymsgbytes(&codec->message, bytes, (int) len);
	else
		appendBinaryStringInfo(&codec->message, bytes, (int) len);
}

/* This and the next two return what was read, or else their argument. */
void *
swr_codec_array(SwrCodec *codec, const void *items, int count, Size item_size)
{
	void *array = codec->is_reading ? palloc0(count * item_size + 1) : unconstify(void *, items);

	swr_codec_bytes(codec, array, count * item_size);
	return array;
}

char *
swr_codec_string(SwrCodec *codec, const char *string)
{
	int len = !codec->is_reading && string != NULL ? (int) strlen(string) : -1;

	swr_codec_value(codec, len);
	return len >= 0 ? swr_codec_array(codec, string, len, 1) : NULL;
}

/* An item is NULL before it is read. */
List *
swr_codec_list(SwrCodec *codec, List *list, void (*serialize_item)(SwrCodec *codec, void **item))
{
	int count = codec->is_reading ? 0 : list_length(list);
	List *coded = NIL;

	swr_codec_value(codec, count);
	for (int i = 0; i < count; i++)
	{
		void *item = codec->is_reading ? NULL : list_nth(list, i);

		serialize_item(codec, &item);
		coded = lappend(coded, item);
	}
	return codec->is_reading ? coded : list;
}

void
swr_codec_span(SwrCodec *codec, SwrSpan *span)
{
	swr_codec_value(codec, span->len);
	span->bytes = swr_codec_array(codec, span->bytes, span->len, 1);
}

/* A blob that is in a file already is passed as its place there, and a short one in the message. */
void
swr_codec_blob(SwrCodec *codec, SwrBlob *blob)
{
	SwrBlob place = *blob;

	if (!codec->is_reading && blob->bytes != NULL &&
		(blob->len > SHORT_BLOB || codec->message.len > SHORT_MESSAGE))
	{
		place = (SwrBlob){.file = codec->file, .offset = codec->written, .len = blob->len};
		write_bytes(codec, blob->bytes, blob->len);
	}
	swr_codec_value(codec, place);
	if (place.bytes != NULL)
		place.bytes = swr_codec_array(codec, place.bytes, (int) place.len, 1);
	if (codec->is_reading)
		*blob = place;
}
