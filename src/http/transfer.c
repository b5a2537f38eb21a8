/*
 * transfer.c
 *	  Sending requests, many at a time.
 *
 * One transfer is one request on the wire: libcurl follows no redirect and makes no resend, since
 * each of those must pass the source's limits. Nothing in a callback may raise an error.
 *
 * Timeouts are kept here, because libcurl's would also count the time for which the worker was busy
 * while the response lay waiting.
 */
#include "postgres.h"

#include <netdb.h>

#include "lib/ilist.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/settings.h"
#include "http/handle.h"
#include "http/sockets.h"
#include "http/spool.h"
#include "http/transfer.h"

#define MAX_HEADER_BYTES ((size_t) 256 * 1024)

/* No callback tells of progress in connecting, so at most this much of a busy spell counts then. */
#define CONNECTING_SHARE SWR_MILLISECONDS(10)

/* Downloads are resumed once all sockets have been served, or else after a while. */
#define LONGEST_REST SWR_MILLISECONDS(100)

/* A transfer has up to three descriptors while it resolves a name; the tables need some too. */
#define DESCRIPTORS_PER_TRANSFER 3
#define OTHER_DESCRIPTORS 64

struct SwrTransfer
{
	CURL *easy;
	void *owner;
	dlist_node node; /* among the idle, the running or the resting */
	const SwrRequest *request;
	SwrMoment sent_at;
	SwrMoment ended_at;
	int64 waited;		 /* the time that counts towards its timeout */
	bool has_progressed; /* since that was last added to */
	bool customized;	 /* options are set that the next request must not inherit */
	int sends;
	bool was_refused; /* an address was not allowed */
	bool has_socket;
	CURLcode result;
	bool too_large;
	bool is_encoded; /* it has a Content-Encoding */

	size_t header_bytes;
	char *head; /* MAX_HEADER_BYTES, of which only the pages in use take up memory */
	size_t head_len;
	SwrSpool body;
	char error[CURL_ERROR_SIZE];
};

static CURLM *multi = NULL;
static dlist_head idle = DLIST_STATIC_INIT(idle);
static dlist_head running = DLIST_STATIC_INIT(running);
static dlist_head resting = DLIST_STATIC_INIT(resting);
static SwrMoment counted_at = SWR_NO_TIME; /* when the transfers' waits were last added to */
static int64 slept = -1; /* in the latest swr_transfer_wait; negative once that is counted */
static SwrMoment next_timeout_at = SWR_NEVER;
static SwrMoment slice_ends_at = SWR_NEVER;
static SwrMoment resumed_at = 0;

void
swr_transfer_init(void)
{
	multi = swr_handle_create_multi(swr_transfer_capacity());
	swr_sockets_attach(multi);
}

/* How many requests may be open at once. */
int
swr_transfer_capacity(void)
{
	return Min(swr_max_in_flight,
			   Max((max_safe_fds - OTHER_DESCRIPTORS) / DESCRIPTORS_PER_TRANSFER, 1));
}

/*
 * Each call of libcurl reads on in all the downloads that have more, so many fast ones would make
 * it long.  Those rest once a slice of time is over, and are resumed one after another.  That
 * leaves their bytes with the kernel and the sender, but only on a connection that is the
 * download's own.
 */
static bool
should_rest(const SwrTransfer *transfer)
{
	long version = 0;

	if (transfer->body.file == 0 || swr_clock_now() < slice_ends_at)
		return false;
	swr_curl()->easy_getinfo(transfer->easy, CURLINFO_HTTP_VERSION, &version);
	return version < CURL_HTTP_VERSION_2_0;
}

static void
rest(SwrTransfer *transfer)
{
	dlist_delete(&transfer->node);
	dlist_push_tail(&resting, &transfer->node);
}

static size_t
on_body(char *bytes, size_t one pg_attribute_unused(), size_t count, void *arg)
{
	SwrTransfer *transfer = arg;

	transfer->has_progressed = true;
	if (!transfer->is_encoded && should_rest(transfer))
	{
		rest(transfer);
		return CURL_WRITEFUNC_PAUSE;
	}
	transfer->too_large |= transfer->body.len + (int64) count > transfer->request->max_bytes;
	return !transfer->too_large && swr_spool_append(&transfer->body, bytes, count)
			   ? count
			   : CURL_WRITEFUNC_ERROR;
}

