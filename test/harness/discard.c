/*
 * discard.c
 *	  Turning debug_discard_caches on for each call that swr makes to the server.
 *
 * Left on, that setting also empties the caches at every step of filling them again, which tests
 * PostgreSQL alone and makes a query hundreds of times slower. So any of swr's code turns it on,
 * and a discard turns it off: each call then loses the caches at its first chance. The tests
 * compile this file into the library, with -fsanitize-coverage=trace-pc.
 */
#include "postgres.h"

#include "utils/inval.h"

#ifndef DISCARD_CACHES_ENABLED
#error "debug_discard_caches needs a server that was built with --enable-cassert"
#endif

#define UNTRACED __attribute__((no_sanitize_coverage))

void __sanitizer_cov_trace_pc(void);
void __real_CacheRegisterRelcacheCallback(RelcacheCallbackFunction function, Datum arg);
void __wrap_CacheRegisterRelcacheCallback(RelcacheCallbackFunction function, Datum arg);

/* The compiler calls this in every basic block. */
UNTRACED void
__sanitizer_cov_trace_pc(void)
{
	debug_discard_caches = 1;
}

UNTRACED static void
turn_off(Datum arg pg_attribute_unused(), Oid relation)
{
	if (relation == InvalidOid)
		debug_discard_caches = 0;
}

UNTRACED __attribute__((constructor)) static void
watch_discards(void)
{
	__real_CacheRegisterRelcacheCallback(turn_off, (Datum) 0);
}

/* A callback of swr's turns the setting on again, so turn_off() must come after each. */
UNTRACED void
__wrap_CacheRegisterRelcacheCallback(RelcacheCallbackFunction function, Datum arg)
{
	__real_CacheRegisterRelcacheCallback(function, arg);
	watch_discards();
}
