/*
 * multi.c
 *	  Driving all transfers at once, so that those of one source hold up no others.
 *
 * A call of libcurl cannot be interrupted, and works on every transfer whose timer is due. So
 * transfers are handed to it a few at a time, and fast downloads rest in between.
 *
 * Timeouts are kept here, because libcurl's would also count the time for which the worker was busy
 * while the response lay waiting.
 */
#include "postgres.h"

#include "http/handle.h"
#include "http/multi.h"
#include "http/sockets.h"
#include "http/state.h"

/* No callback tells of progress in connecting, so at most this much of a busy spell counts then. */
constexpr int64 CONNECTING_SHARE = SWR_MILLISECONDS(10);

/* Downloads are resumed once all sockets have been served, or else after a while. */
constexpr int64 LONGEST_REST = SWR_MILLISECONDS(100);

/* A new connection tries the other version of IP after the first delay, plus up to so many gaps. */
constexpr int64 FALLBACK_DELAY = SWR_MILLISECONDS(CURL_HET_DEFAULT);
constexpr int64 FALLBACK_GAP = SWR_MILLISECONDS(25);
constexpr int FALLBACK_GAPS = 64;

/*
 * A source's requests wait so long for its first TLS connection to an origin.  That is enough for
 * one that is near, and so can send fastest.  A longer wait would bunch them against their rate.
 */
constexpr int64 CONNECTION_WAIT = SWR_MILLISECONDS(50);

static CURLM *multi = NULL;
static bool can_pause = false;
static dlist_head unstarted = DLIST_STATIC_INIT(unstarted);
static dlist_head deferred = DLIST_STATIC_INIT(deferred); /* unstarted, and awaiting a connection */
static dlist_head running = DLIST_STATIC_INIT(running);
static dlist_head resting = DLIST_STATIC_INIT(resting);
static SwrMoment counted_at = SWR_NO_TIME; /* when the transfers' waits were last added to */
static int64 slept = -1; /* in the latest swr_multi_wait; negative once that is counted */
static SwrMoment next_timeout_at = SWR_NEVER;
static SwrMoment slice_ends_at = SWR_NEVER;
static SwrMoment resumed_at = 0;

static SwrVirtualTime *
virtual_time_of(CURL *easy)
{
	static SwrVirtualTime libcurls_own = 0;
	char *transfer = NULL;

	swr_curl()->easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
	return transfer != NULL ? ((SwrTransfer *) transfer)->virtual_time : &libcurls_own;
}

/* "capacity" is how many requests may be open at once. */
void
swr_multi_init(int capacity)
{
	multi = swr_handle_create_multi(capacity);
	can_pause = swr_handle_can_pause();
	swr_sockets_attach(multi, virtual_time_of);
}

/* The transfer starts in swr_multi_advance. */
void
swr_multi_add(SwrTransfer *transfer, int capacity)
{
	swr_curl()->multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long) capacity);
	transfer->added_at = swr_clock_now();
	dlist_push_tail(&unstarted, &transfer->node);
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

	if (!can_pause || transfer->body.file == 0 || swr_clock_now() < slice_ends_at)
		return false;
	swr_curl()->easy_getinfo(transfer->easy, CURLINFO_HTTP_VERSION, &version);
	return version < CURL_HTTP_VERSION_2_0;
}

static void
rest(SwrTransfer *transfer)
{
	transfer->is_resting = true;
	transfer->rested_at =
		transfer->has_progressed ? swr_clock_now() : Max(counted_at, transfer->sent_at);
	dlist_delete(&transfer->node);
	dlist_push_tail(&resting, &transfer->node);
}

/* If only its receiving were paused, libcurl would read from it once more. */
static void
pause_and_rest(SwrTransfer *transfer)
{
	if (swr_curl()->easy_pause(transfer->easy, CURLPAUSE_ALL) == CURLE_OK)
		rest(transfer);
}

/*
 * A compressed download cannot be stopped within a call of libcurl, and the same call may go on to
 * expand the source's other responses.  So those rest instead.
 */
