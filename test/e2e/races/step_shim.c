/*
 * A library for LD_PRELOAD that lets a test stop a process where swr calls PostgreSQL or libcurl.
 *
 * The server's own symbols come before a preloaded library's, so this rewrites swr's table of
 * imports as swr is loaded.  If the folder SHIM_FOLDER has a socket named after the process, each
 * stop connects to it, sends the function's name and waits until the test hangs up.
 */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Any function here takes five arguments at most, each of which fits a register. */
typedef long (*Function)(long, long, long, long, long);

constexpr int LONGEST_TIMER_MS = 100;

static void
stop(const char *name)
{
	const uint32_t *holdoffs = dlsym(RTLD_DEFAULT, "InterruptHoldoffCount");
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int saved_errno = errno;
	int test;
	char byte;

	/* The process may hold an LWLock, which would stop the others too. */
	if (*holdoffs > 0)
		return;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/%d", getenv("SHIM_FOLDER"), getpid());
	test = socket(AF_UNIX, SOCK_STREAM, 0);
	if (connect(test, (struct sockaddr *) &address, sizeof(address)) == 0 &&
		send(test, name, strlen(name), MSG_NOSIGNAL) > 0)
		while (read(test, &byte, 1) < 0 && errno == EINTR)
			continue;
	close(test);
	errno = saved_errno;
}

static Function
original(const char *name)
{
	return (Function) dlsym(RTLD_DEFAULT, name);
}

#define STOP_BEFORE(name)                                                                          \
	static long hook_##name(long a, long b, long c, long d, long e)                                \
	{                                                                                              \
		stop(#name);                                                                               \
		return original(#name)(a, b, c, d, e);                                                     \
	}

STOP_BEFORE(table_open)
STOP_BEFORE(index_fetch_heap)
STOP_BEFORE(LWLockAcquire)
STOP_BEFORE(CommitTransactionCommand)
STOP_BEFORE(XLogFlush)
STOP_BEFORE(curl_multi_socket_action)
STOP_BEFORE(curl_easy_pause)

/* With SHIM_SLEEP_ON set, a long sleep lasts until something wakes the worker. */
static long
hook_WaitEventSetWait(long set, long timeout, long events, long count, long reason)
{
	if (timeout > LONGEST_TIMER_MS && getenv("SHIM_SLEEP_ON") != NULL)
		timeout = -1;
	return original("WaitEventSetWait")(set, timeout, events, count, reason);
}

static long hook_dlsym(long library, long name, long c, long d, long e);

static const struct
{
	const char *name;
	Function function;
} hooks[] = {{"table_open", hook_table_open},
			 {"index_fetch_heap", hook_index_fetch_heap},
			 {"LWLockAcquire", hook_LWLockAcquire},
			 {"CommitTransactionCommand", hook_CommitTransactionCommand},
			 {"XLogFlush", hook_XLogFlush},
			 {"curl_multi_socket_action", hook_curl_multi_socket_action},
			 {"curl_easy_pause", hook_curl_easy_pause},
			 {"WaitEventSetWait", hook_WaitEventSetWait},
			 {"dlsym", hook_dlsym}};

/* swr looks libcurl's functions up by name. */
static long
hook_dlsym(long library, long name, long c, long d, long e)
{
	for (size_t i = 0; i < sizeof(hooks) / sizeof(hooks[0]); i++)
		if (strcmp((const char *) name, hooks[i].name) == 0)
			return (long) hooks[i].function;
	return original("dlsym")(library, name, c, d, e);
}

static uintptr_t
dynamic_entry(const struct link_map *library, int tag)
{
	for (const Elf64_Dyn *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

static void
redirect(const struct link_map *library, int table_tag, int size_tag)
{
	const Elf64_Rela *imports = (const Elf64_Rela *) dynamic_entry(library, table_tag);
	const Elf64_Sym *symbols = (const Elf64_Sym *) dynamic_entry(library, DT_SYMTAB);
	const char *names = (const char *) dynamic_entry(library, DT_STRTAB);
	uintptr_t page = (uintptr_t) getpagesize();

	for (size_t i = 0; i < dynamic_entry(library, size_tag) / sizeof(Elf64_Rela); i++)
	{
		const char *name = names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name;
		uintptr_t slot = library->l_addr + imports[i].r_offset;

		for (size_t j = 0; j < sizeof(hooks) / sizeof(hooks[0]); j++)
			if (strcmp(name, hooks[j].name) == 0)
			{
				mprotect((void *) (slot & ~(page - 1)), page, PROT_READ | PROT_WRITE);
				*(Function *) slot = hooks[j].function;
			}
	}
}

void *
dlopen(const char *file, int mode)
{
	void *(*real)(const char *, int) = (void *(*) (const char *, int) ) dlsym(RTLD_NEXT, "dlopen");
	void *handle = real(file, mode | RTLD_GLOBAL);
	struct link_map *library;

	if (handle != NULL && file != NULL && strstr(file, "/swr.so") != NULL &&
		dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0)
	{
		redirect(library, DT_JMPREL, DT_PLTRELSZ);
		redirect(library, DT_RELA, DT_RELASZ);
	}
	return handle;
}
