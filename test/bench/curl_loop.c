/*
 * The yardstick for the worker: a libcurl multi-socket loop that discards what it fetches.
 *
 * Usage: curl_loop URL_PREFIX COUNT CONCURRENCY CA_FILE
 *
 * Fetches URL_PREFIX1 to URL_PREFIX<COUNT>, reusing handles and connections, and prints the
 * seconds that took.  Anything but a 200 ends it with status 1.
 */
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>

constexpr int MAX_EVENTS = 256;

typedef struct Loop
{
	CURLM *multi;
	int epoll;
	long timeout_ms;
	const char *prefix;
	long count;
	long started;
	long finished;
} Loop;

static double
seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static size_t
discard(const char *data, size_t size, size_t count, void *unused)
{
	return size * count;
}

static int
watch_socket(CURL *easy, curl_socket_t socket, int what, void *argument, void *known)
{
	Loop *loop = argument;
	struct epoll_event event = {.data.fd = socket};

	if (what == CURL_POLL_REMOVE)
		return epoll_ctl(loop->epoll, EPOLL_CTL_DEL, socket, NULL);
	event.events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
	curl_multi_assign(loop->multi, socket, loop);
	return epoll_ctl(loop->epoll, known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event);
}

static int
set_timer(CURLM *multi, long timeout_ms, void *argument)
{
	((Loop *) argument)->timeout_ms = timeout_ms;
	return 0;
}

static void
start_next(Loop *loop, CURL *easy)
{
	char url[256];

	if (loop->started == loop->count)
	{
		curl_easy_cleanup(easy);
		return;
	}
	snprintf(url, sizeof(url), "%s%ld", loop->prefix, ++loop->started);
	curl_easy_setopt(easy, CURLOPT_URL, url);
	curl_multi_add_handle(loop->multi, easy);
}

static void
reuse_finished(Loop *loop)
{
	CURLMsg *message;
	int left;

	while ((message = curl_multi_info_read(loop->multi, &left)) != NULL)
	{
		CURL *easy = message->easy_handle;
		long status = 0;

		curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
		if (message->data.result != CURLE_OK || status != 200)
		{
			fprintf(stderr, "status %ld: %s\n", status, curl_easy_strerror(message->data.result));
			exit(1);
		}
		curl_multi_remove_handle(loop->multi, easy);
		loop->finished++;
		start_next(loop, easy);
	}
}

static void
step(Loop *loop)
{
	struct epoll_event events[MAX_EVENTS];
	int ready = epoll_wait(loop->epoll, events, MAX_EVENTS, (int) loop->timeout_ms);
	int running;

	for (int i = 0; i < ready; i++)
		curl_multi_socket_action(loop->multi, events[i].data.fd,
								 (events[i].events & EPOLLIN ? CURL_CSELECT_IN : 0) |
									 (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0),
								 &running);
	if (ready == 0)
		curl_multi_socket_action(loop->multi, CURL_SOCKET_TIMEOUT, 0, &running);
	reuse_finished(loop);
}

int
main(int argc, char **argv)
{
	Loop loop = {.timeout_ms = -1};
	long concurrency;
	double start;

	if (argc != 5)
	{
		fprintf(stderr, "usage: %s URL_PREFIX COUNT CONCURRENCY CA_FILE\n", argv[0]);
		return 2;
	}
	loop.prefix = argv[1];
	loop.count = strtol(argv[2], NULL, 10);
	concurrency = strtol(argv[3], NULL, 10);

	curl_global_init(CURL_GLOBAL_DEFAULT);
	loop.epoll = epoll_create1(0);
	loop.multi = curl_multi_init();
	curl_multi_setopt(loop.multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	curl_multi_setopt(loop.multi, CURLMOPT_SOCKETDATA, &loop);
	curl_multi_setopt(loop.multi, CURLMOPT_TIMERFUNCTION, set_timer);
	curl_multi_setopt(loop.multi, CURLMOPT_TIMERDATA, &loop);
	curl_multi_setopt(loop.multi, CURLMOPT_MAXCONNECTS, concurrency);

	start = seconds();
	for (long i = 0; i < concurrency; i++)
	{
		CURL *easy = curl_easy_init();

		curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard);
		curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
		curl_easy_setopt(easy, CURLOPT_PROXY, "");
		curl_easy_setopt(easy, CURLOPT_CAINFO, argv[4]);
		start_next(&loop, easy);
	}
	while (loop.finished < loop.count)
		step(&loop);
	printf("%f\n", seconds() - start);
	curl_multi_cleanup(loop.multi);
	return 0;
}
