/*
 * discard.c
 *	  Turning debug_discard_caches on for each call that swr makes to the server.
 *
 * Left on, that setting also empties the caches at every step of filling them again, which tests
 * PostgreSQL alone and makes a query hundreds of times slower. So discard.s turns it on before
 * each call, and this file turns it off after each discard: every call then loses the caches at its
 * first chance. The tests compile both into the library.
 */
#include "postgres.h"

#include "utils/inval.h"

#ifndef DISCARD_CACHES_ENABLED
#error "debug_discard_caches needs a server that was built with --enable-cassert"
#endif

void __real_CacheRegisterRelcacheCallback(RelcacheCallbackFunction function, Datum arg);
void __wrap_CacheRegisterRelcacheCallback(RelcacheCallbackFunction function, Datum arg);

static void
turn_off([[maybe_unused]] Datum arg, Oid relation)
{
	if (relation == InvalidOid)
		debug_discard_caches = 0;
}

__attribute__((constructor)) static void
watch_discards(void)
{
	__real_CacheRegisterRelcacheCallback(turn_off, (Datum) 0);
}

/* A callback of swr's may turn the setting on again, so turn_off() must come after each. */
void
__wrap_CacheRegisterRelcacheCallback(RelcacheCallbackFunction function, Datum arg)
{
	__real_CacheRegisterRelcacheCallback(function, arg);
	watch_discards();
}
