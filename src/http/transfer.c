/*
 * transfer.c
 *	  Sending a request, and collecting its response.
 *
 * One transfer is one request on the wire: libcurl follows no redirect and makes no resend, since
 * each of those must pass the source's limits. Nothing in a callback may raise an error.
 */
#include "postgres.h"

#include <netdb.h>

#include "storage/fd.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/settings.h"
#include "http/handle.h"
#include "http/multi.h"
#include "http/state.h"
#include "http/transfer.h"

constexpr size_t MAX_HEADER_BYTES = 256 * 1024;
/* Each line takes the worker some time, however short it is. */
constexpr int MAX_HEADER_LINES = 4000;

/* A transfer has up to three descriptors while it resolves a name; the tables need some too. */
constexpr int DESCRIPTORS_PER_TRANSFER = 3;
constexpr int OTHER_DESCRIPTORS = 64;

static dlist_head idle = DLIST_STATIC_INIT(idle);

void
swr_transfer_init(void)
{
	swr_multi_init(swr_transfer_capacity());
}

/* How many requests may be open at once. */
int
swr_transfer_capacity(void)
{
	return Min(swr_max_in_flight,
			   Max((max_safe_fds - OTHER_DESCRIPTORS) / DESCRIPTORS_PER_TRANSFER, 1));
}

static size_t
on_body(char *bytes, [[maybe_unused]] size_t one, size_t count, void *arg)
{
	SwrTransfer *transfer = arg;

	transfer->has_progressed = true;
	if (swr_multi_holds_back(transfer))
		return CURL_WRITEFUNC_PAUSE;
	transfer->too_large |= transfer->body.len + (int64) count > transfer->request->max_bytes;
	return !transfer->too_large && swr_spool_append(&transfer->body, bytes, count)
			   ? count
			   : CURL_WRITEFUNC_ERROR;
}

static bool
has_too_many_headers(const SwrTransfer *transfer)
{
	return transfer->header_bytes > MAX_HEADER_BYTES || transfer->header_lines > MAX_HEADER_LINES;
}

/*
 * Keeps the lines of the last head, after any of an interim response or a proxy.  Asking libcurl
 * for them would take time in the square of their number.
 */
static size_t
on_header(char *line, [[maybe_unused]] size_t one, size_t count, void *arg)
{
	SwrTransfer *transfer = arg;

	transfer->has_progressed = true;
	transfer->is_encoded |=
		pg_strncasecmp(line, "Content-Encoding:", Min(count, strlen("Content-Encoding:"))) == 0;
	transfer->header_bytes += count;
	transfer->header_lines++;
	if (has_too_many_headers(transfer))
		return CURL_WRITEFUNC_ERROR;
	if (count > strlen("HTTP/") && strncmp(line, "HTTP/", strlen("HTTP/")) == 0)
		swr_spool_clear(&transfer->head);
	else if (!swr_spool_append(&transfer->head, line, count))
		return CURL_WRITEFUNC_ERROR;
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
on_open(void *arg, [[maybe_unused]] curlsocktype purpose, struct curl_sockaddr *target)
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
on_send(void *arg, char *remote, [[maybe_unused]] char *local, [[maybe_unused]] int remote_port,
		[[maybe_unused]] int local_port)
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
		transfer->easy = swr_curl()->easy_init();
		transfer->customized = true;
		swr_handle_require(transfer->easy != NULL);
	}
	if (transfer->customized)
		set_defaults(transfer);
	return transfer;
}

/*
 * The transfer starts in swr_multi_advance.  The request, and the current memory context, must
 * last until it is released.
 */
SwrTransfer *
swr_transfer_send(const SwrRequest *request, void *owner)
{
	SwrTransfer *transfer = take_transfer();

	transfer->owner = owner;
	transfer->sends = 0;
	transfer->was_refused = false;
	transfer->has_socket = false;
	transfer->too_large = false;
	transfer->is_encoded = false;
	transfer->is_held_back = false;
	transfer->request = request;
	transfer->virtual_time = request->virtual_time;
	transfer->waited = 0;
	transfer->has_progressed = false;
	transfer->header_bytes = 0;
	transfer->header_lines = 0;
	transfer->error[0] = '\0';

	transfer->customized = swr_handle_set_request(transfer->easy, request);
	swr_multi_add(transfer, swr_transfer_capacity());
	return transfer;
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
	SwrBlob head = swr_spool_blob(&transfer->head);
	int failure = Max(transfer->head.failure, transfer->body.failure);
	long status = 0;

	response.duration = transfer->ended_at - transfer->sent_at;
	response.waited = transfer->waited;
	if (transfer->result == CURLE_OK || transfer->too_large)
		swr_curl()->easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	response.status = (int) status;
	response.headers =
		swr_fields_split(status != 0 ? pnstrdup(swr_file_load(&head), head.len) : pstrdup(""));
	if (response.dropped)
		response.error = "the connection was closed without an answer";
	else if (transfer->was_refused && !transfer->has_socket && transfer->sends == 0)
		response.error = "the host's address is not public: if it is meant, add its range to hosts";
	else if (has_too_many_headers(transfer))
		response.error = "the response has more than 256 kB or 4,000 lines of headers";
	else if (failure != 0)
		response.error =
			psprintf("could not write a temporary file for the response: %s", strerror(failure));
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
	swr_spool_clear(&transfer->head);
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
