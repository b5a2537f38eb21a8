/*
 * span.h
 *	  A borrowed run of bytes.
 */
#ifndef SWR_SPAN_H
#define SWR_SPAN_H

typedef struct SwrSpan
{
	const char *bytes; /* not terminated */
	int len;
} SwrSpan;

static inline SwrSpan
swr_span_of(const char *string)
{
	return (SwrSpan) {string, (int) strlen(string)};
}

static inline bool
swr_span_equal(SwrSpan a, SwrSpan b)
{
	return a.len == b.len && memcmp(a.bytes, b.bytes, a.len) == 0;
}

/* Compares with a word, whatever the case of either. */
static inline bool
swr_span_is(SwrSpan text, const char *word)
{
	return text.len == (int) strlen(word) && pg_strncasecmp(text.bytes, word, text.len) == 0;
}
/* Whether the text is an integer as JSON would write it. */
static inline bool
swr_span_is_integer(SwrSpan text)
{
	int first = text.len > 1 && text.bytes[0] == '-' ? 1 : 0;

	for (int i = first; i < text.len; i++)
		if (text.bytes[i] < '0' || text.bytes[i] > '9')
			return false;
	return text.len > first && (text.bytes[first] != '0' || text.len == first + 1);
}

#endif
