/*
 * key.h
 *	  A key, as a borrowed byte string with its hash.
 *
 * The hash is computed once, and serves the mailbox, the row hints and the waiters.
 */
#ifndef SWR_KEY_H
#define SWR_KEY_H

#include "common/hashfn.h"
#include "utils/builtins.h"

#include "base/compat.h"

#define SWR_MAX_KEY_BYTES 1024

typedef struct SwrKey
{
	const char *bytes; /* not terminated */
	int len;
	uint64 hash;
} SwrKey;

static inline SwrKey
swr_key_make(const char *bytes, int len)
{
	return (SwrKey) {bytes, len, hash_bytes_extended((const unsigned char *) bytes, len, 0)};
}

static inline SwrKey
swr_key_from_string(const char *string)
{
	return swr_key_make(string, (int) strlen(string));
}

static inline SwrKey
swr_key_from_datum(Datum datum)
{
	text *value = DatumGetTextPP(datum);

	return swr_key_make(VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value));
}

static inline Datum
swr_key_datum(const SwrKey *key)
{
	return PointerGetDatum(cstring_to_text_with_len(key->bytes, key->len));
}

/* The copy is terminated. */
static inline SwrKey
swr_key_copy(const SwrKey *key)
{
	return (SwrKey) {pnstrdup(key->bytes, key->len), key->len, key->hash};
}

static inline bool
swr_key_equals(const SwrKey *key, const char *bytes, int len)
{
	return key->len == len && memcmp(key->bytes, bytes, len) == 0;
}

#endif
