/*
 * pager.c
 *	  Following a list from one page to the next.
 *
 * The job keeps the pages until the last has come, so a list is stored whole or not at all.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "base/failure.h"
#include "fetch/pager.h"
#include "http/url.h"

/* Returns the URL of the next page, which must be within the source's origin. */
static char *
next_url(const SwrJob *job)
{
	const char *from = job->exchange.request.url;
	char *url = swr_url_resolve(from, job->exchange.decoded.next_page.text);

	if (url == NULL ||
		swr_url_reach(job->source->redirect_hosts, job->template_url, from, url) != SWR_REACH_HOME)
		swr_failure_raise("the link to the next page leads to another origin");
	return url;
}

/* A URL or a cursor may be long, and a list may have thousands. */
static String *
hash_of(const char *page)
{
	return makeString(psprintf(UINT64_FORMAT, swr_key_from_string(page).hash));
}

static void
visit(SwrJob *job, const char *page)
{
	MemoryContext caller = MemoryContextSwitchTo(job->context);

	if (page != NULL)
		job->pager.visited = lappend(job->pager.visited, hash_of(page));
	MemoryContextSwitchTo(caller);
}

static void
keep_page(SwrJob *job, SwrBlob page)
{
	MemoryContext caller = MemoryContextSwitchTo(job->context);

	job->pager.pages = lappend(job->pager.pages, memcpy(palloc(sizeof(page)), &page, sizeof(page)));
	job->pager.bytes += job->exchange.response.body.len;
	MemoryContextSwitchTo(caller);
}

/* Returns the next page's URL, or its value of {page}.  Raises the list's failure instead. */
static const char *
check_next(SwrJob *job, bool by_value)
{
	SwrPager *pager = &job->pager;
	const char *next = by_value ? job->exchange.decoded.next_page.text : next_url(job);

	if (list_length(pager->pages) + 1 == job->source->max_pages)
		swr_failure_raise("the list has more pages than max_pages (%d)", job->source->max_pages);
	if (!by_value && pager->pages == NIL)
		visit(job, job->template_url);
	visit(job, by_value ? job->bindings.page.text : job->exchange.request.url);
	if (list_member(pager->visited, hash_of(next)))
		swr_failure_raise(
			"the pages form a loop, since the next one has been visited: check next_page");
	if (!by_value)
		visit(job, next);
	return next;
}

/*
 * For a page that has been decoded.  If another is to be requested, this keeps the page, makes the
 * job ready and returns true.  Otherwise the page's answer is the whole list.
 */
bool
swr_pager_turn(SwrJob *job)
{
	SwrExchange *exchange = &job->exchange;
	SwrAnswer *answer = &exchange->decoded.answers[0];
	SwrPager *pager = &job->pager;
	bool by_value = swr_source_has(job->source, SWR_PIECE_PAGE);
	const char *next;

	if (pager->pages == NIL)
		pager->final = answer->final;
	answer->final = pager->final;
	if (exchange->decoded.next_page.text == NULL)
		return false;
	next = check_next(job, by_value);
	keep_page(job, answer->payload);
	if (!job->completion->follows_pages)
		return false;

	if (by_value)
		job->bindings.page = exchange->decoded.next_page;
	swr_job_next_exchange(job, by_value ? NULL : next);
	return true;
}
