/*
 * url.c
 *	  URLs, as libcurl reads them.
 *
 * The library that makes the connection also says where a URL leads, so the two cannot disagree.
 */
#include "postgres.h"

#include "http/curl.h"
#include "http/url.h"

static void *
allocated(void *pointer)
{
	if (pointer == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
	return pointer;
}

static char *
get_part(CURLU *parsed, CURLUPart part, unsigned int flags)
{
	char *value = NULL;
	char *copy;

	swr_curl()->url_get(parsed, part, &value, flags);
	copy = pstrdup(value != NULL ? value : "");
	swr_curl()->free(value);
	return copy;
}

const char *
swr_url_origin(const char *url, SwrOrigin *origin)
{
	CURLU *parsed = allocated(swr_curl()->url());
	CURLUcode code = swr_curl()->url_set(parsed, CURLUPART_URL, url, CURLU_NON_SUPPORT_SCHEME);

	origin->scheme = get_part(parsed, CURLUPART_SCHEME, 0);
	origin->host = get_part(parsed, CURLUPART_HOST, 0);
	origin->port = get_part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT);
	swr_curl()->url_cleanup(parsed);

	if (pg_strncasecmp(url, "http://", strlen("http://")) != 0 &&
		pg_strncasecmp(url, "https://", strlen("https://")) != 0)
		return "it must start with http:// or https://";
	if (strstr(url, "://")[3] == '/')
		return "it has no host";
	return code != CURLUE_OK ? swr_curl()->url_strerror(code) : NULL;
}

const char *
swr_url_check_proxy(const char *proxy)
{
	CURLU *parsed = allocated(swr_curl()->url());
	CURLUcode code = swr_curl()->url_set(parsed, CURLUPART_URL, proxy,
										 CURLU_NON_SUPPORT_SCHEME | CURLU_GUESS_SCHEME);

	swr_curl()->url_cleanup(parsed);
	return code != CURLUE_OK ? swr_curl()->url_strerror(code) : NULL;
}

bool
swr_url_same_origin(const SwrOrigin *a, const SwrOrigin *b)
{
	return strcmp(a->scheme, b->scheme) == 0 && pg_strcasecmp(a->host, b->host) == 0 &&
		   strcmp(a->port, b->port) == 0;
}

/* The user:password that libcurl would send in base64. */
char *
swr_url_credentials(const char *url)
{
	CURLU *parsed = allocated(swr_curl()->url());
	char *pair;

	swr_curl()->url_set(parsed, CURLUPART_URL, url, 0);
	pair = psprintf("%s:%s", get_part(parsed, CURLUPART_USER, CURLU_URLDECODE),
					get_part(parsed, CURLUPART_PASSWORD, CURLU_URLDECODE));
	swr_curl()->url_cleanup(parsed);
	return strcmp(pair, ":") != 0 ? pair : NULL;
}

/* Returns the URL without any fragment, or NULL if the reference is malformed. */
char *
swr_url_resolve(const char *base, const char *reference)
{
	CURLU *parsed = allocated(swr_curl()->url());
	char *url = NULL;

	if (swr_curl()->url_set(parsed, CURLUPART_URL, base, 0) == CURLUE_OK &&
		swr_curl()->url_set(parsed, CURLUPART_URL, reference,
							CURLU_URLENCODE | CURLU_ALLOW_SPACE) == CURLUE_OK &&
		swr_curl()->url_set(parsed, CURLUPART_FRAGMENT, NULL, 0) == CURLUE_OK)
		url = get_part(parsed, CURLUPART_URL, 0);
	swr_curl()->url_cleanup(parsed);
	return url;
}

/* Returns the parameters of a URL's query, each as "name=value". */
List *
swr_url_parameters(const char *url)
{
	const char *at = url + strcspn(url, "?#");
	List *parameters = NIL;

	while (*at == '?' || *at == '&')
	{
		size_t len = strcspn(++at, "&#");

		parameters = lappend(parameters, pnstrdup(at, len));
		at += len;
	}
	return parameters;
}

static bool
has_parameter(const List *parameters, const char *parameter)
{
	const ListCell *cell;

	foreach(cell, parameters)
		if (strncmp(lfirst(cell), parameter, strcspn(parameter, "=") + 1) == 0)
			return true;
	return false;
}

/*
 * Returns "url" with these parameters, and with the user and password of "from", where it lacks
 * them.
 */
char *
swr_url_complete(const char *url, const List *parameters, const char *from)
{
	List *present = swr_url_parameters(url);
	CURLU *parsed = allocated(swr_curl()->url());
	StringInfoData whole;
	const ListCell *cell;
	char *user;
	char *password;

	initStringInfo(&whole);
	appendStringInfoString(&whole, url);
	foreach(cell, parameters)
		if (!has_parameter(present, lfirst(cell)))
			appendStringInfo(&whole, "%c%s", strchr(whole.data, '?') != NULL ? '&' : '?',
							 (char *) lfirst(cell));
	swr_curl()->url_set(parsed, CURLUPART_URL, from, 0);
	user = get_part(parsed, CURLUPART_USER, 0);
	password = get_part(parsed, CURLUPART_PASSWORD, 0);
	swr_curl()->url_cleanup(parsed);
	if (swr_url_credentials(from) == NULL || swr_url_credentials(url) != NULL)
		return whole.data;
	return psprintf("%.*s//%s:%s@%s", (int) strcspn(url, "/"), url, user, password,
					whole.data + strcspn(url, "/") + strlen("//"));
}

static bool
is_listed(const List *listed, const SwrOrigin *origin)
{
	const char *with_port = psprintf("%s:%s", origin->host, origin->port);
	const ListCell *cell;

	foreach(cell, listed)
		if (pg_strcasecmp(lfirst(cell), origin->host) == 0 ||
			pg_strcasecmp(lfirst(cell), with_port) == 0)
			return true;
	return false;
}

static bool
is_secure(const SwrOrigin *origin)
{
	return strcmp(origin->scheme, "https") == 0;
}

/*
 * Says where a link or redirect in the response from "from" leads, for a source at "home" with the
 * "listed" redirect_hosts.  A step from https to http is never allowed.
 */
SwrReach
swr_url_reach(const List *listed, const char *home, const char *from, const char *to)
{
	SwrOrigin own;
	SwrOrigin current;
	SwrOrigin target;

	if (swr_url_origin(home, &own) != NULL || swr_url_origin(from, &current) != NULL ||
		swr_url_origin(to, &target) != NULL || (is_secure(&current) && !is_secure(&target)))
		return SWR_REACH_NONE;
	if (swr_url_same_origin(&own, &target) ||
		(!is_secure(&own) && is_secure(&target) && pg_strcasecmp(own.host, target.host) == 0))
		return SWR_REACH_HOME;
	return is_listed(listed, &target) ? SWR_REACH_LISTED : SWR_REACH_NONE;
}

/* Percent-encodes all but RFC 3986's unreserved characters. */
void
swr_url_escape(StringInfo out, SwrSpan text)
{
	/* A length of 0 would make libcurl look for a terminator. */
	char *escaped =
		allocated(swr_curl()->easy_escape(NULL, text.len > 0 ? text.bytes : "", text.len));

	appendStringInfoString(out, escaped);
	swr_curl()->free(escaped);
}
