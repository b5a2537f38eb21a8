/*
 * file.h
 *	  Temporary files, which the worker shares with its helpers, and bytes that may be in one.
 */
#ifndef SWR_FILE_H
#define SWR_FILE_H

/* Names a file in any process of this server; 0 is none. */
typedef int64 SwrFile;

/* A run of bytes, in memory or in a file. */
typedef struct SwrBlob
{
	const void *bytes; /* NULL if they are in the file, or if there are none */
	SwrFile file;
	int64 offset;
	int64 len;
} SwrBlob;

/* These raise no error, so that libcurl's callbacks can use them; errno says why one failed. */
extern int swr_file_create(SwrFile *file);
extern int swr_file_open(SwrFile file, int flags);
extern bool swr_file_write(int fd, const void *bytes, size_t len);
extern void swr_file_remove(SwrFile file);
extern int swr_file_count(void);
extern bool swr_file_is_removing(void);
extern void swr_file_remove_all(void);

[[noreturn]] extern void swr_file_refuse(const char *verb);
extern void swr_file_remove_with(SwrFile file, MemoryContext context);
extern char *swr_file_load(const SwrBlob *blob);
extern uint64 swr_file_hash(const SwrBlob *blob, uint64 seed);

static inline SwrBlob
swr_file_blob(const void *bytes, int64 len)
{
	return (SwrBlob) {.bytes = bytes, .len = len};
}

#endif
