/*
 * file.c
 *	  Temporary files, which the worker shares with its helpers, and bytes that may be in one.
 *
 * Only the worker creates and removes them. They are in the server's folder for temporary files and
 * have its prefix, so that it clears them after a crash. PostgreSQL's own temporary files would not
 * do, since they raise errors and end with a transaction.
 */
#include "postgres.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "common/file_perm.h"
#include "common/file_utils.h"
#include "common/hashfn.h"
#include "libpq/pqsignal.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "base/failure.h"
#include "base/file.h"

#define FOLDER "base/" PG_TEMP_FILES_DIR
#define NAME_PREFIX PG_TEMP_FILE_PREFIX "%d.swr."
constexpr int PATH_BYTES = 96;
constexpr int64 HASHED_BLOCK = 128 * 1024;

/* A remover is a thread that removes one file.  With so many at work, the worker does so itself. */
constexpr uint32 MAX_REMOVERS = 64;
constexpr size_t REMOVER_STACK = 256 * 1024;

static int existing = 0;
static pg_atomic_uint32 removers;

/* A file's number is its creator's process id and a count. */
static SwrFile
own_file(uint32 count)
{
	return (int64) MyProcPid << 32 | count;
}

static const char *
path_of(SwrFile file, char *path)
{
	snprintf(path, PATH_BYTES, FOLDER "/" NAME_PREFIX "%u", (int) (file >> 32), (uint32) file);
	return path;
}

/* These two return a descriptor, or -1. */
int
swr_file_open(SwrFile file, int flags)
{
	char path[PATH_BYTES];

	return open(path_of(file, path), flags | O_CLOEXEC, pg_file_create_mode);
}

int
swr_file_create(SwrFile *file)
{
	static uint32 count = 0;
	SwrFile created = own_file(++count);
	int fd = swr_file_open(created, O_WRONLY | O_CREAT | O_TRUNC);

	if (fd < 0 && errno == ENOENT && (MakePGDirectory(FOLDER) == 0 || errno == EEXIST))
		fd = swr_file_open(created, O_WRONLY | O_CREAT | O_TRUNC);
	*file = fd >= 0 ? created : 0;
	existing += fd >= 0 ? 1 : 0;
	return fd;
}

bool
swr_file_write(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;)
	{
		ssize_t written = write(fd, (const char *) bytes + done, len - done);

		if (written < 0 && errno != EINTR)
			return false;
		done += Max(written, 0);
	}
	return true;
}

/* This is all that a remover does.  It must not allocate, lock or report anything. */
static void *
run_remover(void *count)
{
	char path[PATH_BYTES];

	unlink(path_of(own_file((uint32) (uintptr_t) count), path));
	pg_atomic_fetch_sub_u32(&removers, 1);
	return NULL;
}

/* Returns false if no thread could be started. */
static bool
start_remover(SwrFile file)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t mask;
	bool has_started;

	if (pg_atomic_read_u32(&removers) >= MAX_REMOVERS || pthread_attr_init(&attributes) != 0)
		return false;
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, REMOVER_STACK);
	pg_atomic_fetch_add_u32(&removers, 1);

	/* The thread inherits the mask, and must never run one of the server's handlers. */
	pthread_sigmask(SIG_SETMASK, &BlockSig, &mask);
	has_started =
		pthread_create(&thread, &attributes, run_remover, (void *) (uintptr_t) (uint32) file) == 0;
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	pthread_attr_destroy(&attributes);
	if (!has_started)
		pg_atomic_fetch_sub_u32(&removers, 1);
	return has_started;
}

/*
 * The file is gone a moment later.  Removing one that has reached the disk waits for the disk,
 * which can take half a second where the file system discards freed blocks at once.  A helper would
 * not do for this, because all of them are busy when large bodies come.
 */
void
swr_file_remove(SwrFile file)
{
	char path[PATH_BYTES];

	if (file == 0)
		return;
	if (!start_remover(file))
		unlink(path_of(file, path));
	existing--;
}

/* Returns how many files this process has created and not removed. */
int
swr_file_count(void)
{
	return existing;
}

/* Whether a removal is still under way.  Its end does not set the latch. */
bool
swr_file_is_removing(void)
{
	return pg_atomic_read_u32(&removers) > 0;
}

/* Removes every file that this process has created. */
void
swr_file_remove_all(void)
{
	DIR *folder = opendir(FOLDER);
	char prefix[PATH_BYTES];
	struct dirent *entry;
	int fd;

	if (folder == NULL)
		return;
	snprintf(prefix, sizeof(prefix), NAME_PREFIX, MyProcPid);
	fd = dirfd(folder);
	while (fd >= 0 && (entry = readdir(folder)) != NULL)
		if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
			unlinkat(fd, entry->d_name, 0);
	closedir(folder);
}

/* Raises the failure of the keys concerned, with the cause in errno. */
void
swr_file_refuse(const char *verb)
{
	swr_failure_raise("could not %s a temporary file for the response: %m", verb);
}

typedef struct Removal
{
	MemoryContextCallback callback;
	SwrFile file;
} Removal;

static void
remove_now(void *removal)
{
	swr_file_remove(((Removal *) removal)->file);
}

/* Removes the file when the memory context is reset or deleted. */
void
swr_file_remove_with(SwrFile file, MemoryContext context)
{
	Removal *removal = MemoryContextAlloc(context, sizeof(Removal));

	*removal = (Removal){{.func = remove_now, .arg = removal}, file};
	MemoryContextRegisterResetCallback(context, &removal->callback);
}

static void
read_part(const SwrBlob *blob, int64 from, char *bytes, int64 len)
{
	int fd = swr_file_open(blob->file, O_RDONLY);
	ssize_t got;
	int cause;

	if (fd < 0)
		swr_file_refuse("open");
	got = pread(fd, bytes, len, blob->offset + from);
	cause = got < 0 ? errno : EIO;
	close(fd);
	errno = cause;
	if (got != len)
		swr_file_refuse("read");
}

/* Returns a blob's bytes: its own if it is in memory, and otherwise a terminated copy. */
char *
swr_file_load(const SwrBlob *blob)
{
	char *bytes;

	if (blob->file == 0)
		return unconstify(char *, (const char *) blob->bytes);

	bytes = palloc(blob->len + 1);
	read_part(blob, 0, bytes, blob->len);
	bytes[blob->len] = '\0';
	return bytes;
}

/* Hashes a blob a block at a time, with the same result wherever its bytes are. */
uint64
swr_file_hash(const SwrBlob *blob, uint64 seed)
{
	static char block[HASHED_BLOCK];

	for (int64 from = 0; from < blob->len; from += HASHED_BLOCK)
	{
		int len = (int) Min(blob->len - from, HASHED_BLOCK);

		if (blob->file != 0)
			read_part(blob, from, block, len);
		seed = hash_bytes_extended(
			(const unsigned char *) (blob->file != 0 ? block : (const char *) blob->bytes + from),
			len, seed);
	}
	return seed;
}
