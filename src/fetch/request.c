/*
 * request.c
 *	  Building the request for some ids of a source.
 */
#include "postgres.h"

#include "base/failure.h"
#include "fetch/request.h"
#include "http/url.h"
#include "source/delegation.h"

/* "url" is the template that the request, or the first of its redirects, was made from. */
SwrRoute
swr_request_route(const SwrSource *source, const SwrTemplate *url, bool cross_origin)
{
	return (SwrRoute){.proxy = source->proxy,
					  .ca_file = source->ca_file,
					  .client_cert = cross_origin ? NULL : source->client_cert,
					  .client_key = cross_origin ? NULL : source->client_key,
					  .hosts = url->host_kinds != 0 ? list_make1(source->hosts) : NIL};
}

/* Renders the source's URL or its token URL, whose host must be one that hosts lists. */
char *
swr_request_url(const SwrSource *source, const SwrTemplate *url, SwrBindings *bindings)
{
	char *rendered = swr_render(bindings, url, SWR_SYNTAX_URL);
	char *credentials = strchr(rendered, '@') != NULL ? swr_url_credentials(rendered) : NULL;
	SwrOrigin origin;

	if (credentials != NULL)
		swr_render_note_secret(bindings, credentials);
	if (url->host_kinds != 0 && (swr_url_origin(rendered, &origin) != NULL ||
								 !swr_host_is_listed(source->hosts, origin.host)))
		swr_failure_raise("the key's host is not one that hosts lists");
	return rendered;
}

/*
 * Holds a request to the hosts of the delegate, if any, who has last written a row that defines it.
 */
void
swr_request_confine(SwrRequest *request, Oid writer)
{
	SwrHosts *hosts;
	SwrOrigin origin;

	if (!swr_delegation_confines(writer))
		return;
	hosts = swr_delegation_hosts(writer);
	if (hosts == NULL)
		swr_failure_raise(SWR_DELEGATION_ENDED);
	if (request->route.proxy != NULL)
		swr_failure_raise("a delegate's OAuth2 client cannot be used through a proxy");
	if (swr_url_origin(request->url, &origin) != NULL || !swr_host_is_listed(hosts, origin.host))
		swr_failure_raise(
			"the request's host is not delegated to the role that last wrote the source or its OAuth2 client: a superuser can add it with swr_delegate");
	request->route.hosts = lappend(request->route.hosts, hosts);
}

/* Returns the URL of a redirect or a page, for a request that has the source's credentials. */
static char *
further_url(const SwrSource *source, const SwrOverrides *overrides, SwrBindings *bindings)
{
	char *first = swr_request_url(source, &source->url, bindings);
	List *secret = NIL;
	ListCell *cell;

	if (swr_url_reach(NIL, first, first, overrides->url) != SWR_REACH_HOME)
		swr_failure_raise("the key's host has changed since the first request");
	if (!overrides->is_page)
		return overrides->url;
	/* An API seldom repeats the caller's credentials in its link to the next page. */
	foreach(cell, swr_url_parameters(first))
		if (swr_template_is_secret_parameter(
				&source->url, (SwrSpan){lfirst(cell), (int) strcspn(lfirst(cell), "=")}))
			secret = lappend(secret, lfirst(cell));
	return swr_url_complete(overrides->url, secret, first);
}

static bool
has_secret(const SwrTemplate *template)
{
	return (template->kinds & SWR_SECRET_KINDS) != 0;
}

/* Any other header may be a credential, even one that is written out. */
static bool
may_leave_origin(const SwrHeader *header)
{
	static const char *const harmless[] = {"Accept", "Accept-Encoding", "Accept-Language",
										   "Content-Type", "User-Agent"};

	for (size_t i = 0; i < lengthof(harmless); i++)
		if (pg_strcasecmp(header->name, harmless[i]) == 0)
			return !has_secret(&header->value);
	return false;
}

void
swr_request_add_header(SwrRequest *request, const char *name, const char *value)
{
	if (value == NULL)
		return;
	/* To libcurl, "Name:" removes a header, and "Name;" sends an empty one. */
	request->headers = lappend(request->headers, value[strspn(value, " \t")] == '\0'
													 ? psprintf("%s;", name)
													 : psprintf("%s: %s", name, value));
}

