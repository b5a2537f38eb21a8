/*
 * fuzz.c
 *	  libFuzzer's entry point, and a palloc whose memory is released after each input.
 */
#include "postgres.h"

#include "fuzz.h"

constexpr int MOST_ALLOCATIONS = 65536;

static void *allocations[MOST_ALLOCATIONS];
static int nallocations;

void *
palloc(Size size)
{
	REQUIRE(nallocations < MOST_ALLOCATIONS);
	return allocations[nallocations++] = malloc(size);
}

void *
repalloc(void *pointer, Size size)
{
	int i = nallocations - 1;

	while (allocations[i] != pointer)
		i--;
	return allocations[i] = realloc(pointer, size);
}

char *
pnstrdup(const char *text, Size most)
{
	Size len = strnlen(text, most);
	char *copy = palloc(len + 1);

	memcpy(copy, text, len);
	copy[len] = '\0';
	return copy;
}

char *
pstrdup(const char *text)
{
	return pnstrdup(text, strlen(text));
}

void
pfree(void *pointer)
{
}

void
refute(const char *condition)
{
	fprintf(stderr, "false: %s\n", condition);
	abort();
}

/* The text at "*at" starts with the span.  Advances past it. */
void
require_next(const char **at, SwrSpan span)
{
	REQUIRE(span.len >= 0 && strnlen(*at, span.len) == (size_t) span.len);
	REQUIRE(memcmp(*at, span.bytes, span.len) == 0);
	*at += span.len;
}

int
LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	const char *newline = memchr(data, '\n', size);
	size_t len = newline != NULL ? (size_t) (newline - data) : size;
	char *line = strndup(data, len);
	char *rest = newline != NULL ? strndup(newline + 1, size - len - 1) : strdup("");

	try_input(line, rest);
	while (nallocations > 0)
		free(allocations[--nallocations]);
	free(line);
	free(rest);
	return 0;
}
