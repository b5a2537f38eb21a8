/*
 * options.h
 *	  The options of a source: their types, their meaning when NULL, and what changing them does.
 */
#ifndef SWR_OPTIONS_H
#define SWR_OPTIONS_H

#include "utils/rel.h"

#include "base/catch.h"
#include "source/source.h"

/* What changing an option does.  Each effect includes those before it. */
typedef enum SwrEffect
{
	SWR_EFFECT_NONE,   /* the new value applies from then on, to the stored answers too */
	SWR_EFFECT_RESETS, /* responses under way are dropped; backoffs and not-found answers end */
	SWR_EFFECT_EXPIRES_BATCHED, /* the payloads of a source with batches expire */
	SWR_EFFECT_EXPIRES			/* the stored payloads expire */
} SwrEffect;

extern void swr_options_read(Relation rel, HeapTuple tuple, SwrSource *source);
extern SwrEffect swr_options_compare(Relation rel, HeapTuple before, HeapTuple after);
extern const char *swr_options_missing_column(Relation rel);
[[noreturn]] extern void swr_options_refuse(const SwrSource *source, const char *option,
											const char *cause);
extern void swr_options_convert(const SwrSource *source, const char *option, SwrAction convert,
								void *arg);

#endif