static void
rest_siblings(SwrTransfer *transfer)
{
	dlist_mutable_iter iter;

	if (transfer->overran == slice_ends_at)
		return;
	transfer->overran = slice_ends_at;
	dlist_foreach_modify(iter, &running)
	{
		SwrTransfer *other = dlist_container(SwrTransfer, node, iter.cur);

		if (other != transfer && other->virtual_time == transfer->virtual_time && other->sends > 0)
			pause_and_rest(other);
	}
}

/* For the callback that is given a part of a body.  Returns whether it must pause the transfer. */
bool
swr_multi_holds_back(SwrTransfer *transfer)
{
	bool is_too_late = should_rest(transfer);

	transfer->is_held_back = is_too_late && !transfer->is_encoded;
	if (transfer->is_held_back)
		rest(transfer);
	else if (is_too_late)
		rest_siblings(transfer);
	return transfer->is_held_back;
}

static int64
time_left(const SwrTransfer *transfer)
{
	const SwrRequest *request = transfer->request;
	bool is_connecting = transfer->sends == 0 && request->connect_timeout > 0;

	return Max((is_connecting ? request->connect_timeout : request->timeout) - transfer->waited, 0);
}

/*
 * Returns until when a transfer waits for the connection that another is opening.  If that speaks
 * HTTP/2 they share it, where downloads on many such connections could not rest and would make
 * each call of libcurl long.  CURLOPT_PIPEWAIT would wait without a limit, and for any source.
 */
static SwrMoment
may_start_at(const SwrTransfer *transfer)
{
	const char *url = transfer->request->url;
	size_t len = strlen("https://");
	dlist_iter iter;

	if (pg_strncasecmp(url, "https://", len) != 0)
		return SWR_NO_TIME;
	len += strcspn(url + len, "/?#") + 1;
	dlist_foreach(iter, &running)
	{
		const SwrTransfer *other = dlist_container(SwrTransfer, node, iter.cur);

		if (other->virtual_time == transfer->virtual_time &&
			strncmp(other->request->url, url, len) == 0)
			return other->sends == 0 ? Min(other->sent_at, transfer->added_at) + CONNECTION_WAIT
									 : SWR_NO_TIME;
	}
	return SWR_NO_TIME;
}

void
swr_multi_wait(SwrMoment until)
{
	SwrMoment start = swr_clock_now();
	dlist_iter iter;

	dlist_foreach(iter, &deferred)
	{
		SwrMoment at = may_start_at(dlist_container(SwrTransfer, node, iter.cur));

		until = Min(until, at);
	}
	swr_sockets_wait(dlist_is_empty(&resting) && dlist_is_empty(&unstarted)
						 ? Min(until, next_timeout_at)
						 : SWR_NO_TIME);
	slept = swr_clock_now() - start;
}

