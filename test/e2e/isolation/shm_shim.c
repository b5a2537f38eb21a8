/*
 * A posix_fallocate for LD_PRELOAD, under which /dev/shm is full for as long as the file named by
 * SHIM_FULL exists. Each refusal adds a byte to that file.
 */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int (*Allocate)(int, off_t, off_t);

static bool
is_shared_memory(int fd)
{
	char link[64];
	char target[64] = {};

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, target, sizeof(target) - 1) > 0 && strstr(target, "/shm/") != NULL;
}

int
posix_fallocate(int fd, off_t offset, off_t len)
{
	const char *path = getenv("SHIM_FULL");
	int marker = path != NULL && is_shared_memory(fd) ? open(path, O_WRONLY | O_APPEND) : -1;

	if (marker < 0)
		return ((Allocate) dlsym(RTLD_NEXT, "posix_fallocate"))(fd, offset, len);
	dprintf(marker, ".");
	close(marker);
	return ENOSPC;
}