void
swr_request_add_default(SwrRequest *request, const List *configured, const char *name,
						const char *value)
{
	if (swr_source_header(configured, name) == NULL)
		request->headers = lappend(request->headers,
								   psprintf("%s:%s%s", name, value[0] != '\0' ? " " : "", value));
}

static void
add_headers(SwrRequest *request, const SwrSource *source, SwrBindings *bindings,
			const SwrOverrides *overrides)
{
	ListCell *cell;

	foreach(cell, source->headers)
	{
		const SwrHeader *header = lfirst(cell);

		if ((!overrides->cross_origin || may_leave_origin(header)) &&
			!(overrides->as_get && pg_strcasecmp(header->name, "Content-Type") == 0))
			swr_request_add_header(request, header->name,
								   swr_render(bindings, &header->value, SWR_SYNTAX_HEADER));
	}
	if (!source->is_text)
		swr_request_add_default(request, source->headers, "Accept", "application/json, */*;q=0.5");
	if (request->body != NULL)
		swr_request_add_default(request, source->headers, "Content-Type",
								source->body != NULL ? "application/json" : "");
	if (overrides->cross_origin)
		return;
	if (bindings->token != NULL && !swr_source_has(source, SWR_PIECE_TOKEN))
		swr_request_add_header(request, "Authorization", psprintf("Bearer %s", bindings->token));
	swr_request_add_header(request, "If-None-Match", overrides->etag);
	swr_request_add_header(request, "If-Modified-Since", overrides->last_modified);
}

SwrRequest
swr_request_build(const SwrSource *source, SwrBindings *bindings, const SwrOverrides *overrides)
{
	SwrRequest request = {.method = overrides->as_get ? "GET" : source->method,
						  .route = swr_request_route(source, &source->url, overrides->cross_origin),
						  .skips_decoding = source->accepts_identity};

	request.url = overrides->url == NULL	? swr_request_url(source, &source->url, bindings)
				  : overrides->cross_origin ? overrides->url
											: further_url(source, overrides, bindings);
	if (strcmp(request.method, "GET") != 0)
	{
		if (source->body != NULL && overrides->cross_origin && has_secret(source->body))
			swr_failure_raise(
				"a redirect would send the body, and a secret in it, to another origin");
		request.body =
			source->body != NULL ? swr_render(bindings, source->body, source->body_syntax) : "";
	}
	add_headers(&request, source, bindings, overrides);
	return request;
}

/* Only a query parameter can be left out of a URL. */
static bool
has_page_in_path(const SwrTemplate *url)
{
	for (const SwrPiece *piece = url->pieces; piece < url->pieces + url->npieces; piece++)
	{
		if (piece->kind == SWR_PIECE_PAGE)
			return true;
		if (piece->kind == SWR_PIECE_LITERAL &&
			memchr(piece->text.bytes, '?', piece->text.len) != NULL)
			break;
	}
	return false;
}

/* Returns NULL, or what is wrong with the template of a URL. */
const char *
swr_request_check_url(const SwrTemplate *url)
{
	SwrBindings first = {.sample = "1"};
	SwrBindings second = {.sample = "2"};
	SwrOrigin one;
	SwrOrigin other;
	const char *error = swr_url_origin(swr_render(&first, url, SWR_SYNTAX_URL), &one);
	bool in_scheme = url->npieces > 1 &&
					 (url->pieces[0].kind != SWR_PIECE_LITERAL ||
					  memchr(url->pieces[0].text.bytes, ':', url->pieces[0].text.len) == NULL);

	if (in_scheme || (error == NULL &&
					  (swr_url_origin(swr_render(&second, url, SWR_SYNTAX_URL), &other) != NULL ||
					   !swr_url_same_origin(&one, &other))))
		return "it must start with http:// or https://, and placeholders may not stand in its scheme or port";
	return error;
}

/* Returns NULL, or what is wrong with the option that "*option" is set to. */
const char *
swr_request_check(const SwrSource *source, const char **option)
{
	const char *error = swr_request_check_url(&source->url);

	*option = "url";
	if (error == NULL && source->first_page == NULL && has_page_in_path(&source->url))
		return "{page} stands in its path, and so needs first_page";
	if (error != NULL || source->proxy == NULL)
		return error;
	*option = "proxy";
	return strchr(source->proxy, '{') != NULL ? "it takes no placeholders"
											  : swr_url_check_proxy(source->proxy);
}