/*
 * Keeps the lines of the last head, after any of an interim response or a proxy.  Asking libcurl
 * for them would take time in the square of their number.
 */
static size_t
on_header(char *line, size_t one pg_attribute_unused(), size_t count, void *arg)
{
	SwrTransfer *transfer = arg;

	transfer->has_progressed = true;
	transfer->is_encoded |=
		pg_strncasecmp(line, "Content-Encoding:", Min(count, strlen("Content-Encoding:"))) == 0;
	transfer->header_bytes += count;
	if (transfer->header_bytes > MAX_HEADER_BYTES)
		return CURL_WRITEFUNC_ERROR;
	if (count > strlen("HTTP/") && strncmp(line, "HTTP/", strlen("HTTP/")) == 0)
		transfer->head_len = 0;
	else
	{
		memcpy(transfer->head + transfer->head_len, line, count);
		transfer->head_len += count;
	}
	return count;
}

static bool
may_reach(SwrTransfer *transfer, const char *address)
{
	bool allowed = true;
	const ListCell *cell;

	foreach(cell, transfer->request->route.hosts)
		allowed &= swr_host_may_reach(lfirst(cell), address);

	transfer->was_refused |= !allowed;
	return allowed;
}

/* Not even a connection is made to an address that is not allowed.  libcurl then tries the next. */
static curl_socket_t
on_open(void *arg, curlsocktype purpose pg_attribute_unused(), struct curl_sockaddr *target)
{
	SwrTransfer *transfer = arg;
	char address[NI_MAXHOST] = "";

	getnameinfo(&target->addr, target->addrlen, address, sizeof(address), NULL, 0, NI_NUMERICHOST);
	if (!may_reach(transfer, address))
		return CURL_SOCKET_BAD;
	transfer->has_socket = true;
	return socket(target->family, target->socktype | SOCK_CLOEXEC, target->protocol);
}

/*
 * Called before each send: also on a connection that another source has opened, and before the
 * resend after a reused connection has closed.
 */
static int
on_send(void *arg, char *remote, char *local pg_attribute_unused(),
		int remote_port pg_attribute_unused(), int local_port pg_attribute_unused())
{
	SwrTransfer *transfer = arg;

	transfer->has_progressed = true;
	if (!may_reach(transfer, remote) || ++transfer->sends > 1)
		return CURL_PREREQFUNC_ABORT;
	(*transfer->request->sent)++;
	return CURL_PREREQFUNC_OK;
}

static void
set_defaults(SwrTransfer *transfer)
{
	CURL *easy = transfer->easy;

	swr_handle_reset(easy);
	swr_curl()->easy_setopt(easy, CURLOPT_PRIVATE, transfer);
	swr_curl()->easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
	swr_curl()->easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	swr_curl()->easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	swr_curl()->easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	swr_curl()->easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
	swr_curl()->easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_send);
	swr_curl()->easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
	swr_curl()->easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open);
	swr_curl()->easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
}

static SwrTransfer *
take_transfer(void)
{
	SwrTransfer *transfer;

	if (!dlist_is_empty(&idle))
		transfer = dlist_container(SwrTransfer, node, dlist_pop_head_node(&idle));
	else
	{
		transfer = MemoryContextAllocZero(TopMemoryContext, sizeof(SwrTransfer));
		transfer->head = MemoryContextAlloc(TopMemoryContext, MAX_HEADER_BYTES);
		transfer->easy = swr_curl()->easy_init();
		transfer->customized = true;
		swr_handle_require(transfer->easy != NULL);
	}
	if (transfer->customized)
		set_defaults(transfer);
	return transfer;
}

static int64
time_left(const SwrTransfer *transfer)
{
	const SwrRequest *request = transfer->request;
	bool is_connecting = transfer->sends == 0 && request->connect_timeout > 0;

	return Max((is_connecting ? request->connect_timeout : request->timeout) - transfer->waited, 0);
}

