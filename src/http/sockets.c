/*
 * sockets.c
 *	  Waiting for libcurl's sockets, its timer and the latch at once.
 *
 * libcurl adds and removes a socket for every request, and a wait-event set cannot drop one.  So a
 * busy worker asks poll(2), which needs no registration, and a set is built only to sleep on.
 */
#include "postgres.h"

#include <poll.h>
#include <signal.h>

#include "libpq/pqsignal.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/compat.h"
#include "http/sockets.h"

/* With more sockets than this a set is costly, so the first millisecond is spent in poll(2). */
constexpr int FEW_SOCKETS = 8;

/* Once the time is up, sockets are still served until one takes longer than this. */
constexpr int64 CHEAP = SWR_MILLISECONDS(1);

/* What decides a socket's place in the order of service. */
typedef struct Standing
{
	SwrVirtualTime *virtual_time; /* of the source that it was first used for */
	int64 cost;					  /* of its last service; halved each time that it is passed over */
	uint64 serial;
} Standing;

static struct pollfd *sockets = NULL;
static Standing *standings = NULL; /* one for each socket */
static int nsockets = 0;
static int capacity = 0;
static SwrMoment timer_at = SWR_NEVER;
static SwrVirtualTime *(*virtual_time_of)(CURL *easy) = NULL;

static bool
grow(void)
{
	int larger = Max(capacity * 2, 64);
	struct pollfd *more_sockets = realloc(sockets, larger * sizeof(struct pollfd));
	Standing *more_standings = realloc(standings, larger * sizeof(Standing));

	sockets = more_sockets != NULL ? more_sockets : sockets;
	standings = more_standings != NULL ? more_standings : standings;
	if (more_sockets != NULL && more_standings != NULL)
		capacity = larger;
	return capacity == larger;
}

/* Returns nsockets for one that is not there. */
static int
index_of(curl_socket_t fd)
{
	int at = 0;

	while (at < nsockets && sockets[at].fd != fd)
		at++;
	return at;
}

static int
on_socket(CURL *easy, curl_socket_t fd, int what, [[maybe_unused]] void *arg,
		  [[maybe_unused]] void *socket_arg)
{
	static uint64 last_serial = 0;
	int at = index_of(fd);

	if (what == CURL_POLL_REMOVE)
	{
		if (at < nsockets)
		{
			sockets[at] = sockets[--nsockets];
			standings[at] = standings[nsockets];
		}
		return 0;
	}
	if (at == capacity && !grow())
		return -1;
	if (at == nsockets)
		standings[nsockets++] = (Standing){virtual_time_of(easy), 0, ++last_serial};
	sockets[at] = (struct pollfd){
		fd, (short) ((what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0)), 0};
	return 0;
}

static int
on_timer([[maybe_unused]] CURLM *multi, long timeout, [[maybe_unused]] void *arg)
{
	timer_at = timeout < 0	  ? SWR_NEVER
			   : timeout == 0 ? SWR_NO_TIME
							  : swr_clock_now() + SWR_MILLISECONDS(timeout);
	return 0;
}

/* "time_of" says whom to charge for a handle's work.  What it returns must last for ever. */
void
swr_sockets_attach(CURLM *multi, SwrVirtualTime *(*time_of)(CURL *easy))
{
	virtual_time_of = time_of;
	swr_curl()->multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
	swr_curl()->multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer);
}

static void
sleep_on_set(long timeout)
{
	static uint32 wait_event = 0;
	WaitEventSet *set = swr_compat_wait_set(nsockets + 2);
	WaitEvent event;

	if (wait_event == 0)
		wait_event = swr_compat_wait_event("SwrWorker");
	AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	for (int i = 0; i < nsockets; i++)
		if (sockets[i].events != 0)
			AddWaitEventToSet(set,
							  (sockets[i].events & POLLIN ? WL_SOCKET_READABLE : 0) |
								  (sockets[i].events & POLLOUT ? WL_SOCKET_WRITEABLE : 0),
							  sockets[i].fd, NULL, NULL);
	WaitEventSetWait(set, timeout, &event, 1, wait_event);
	FreeWaitEventSet(set);
}

