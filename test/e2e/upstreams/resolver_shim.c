/*
 * A getaddrinfo for LD_PRELOAD that never asks a resolver.
 *
 * "hangs.test" creates the file named by SHIM_MARKER and never returns, "works.test" is 127.0.0.1,
 * "returns.test" has a temporary failure until that file exists, and any other name is unknown.
 */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int (*Lookup)(const char *, const char *, const struct addrinfo *, struct addrinfo **);

static bool
marked(void)
{
	const char *marker = getenv("SHIM_MARKER");

	return marker != NULL && access(marker, F_OK) == 0;
}

static void
hang(void)
{
	const char *marker = getenv("SHIM_MARKER");

	if (marker != NULL)
		close(creat(marker, 0644));
	for (;;)
		pause();
}

int
getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
			struct addrinfo **pai)
{
	Lookup real = (Lookup) dlsym(RTLD_NEXT, "getaddrinfo");
	struct addrinfo numeric = {};

	if (name != NULL && strcmp(name, "hangs.test") == 0)
		hang();
	if (name != NULL && strcmp(name, "works.test") == 0)
		name = "127.0.0.1";
	if (name != NULL && strcmp(name, "returns.test") == 0)
	{
		if (!marked())
			return EAI_AGAIN;
		name = "127.0.0.1";
	}
	if (req != NULL)
		numeric = *req;
	numeric.ai_flags |= AI_NUMERICHOST;
	return real(name, service, &numeric, pai);
}