/* The request, and the current memory context, must last until the transfer is released. */
SwrTransfer *
swr_transfer_send(const SwrRequest *request, void *owner)
{
	SwrTransfer *transfer = take_transfer();
	CURL *easy = transfer->easy;

	transfer->owner = owner;
	transfer->sends = 0;
	transfer->was_refused = false;
	transfer->has_socket = false;
	transfer->too_large = false;
	transfer->is_encoded = false;
	transfer->request = request;
	transfer->sent_at = swr_clock_now();
	transfer->waited = 0;
	transfer->has_progressed = false;
	transfer->header_bytes = 0;
	transfer->head_len = 0;
	transfer->error[0] = '\0';

	transfer->customized = swr_handle_set_request(easy, request);
	swr_curl()->multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long) swr_transfer_capacity());
	swr_handle_require(swr_curl()->multi_add_handle(multi, easy) == CURLM_OK);
	dlist_push_tail(&running, &transfer->node);
	next_timeout_at = Min(next_timeout_at, swr_clock_add(transfer->sent_at, time_left(transfer)));
	return transfer;
}

void
swr_transfer_wait(SwrMoment until)
{
	SwrMoment start = swr_clock_now();

	swr_sockets_wait(dlist_is_empty(&resting) ? Min(until, next_timeout_at) : SWR_NO_TIME);
	slept = swr_clock_now() - start;
}

static List *
end_transfer(List *owners, SwrTransfer *transfer, CURLcode result)
{
	transfer->result = result;
	transfer->ended_at = swr_clock_now();
	/* The sleep in which it ended has not been counted yet. */
	transfer->waited += Max(Min(slept, transfer->ended_at - transfer->sent_at), 0);
	swr_curl()->multi_remove_handle(multi, transfer->easy);
	dlist_delete(&transfer->node);
	return lappend(owners, transfer->owner);
}

/*
 * Adds to each transfer's wait, after the sockets have been polled at "polled_at".  The worker's
 * sleep always counts.  The time for which it was busy counts only if nothing came for the transfer
 * meanwhile.
 */
static void
count_waits(SwrMoment polled_at, bool has_read_all)
{
	dlist_iter iter;

	dlist_foreach(iter, &running)
	{
		SwrTransfer *transfer = dlist_container(SwrTransfer, node, iter.cur);
		int64 elapsed = polled_at - Max(counted_at, transfer->sent_at);
		int64 busy = transfer->has_progressed || !has_read_all ? 0
					 : transfer->sends == 0					   ? CONNECTING_SHARE
															   : elapsed;

		transfer->waited += Max(Min(elapsed, slept + busy), 0);
		transfer->has_progressed = false;
	}
	counted_at = polled_at;
	slept = -1;
}

static List *
end_timed_out(List *owners)
{
	dlist_mutable_iter iter;

	next_timeout_at = SWR_NEVER;
	dlist_foreach_modify(iter, &running)
	{
		SwrTransfer *transfer = dlist_container(SwrTransfer, node, iter.cur);
		int64 left = time_left(transfer);

		if (left > 0)
		{
			next_timeout_at = Min(next_timeout_at, swr_clock_add(counted_at, left));
			continue;
		}
		owners = end_transfer(owners, transfer, CURLE_OPERATION_TIMEDOUT);
		snprintf(transfer->error, sizeof(transfer->error),
				 "the request timed out after " INT64_FORMAT " ms %s", transfer->waited / 1000,
				 transfer->sends == 0		   ? "while resolving the name or connecting"
				 : transfer->header_bytes == 0 ? "without a response"
											   : "in the middle of the response");
	}
	return owners;
}

/* Paused within its callback, such a download would have the rest of its last read expanded in
 * memory. */
static void
rest_encoded(void)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &running)
	{
		SwrTransfer *transfer = dlist_container(SwrTransfer, node, iter.cur);

		if (transfer->is_encoded && transfer->has_progressed && should_rest(transfer) &&
			swr_curl()->easy_pause(transfer->easy, CURLPAUSE_RECV) == CURLE_OK)
			rest(transfer);
	}
}