static List *
end_transfer(List *owners, SwrTransfer *transfer, CURLcode result)
{
	transfer->result = result == CURLE_OK && transfer->is_held_back ? CURLE_PARTIAL_FILE : result;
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

/*
 * Paused within its callback, such a download would have the rest of its last read expanded in
 * memory.
 */
static void
rest_encoded(void)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &running)
	{
		SwrTransfer *transfer = dlist_container(SwrTransfer, node, iter.cur);

		if (transfer->is_encoded && transfer->has_progressed && should_rest(transfer))
			pause_and_rest(transfer);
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

/* Lets libcurl work on what was done for a source "since" then, and charges the source for both. */
static void
act_for(SwrVirtualTime *source, SwrMoment since, List **owners)
{
	act(owners);
	swr_fair_charge(source, swr_clock_now() - since);
}

static SwrVirtualTime *
least_served(dlist_head *transfers)
{
	SwrVirtualTime *least = dlist_head_element(SwrTransfer, node, transfers)->virtual_time;
	dlist_iter iter;

	dlist_foreach(iter, transfers)
	{
		SwrVirtualTime *time = dlist_container(SwrTransfer, node, iter.cur)->virtual_time;

		least = *time < *least ? time : least;
	}
	return least;
}

/*
 * The timer for trying another address has libcurl work on the transfer out of turn, even once it
 * is connected.  So the timers of those that start together are spread, the later by their "place".
 */
static void
start_one(SwrTransfer *transfer, int place, SwrMoment now)
{
	int64 spread = Min(place % FALLBACK_GAPS * FALLBACK_GAP, time_left(transfer) / 4);

	swr_curl()->easy_setopt(transfer->easy, CURLOPT_HAPPY_EYEBALLS_TIMEOUT_MS,
							(long) ((FALLBACK_DELAY + spread) / SWR_MILLISECONDS(1)));
	swr_handle_require(swr_curl()->multi_add_handle(multi, transfer->easy) == CURLM_OK);
	dlist_delete(&transfer->node);
	dlist_push_tail(&running, &transfer->node);
	transfer->sent_at = now;
	next_timeout_at = Min(next_timeout_at, swr_clock_add(now, time_left(transfer)));
}

/* Starts one more of a source's transfers than it has "started".  Returns whether any are left. */
static bool
start_group(const SwrVirtualTime *source, int started, SwrMoment now)
{
	int place = started;
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &unstarted)
	{
		SwrTransfer *transfer = dlist_container(SwrTransfer, node, iter.cur);

		if (transfer->virtual_time != source)
			continue;
		if (place > 2 * started)
			return true;
		if (may_start_at(transfer) <= now)
			start_one(transfer, place++, now);
		else
		{
			dlist_delete(iter.cur);
			dlist_push_head(&deferred, iter.cur);
		}
	}
	return false;
}

/*
 * Starts transfers for a slice of time.  One call of libcurl starts all that it has been handed,
 * and a TLS connection may take many milliseconds.  So a source's go in groups that double.
 */
static void
start_transfers(List **owners)
{
	SwrMoment now = swr_clock_now();
	SwrVirtualTime *source = NULL;
	int started = 0;

	while (!dlist_is_empty(&deferred))
		dlist_push_head(&unstarted, dlist_pop_head_node(&deferred));
	slice_ends_at = now + SWR_TIME_SLICE;
	while (!dlist_is_empty(&unstarted) && now < slice_ends_at)
	{
		if (started == 0)
			source = least_served(&unstarted);
		started = start_group(source, started, now) ? 2 * started + 1 : 0;
		act_for(source, now, owners);
		now = swr_clock_now();
	}
}

/* A rest counts towards the timeout if nothing has come meanwhile. */
static void
resume(SwrTransfer *transfer, List **owners)
{
	SwrMoment before = swr_clock_now();
	CURLcode result;

	dlist_delete(&transfer->node);
	dlist_push_tail(&running, &transfer->node);
	transfer->is_resting = false;
	transfer->has_progressed = false;
	/* What was held back is delivered now, and libcurl leaves an error in that to us. */
	result = swr_curl()->easy_pause(transfer->easy, CURLPAUSE_CONT);
	if (result != CURLE_OK)
		*owners = end_transfer(*owners, transfer, result);
	act_for(transfer->virtual_time, before, owners);
	if (transfer->is_resting || transfer->has_progressed)
		return;
	transfer->waited += Max(counted_at - transfer->rested_at, 0);
	/* The next download may put it to rest again. */
	*owners = end_timed_out(*owners);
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
		resume(dlist_head_element(SwrTransfer, node, &resting), owners);
	while (!dlist_is_empty(&resting) && swr_clock_now() < slice_ends_at);
}

/* Moves transfers on without waiting, and returns the owners of those that have ended. */
List *
swr_multi_advance(void)
{
	SwrMoment now = swr_clock_now();
	List *owners = NIL;
	bool has_read_all;

	slice_ends_at = now + SWR_TIME_SLICE;
	has_read_all = act(&owners);
	start_transfers(&owners);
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
