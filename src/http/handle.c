/*
 * handle.c
 *	  Setting the options of libcurl's handles.
 *
 * What differs between versions goes by the library that is running, which may be newer than the
 * headers.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/settings.h"
#include "http/handle.h"

/* This is CURLMOPT_RESOLVE_THREADS_MAX. */
#define RESOLVE_THREADS_MAX ((CURLMoption) (CURLOPTTYPE_LONG + 20))

/* Parsing a file of this size takes a few milliseconds. */
constexpr int LARGE_CA_FILE = 16384;

typedef struct Handle
{
	CURL *easy;
	bool customized;
} Handle;

void
swr_handle_require(bool succeeded)
{
	if (!succeeded)
		ereport(FATAL,
				(errcode(ERRCODE_OUT_OF_MEMORY), errmsg("libcurl could not allocate memory")));
}

static bool
runs_at_least(unsigned int major, unsigned int minor)
{
	return swr_curl()->version_info(CURLVERSION_NOW)->version_num >=
		   CURL_VERSION_BITS(major, minor, 0);
}

/* Version 8.5 reads on in a paused transfer, and drops those bytes if the connection closes. */
bool
swr_handle_can_pause(void)
{
	return !runs_at_least(8, 5) || runs_at_least(8, 6);
}

/* "capacity" is how many requests may be open at once. */
CURLM *
swr_handle_create_multi(int capacity)
{
	CURLM *multi;

	swr_handle_require(swr_curl()->global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
	multi = swr_curl()->multi_init();
	swr_handle_require(multi != NULL);
	/* By default, twenty look-ups that hang would hold up all others. */
	if (runs_at_least(8, 20))
		/* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): older headers lack it. */
		swr_curl()->multi_setopt(multi, RESOLVE_THREADS_MAX, 2L * capacity);
	return multi;
}

/* Leaves the handle with the options that all requests have. */
void
swr_handle_reset(CURL *easy)
{
	swr_curl()->easy_reset(easy);
	swr_curl()->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	/* Without this, a timeout waits for the thread that is stuck resolving the name. */
	swr_curl()->easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
	swr_curl()->easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
	swr_curl()->easy_setopt(easy, CURLOPT_USERAGENT, "swr/" SWR_VERSION);
	swr_curl()->easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
	swr_curl()->easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 0L);
	/* These versions remember a look-up that has failed, even for a passing reason. */
	if (runs_at_least(8, 16) && !runs_at_least(8, 22))
		swr_curl()->easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
	/* Empty strings override the environment's proxy, and its exceptions. */
	swr_curl()->easy_setopt(easy, CURLOPT_PROXY, "");
	swr_curl()->easy_setopt(easy, CURLOPT_NOPROXY, "");
	/*
	 * A CA bundle without a CA directory is parsed once a minute, rather than for every connection.
	 */
	swr_curl()->easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, (long) SECS_PER_MINUTE);
	if (swr_curl()->version_info(CURLVERSION_NOW)->cainfo != NULL)
		swr_curl()->easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

static void
customize(Handle *handle, CURLoption option, const char *value)
{
	if (value != NULL)
	{
		swr_handle_require(swr_curl()->easy_setopt(handle->easy, option, value) !=
						   CURLE_OUT_OF_MEMORY);
		handle->customized = true;
	}
}

/*
 * Returns for how many seconds libcurl may use what it has parsed of a CA file: no longer than the
 * file has been unchanged.  It keeps only one file, and the system's bundle is parsed again once it
 * has been displaced, which a small file is not worth.
 */
static long
ca_cache_seconds(const char *path)
{
	struct stat file;
	struct stat link;

	if (stat(path, &file) != 0 || lstat(path, &link) != 0 || file.st_size < LARGE_CA_FILE)
		return 0;
	return Max(Min(time(NULL) - Max(file.st_ctime, link.st_ctime) - 1, SECS_PER_MINUTE), 0);
}

static void
set_route(Handle *handle, const SwrRequest *request)
{
	const SwrRoute *route = &request->route;

	customize(handle, CURLOPT_PROXY, route->proxy);
	customize(handle, CURLOPT_CAINFO, route->ca_file);
	if (route->ca_file != NULL)
	{
		swr_curl()->easy_setopt(handle->easy, CURLOPT_CAPATH, NULL);
		swr_curl()->easy_setopt(handle->easy, CURLOPT_CA_CACHE_TIMEOUT,
								ca_cache_seconds(route->ca_file));
	}
	customize(handle, CURLOPT_SSLCERT, route->client_cert);
	customize(handle, CURLOPT_SSLKEY, route->client_key);
	/* An encrypted key fails, rather than prompting on the server's terminal. */
	customize(handle, CURLOPT_KEYPASSWD, route->client_cert != NULL ? "" : NULL);
	/* libcurl also wants to resend when a server refuses HTTP/2 for the request. */
	if (request->new_connection)
	{
		swr_curl()->easy_setopt(handle->easy, CURLOPT_FRESH_CONNECT, 1L);
		swr_curl()->easy_setopt(handle->easy, CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1);
		handle->customized = true;
	}
}

static struct curl_slist *
link_headers(const List *headers)
{
	struct curl_slist *nodes = palloc(sizeof(struct curl_slist) * list_length(headers));
	struct curl_slist *first = NULL;

	for (int i = list_length(headers) - 1; i >= 0; i--)
	{
		nodes[i] = (struct curl_slist){list_nth(headers, i), first};
		first = &nodes[i];
	}
	return first;
}

/* Returns whether it has set options that the next request must not inherit. */
bool
swr_handle_set_request(CURL *easy, const SwrRequest *request)
{
	Handle handle = {easy, false};

	swr_handle_require(swr_curl()->easy_setopt(easy, CURLOPT_URL, request->url) !=
					   CURLE_OUT_OF_MEMORY);
	swr_curl()->easy_setopt(easy, CURLOPT_HTTPHEADER, link_headers(request->headers));

	if (request->skips_decoding)
	{
		swr_curl()->easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, NULL);
		handle.customized = true;
	}
	if (request->body != NULL)
	{
		customize(&handle, CURLOPT_POSTFIELDS, request->body);
		customize(&handle, CURLOPT_CUSTOMREQUEST, request->method);
	}
	set_route(&handle, request);
	return handle.customized;
}