/* Lets libcurl work for about a slice of time.  Returns false if it has left sockets unserved. */
static bool
act(List **owners)
{
	bool has_read_all;
	CURLMsg *message;
	int left;

	has_read_all = swr_sockets_act(multi, slice_ends_at);
	while ((message = swr_curl()->multi_info_read(multi, &left)) != NULL)
	{
		char *transfer;

		swr_curl()->easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
		*owners = end_transfer(*owners, (SwrTransfer *) transfer, message->data.result);
	}
	if (swr_clock_now() >= slice_ends_at)
		rest_encoded();
	return has_read_all;
}

/*
 * Resumes downloads for a slice of time of their own, or they would use up that of all others.  It
 * takes them one by one, because a compressed one cannot be stopped until libcurl returns.
 */
static void
resume_downloads(List **owners)
{
	slice_ends_at = swr_clock_now() + SWR_TIME_SLICE / 2;
	do
	{
		SwrTransfer *transfer = dlist_container(SwrTransfer, node, dlist_pop_head_node(&resting));
		CURLcode result;

		dlist_push_tail(&running, &transfer->node);
		/* What was held back is delivered now, and libcurl leaves an error in that to us. */
		result = swr_curl()->easy_pause(transfer->easy, CURLPAUSE_CONT);
		if (result != CURLE_OK)
			*owners = end_transfer(*owners, transfer, result);
		act(owners);
	} while (!dlist_is_empty(&resting) && swr_clock_now() < slice_ends_at);
}

/* Moves transfers on without waiting, and returns the owners of those that have ended. */
List *
swr_transfer_advance(void)
{
	SwrMoment now = swr_clock_now();
	List *owners = NIL;
	bool has_read_all;

	slice_ends_at = now + SWR_TIME_SLICE;
	has_read_all = act(&owners);
	if (slept < 0)
		return owners;
	count_waits(now, has_read_all);
	if (!dlist_is_empty(&resting) && (has_read_all || now - resumed_at > LONGEST_REST))
	{
		resumed_at = now;
		resume_downloads(&owners);
	}
	return end_timed_out(owners);
}

/* Returns how long the upstream has kept the transfer waiting. */
int64
swr_transfer_waited(const SwrTransfer *transfer)
{
	return transfer->waited;
}

/* For a transfer that has ended.  The body and the error last until the transfer is released. */
SwrResponse
swr_transfer_response(SwrTransfer *transfer)
{
	SwrResponse response = {.too_large = transfer->too_large, .dropped = transfer->sends > 1};

	long status = 0;

	response.duration = transfer->ended_at - transfer->sent_at;
	response.waited = transfer->waited;
	if (transfer->result == CURLE_OK || transfer->too_large)
		swr_curl()->easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	response.status = (int) status;
	response.headers =
		swr_fields_split(pnstrdup(transfer->head, status != 0 ? transfer->head_len : 0));
	if (response.dropped)
		response.error = "the connection was closed without an answer";
	else if (transfer->was_refused && !transfer->has_socket && transfer->sends == 0)
		response.error = "the host's address is not public: if it is meant, add its range to hosts";
	else if (transfer->header_bytes > MAX_HEADER_BYTES)
		response.error = "the response has more than 256 kB of headers";
	else if (transfer->body.failure != 0)
		response.error = psprintf("could not write a temporary file for the response: %s",
								  strerror(transfer->body.failure));
	else if (transfer->result == CURLE_BAD_CONTENT_ENCODING ||
			 (transfer->result == CURLE_WRITE_ERROR && status == 0 && transfer->is_encoded))
		response.error =
			"the response's Content-Encoding is unknown or damaged: to read it as it is, add Accept-Encoding: identity to headers";
	else if (status == 0)
		response.error = transfer->error[0] != '\0' ? transfer->error
													: swr_curl()->easy_strerror(transfer->result);
	response.body = transfer->result == CURLE_OK && !transfer->too_large
						? swr_spool_blob(&transfer->body)
						: swr_file_blob("", 0);
	return response;
}

/* For a transfer that has ended. */
void
swr_transfer_release(SwrTransfer *transfer)
{
	swr_spool_clear(&transfer->body);
	/* A failed handle remembers its retries. */
	if (transfer->result != CURLE_OK)
	{
		swr_curl()->easy_cleanup(transfer->easy);
		transfer->easy = swr_curl()->easy_init();
		transfer->customized = true;
		swr_handle_require(transfer->easy != NULL);
	}
	dlist_push_head(&idle, &transfer->node);
}