/* Sleeps until "until", or until a socket, libcurl's timer or the latch needs attention. */
void
swr_sockets_wait(SwrMoment until)
{
	long timeout = swr_clock_timeout(swr_clock_now(), Min(until, timer_at));

	if (MyLatch->is_set)
		timeout = 0;
	if (nsockets > 0 && poll(sockets, nsockets, timeout > 0 && nsockets > FEW_SOCKETS ? 1 : 0) != 0)
		return;
	if (timeout > 0 && nsockets > FEW_SOCKETS)
		timeout--;
	if (timeout == 0)
		return;
	sleep_on_set(timeout);
	if (nsockets > 0)
		poll(sockets, nsockets, 0);
}

typedef struct Ready
{
	struct pollfd socket;
	Standing standing;
} Ready;

/*
 * The source that has had the least time goes first.  Within a source, a small response must not
 * wait behind many large ones, even before they are known to be large.
 */
static int
in_order_of_service(const void *a, const void *b)
{
	const Standing *one = &((const Ready *) a)->standing;
	const Standing *other = &((const Ready *) b)->standing;

	if (*one->virtual_time != *other->virtual_time)
		return swr_fair_compare(*one->virtual_time, *other->virtual_time);
	if (one->cost != other->cost)
		return one->cost < other->cost ? -1 : 1;
	return (one->serial < other->serial) - (one->serial > other->serial);
}

/* Returns false if the time was up before each socket had been served. */
static bool
serve_sockets(CURLM *multi, Ready *ready, int nready, SwrMoment until)
{
	SwrMoment now = swr_clock_now();
	int served = 0;
	int running;

	qsort(ready, nready, sizeof(Ready), in_order_of_service);
	for (bool goes_on = true; served < nready && goes_on; served++)
	{
		struct pollfd socket = ready[served].socket;
		SwrMoment start = now;
		int at;

		swr_curl()->multi_socket_action(
			multi, socket.fd,
			(socket.revents & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
				(socket.revents & POLLOUT ? CURL_CSELECT_OUT : 0) |
				(socket.revents & (POLLERR | POLLNVAL) ? CURL_CSELECT_ERR : 0),
			&running);
		now = swr_clock_now();
		goes_on = start < until || now - start < CHEAP;
		swr_fair_charge(ready[served].standing.virtual_time, now - start);
		at = index_of(socket.fd);
		if (at < nsockets)
			standings[at].cost = now - start;
	}
	return served == nready;
}

/*
 * Lets libcurl act on what the last wait found, and on its timer.  Returns false if "until" came
 * first, and some sockets are left for the next wait to find again.
 */
bool
swr_sockets_act(CURLM *multi, SwrMoment until)
{
	/* Acting on one socket may remove others. */
	Ready *ready = palloc(nsockets * sizeof(Ready));
	int nready = 0;
	bool timer_due = timer_at != SWR_NEVER && timer_at <= swr_clock_now();
	bool served_all;
	sigset_t mask;

	for (int i = 0; i < nsockets; i++)
		if (sockets[i].revents != 0)
		{
			ready[nready++] = (Ready){sockets[i], standings[i]};
			sockets[i].revents = 0;
			standings[i].cost /= 2;
		}
	if (nready == 0 && !timer_due)
		return true;

	/* A resolver thread inherits the mask, and must never run one of the server's handlers. */
	sigprocmask(SIG_SETMASK, &BlockSig, &mask);
	served_all = serve_sockets(multi, ready, nready, until);
	if (timer_due)
	{
		long timeout;
		int running;

		/* Acting on a socket has run the timers too. */
		if (nready == 0)
			swr_curl()->multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
		/* libcurl does not announce a timer that is unchanged. */
		swr_curl()->multi_timeout(multi, &timeout);
		on_timer(multi, timeout, NULL);
	}
	sigprocmask(SIG_SETMASK, &mask, NULL);
	return served_all;
}
