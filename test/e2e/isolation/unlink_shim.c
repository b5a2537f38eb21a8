/*
 * An unlink for LD_PRELOAD that hangs on swr's temporary files, for as long as the file named by
 * SHIM_HANGING exists.
 */
#define _GNU_SOURCE

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int
unlink(const char *path)
{
	const char *marker = getenv("SHIM_HANGING");

	while (marker != NULL && strstr(path, ".swr.") != NULL && access(marker, F_OK) == 0)
		usleep(5000);
	return unlinkat(AT_FDCWD, path, 0);
}
